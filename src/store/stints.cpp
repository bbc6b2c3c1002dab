#include "store/stints.hpp"

#include <cmath>

namespace gpuvigil::store {
namespace {

std::optional<unsigned> maybe_unsigned(const sqlite::Rows& row, int column) {
  return row.is_null(column) ? std::nullopt : std::optional(static_cast<unsigned>(row.integer(column)));
}

// SQLite stores a whole number in few bytes.
std::optional<double> compact(std::optional<double> value) { return value > 1000 ? std::round(*value) : value; }

}  // namespace

void Measures::add(const Measures& more) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (more.values.at(i)) add(static_cast<Measure>(i), *more.values.at(i));
  }
}

std::optional<double> Measures::percent(Measure part, Measure whole) const {
  return (*this)[part] && (*this)[whole] > 0 ? std::optional(100 * *(*this)[part] / *(*this)[whole]) : std::nullopt;
}

void save_stint(Database& database, const WorkloadName& owner, const Stint& stint, double until,
                const std::string& cannot_tell) {
  const int64_t id = workload_at(database, owner, until);
  if (id == 0) return;
  database.run("UPDATE workloads SET cannot_tell = ?2 WHERE id = ?1 AND cannot_tell != ?2", {id, cannot_tell});
  std::vector<sqlite::Value> values{id,
                                    stint.node_id,
                                    stint.gpu.uuid,
                                    -1 - int64_t{stint.gpu.index.value_or(0)},
                                    stint.gpu_instance ? int64_t{*stint.gpu_instance} : -1,
                                    stint.began,
                                    stint.gpu.index,
                                    stint.rank,
                                    stint.far_cpus,
                                    stint.shared,
                                    stint.judged};
  for (const auto& value : stint.measures.values) values.emplace_back(compact(value));
  database.run(
      "REPLACE INTO stints VALUES (?, ?, coalesce((SELECT id FROM gpus WHERE uuid = ?), ?), ?, ?, ?, ?, ?, ?, ?,"
      " ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      values);
}

std::vector<Stint> stints_of(Database& database, const StoredWorkload& workload) {
  std::vector<Stint> stints;
  for (auto row =
           database.query("SELECT name, uuid, nullif(instance, -1), s.* FROM stints s JOIN nodes ON nodes.id = node"
                          " LEFT JOIN gpus ON gpus.id = gpu WHERE workload = ?",
                          {workload.id});
       row.next();) {
    Stint stint{workload.workload.name,
                row.integer(4),
                row.text(0),
                {maybe_unsigned(row, 8), row.text(1)},
                maybe_unsigned(row, 2),
                row.real(7),
                maybe_unsigned(row, 9),
                row.is_null(10) ? std::nullopt : std::optional(row.text(10)),
                row.integer(11) != 0,
                row.integer(12) != 0};
    int column = 13;
    for (auto& value : stint.measures.values) value = row.maybe_real(column++);
    stints.push_back(std::move(stint));
  }
  return stints;
}

Measures past_of(Database& database, const std::string& uuid, double since,
                 const std::optional<std::set<std::string>>& owners, bool ended) {
  Conditions where;
  where.add("s.gpu = (SELECT id FROM gpus WHERE uuid = ?)", {uuid});
  where.add(ended ? "w.ended >= ?" : "(w.ended IS NULL OR w.ended >= ?)", {since});
  add_owners(where, owners);
  auto row = where.query(database,
                         "SELECT total(compared), total(lag), total(free), total(free_megacycles) FROM stints s"
                         " JOIN workloads w ON w.id = workload",
                         "", 1);
  row.next();
  Measures past;
  int column = 0;
  for (const Measure each : {Measure::compared, Measure::lag, Measure::free, Measure::free_megacycles})
    past.add(each, row.real(column++));
  return past;
}

}  // namespace gpuvigil::store
