#include "store/workloads.hpp"

#include <cmath>
#include <map>
#include <tuple>

namespace gpuvigil::store {
namespace {

using HoldingKey = std::tuple<int64_t, int64_t, int64_t>;  // Workload, GPU and instance.

int64_t workload_row(Database& database, const NodeRecord& node, const Workload& workload, double now) {
  const auto kind = static_cast<int>(workload.kind);
  int64_t id = 0;
  if (auto row =
          database.query("SELECT id, ended IS NOT NULL OR (account = '' AND ?6 != '') OR (user = '' AND ?7 != '')"
                         " OR (controller = '' AND ?8 != '') OR (job_group = '' AND ?9 != '')"
                         " FROM workloads WHERE name = ?1 AND cluster = ?2 AND kind = ?3 AND name_space = ?4"
                         " AND (ended IS NULL OR ended > ?5) ORDER BY id DESC",
                         {workload.name, node.cluster, kind, workload.name_space, now - same_workload_seconds,
                          workload.account, workload.user, workload.controller, workload.group});
      row.next()) {
    id = row.integer(0);
    if (row.integer(1) == 0) return id;
  }
  if (id == 0) {
    database.run("INSERT INTO workloads VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, 0, 0, ?, '')",
                 {node.cluster, kind, workload.name_space, workload.name, workload.user, workload.account,
                  workload.partition, owner_of(workload), node.simulated, now, workload.controller, workload.group});
    return database.last_id();
  }
  database.run(
      "UPDATE workloads SET ended = NULL, user = iif(user = '', ?2, user), owner = iif(account = '', ?5, owner),"
      " account = iif(account = '', ?3, account), \"partition\" = iif(\"partition\" = '', ?4, \"partition\")"
      ", controller = iif(controller = '', ?6, controller), job_group = iif(job_group = '', ?7, job_group) WHERE id = "
      "?1",
      {id, workload.user, workload.account, workload.partition, owner_of(workload), workload.controller,
       workload.group});
  return id;
}

}  // namespace

void set_occupants(Database& database, const NodeRecord& node, const std::vector<Occupant>& gpus, double now,
                   std::optional<double> held_until) {
  const std::vector<int64_t> rows = place_gpus(database, node.id, gpus, now);
  std::set<HoldingKey> before;
  for (auto row =
           database.query("SELECT workload, gpu, instance FROM holdings WHERE node = ? AND ended IS NULL", {node.id});
       row.next();)
    before.emplace(row.integer(0), row.integer(1), row.integer(2));
  std::map<std::pair<std::string, std::string>, int64_t> ids;
  for (size_t place = 0; place < gpus.size(); ++place) {
    for (const Workload& workload : gpus[place].workloads) {
      int64_t& id = ids[{workload.name_space, workload.name}];
      if (id == 0) id = workload_row(database, node, workload, now);
      const int64_t instance = workload.gpu_instance ? int64_t{*workload.gpu_instance} : -1;
      if (before.erase({id, rows[place], instance}) == 0)
        database.run("INSERT INTO holdings VALUES (?, ?, ?, ?, ?, ?, NULL) ON CONFLICT DO UPDATE SET ended = NULL",
                     {id, node.id, rows[place], instance, gpus[place].id.index, now});
    }
  }
  std::set<int64_t> shrunk;
  for (const auto& [workload, gpu, instance] : before) {
    database.run(
        "UPDATE holdings SET ended = max(began, ?) WHERE workload = ? AND node = ? AND gpu = ? AND instance = ?",
        {held_until.value_or(now), workload, node.id, gpu, instance});
    shrunk.insert(workload);
  }
  for (const int64_t workload : shrunk)
    database.run(
        "UPDATE workloads SET ended = max(began, ?2) WHERE id = ?1"
        " AND NOT EXISTS (SELECT 1 FROM holdings WHERE workload = ?1 AND ended IS NULL)",
        {workload, held_until.value_or(now)});
}

int64_t workload_at(Database& database, const WorkloadName& name, double time) {
  auto row =
      database.query("SELECT max(id) FROM workloads WHERE name = ? AND cluster = ? AND name_space = ? AND began <= ?",
                     {name.name, name.cluster, name.name_space, time});
  return row.next() ? row.integer(0) : 0;
}

void add_gpu_time(Database& database, const WorkloadName& name, GpuTime time) {
  database.run(
      "UPDATE workloads SET gpu_seconds = gpu_seconds + ?, idle_seconds = idle_seconds + ? WHERE id ="
      " (SELECT max(id) FROM workloads WHERE name = ? AND cluster = ? AND name_space = ?)",
      {time.held, time.idle, name.name, name.cluster, name.name_space});
}

void add_owners(Conditions& where, const std::optional<std::set<std::string>>& owners) {
  if (owners)
    where.add("EXISTS (SELECT 1 FROM json_each(?) WHERE value IN (w.owner, w.cluster || '/' || w.owner))",
              {Conditions::list(*owners)});
}

std::vector<StoredWorkload> list_workloads(Database& database, const WorkloadFilter& filter) {
  const Filter& common = filter.common;
  Conditions where;
  if (common.id) where.add("w.id = ?", {common.id});
  if (common.current) where.add(*common.current ? "w.ended IS NULL" : "w.ended IS NOT NULL");
  where.add_text("w.cluster = ?", common.cluster);
  where.add_text("w.name = ?", common.job);
  where.add_text("w.job_group != '' AND substr(w.job_group, instr(w.job_group, '/') + 1) = ?", filter.group_name);
  where.add_text("w.user = ?", filter.user);
  where.add_text("w.account = ?", filter.account);
  where.add_text("w.name_space = ?", filter.name_space);
  where.add_text(
      "w.id IN (SELECT workload FROM gpus g JOIN placements p ON p.gpu = g.id"
      " JOIN holdings h ON h.node = p.node AND h.gpu = g.id WHERE uuid = ?)",
      common.gpu);
  if (!common.nodes.empty())
    where.add(
        "w.id IN (SELECT workload FROM holdings WHERE (ended IS NULL OR ?) AND node IN"
        " (SELECT id FROM nodes WHERE name IN (SELECT value FROM json_each(?))))",
        {common.current != true, Conditions::list(common.nodes)});
  if (common.since) where.add("(w.ended IS NULL OR w.ended >= ?)", {common.since});
  add_owners(where, common.owners);
  if (common.after) where.add("w.id < ?", {common.after});
  std::vector<StoredWorkload> found;
  for (auto row =
           where.query(database,
                       "SELECT id, cluster, kind, name, user, account, \"partition\", name_space, simulated,"
                       " began, ended, controller, gpu_seconds, idle_seconds, job_group, cannot_tell FROM workloads w",
                       " ORDER BY w.id DESC", common.limit);
       row.next();) {
    const Workload workload{.kind = row.integer(2) == 0 ? Workload::Kind::slurm_job : Workload::Kind::pod,
                            .name = row.text(3),
                            .user = row.text(4),
                            .account = row.text(5),
                            .partition = row.text(6),
                            .name_space = row.text(7),
                            .controller = row.text(11),
                            .group = row.text(14)};
    found.push_back({row.integer(0),
                     row.text(1),
                     workload,
                     row.integer(8) != 0,
                     row.real(9),
                     row.maybe_real(10),
                     {row.real(12), row.real(13)},
                     row.text(15)});
  }
  for (StoredWorkload& each : found) {
    for (auto row = database.query("SELECT node, (SELECT name FROM nodes WHERE id = node), count(*) FROM holdings"
                                   " WHERE workload = ? AND (ended IS NULL OR ?) GROUP BY node",
                                   {each.id, each.ended.has_value()});
         row.next(); each.gpus += row.integer(2))
      each.nodes.emplace_back(row.integer(0), row.text(1));
  }
  return found;
}

std::vector<Holding> holdings_of(Database& database, int64_t workload) {
  std::vector<Holding> holdings;
  for (auto row = database.query("SELECT name, uuid, gpu_index, nullif(instance, -1), began, ended, model FROM holdings"
                                 " JOIN nodes ON nodes.id = node LEFT JOIN gpus ON gpus.id = gpu WHERE workload = ?"
                                 " ORDER BY name, gpu_index",
                                 {workload});
       row.next();)
    holdings.push_back(
        {row.text(0), row.text(1), row.maybe_real(2), row.maybe_real(3), row.real(4), row.maybe_real(5), row.text(6)});
  return holdings;
}

std::vector<std::pair<double, double>> times_held(Database& database, const std::string& uuid,
                                                  const std::set<std::string>& owners,
                                                  std::optional<int64_t> instance) {
  std::vector<std::pair<double, double>> times;
  for (auto row = database.query(
           "SELECT h.began, h.ended FROM gpus g JOIN placements p ON p.gpu = g.id JOIN holdings h ON h.node = p.node"
           " AND h.gpu = g.id JOIN workloads w ON w.id = workload WHERE uuid = ?"
           " AND instance IN (-1, coalesce(?, instance))"
           " AND EXISTS (SELECT 1 FROM json_each(?) WHERE value IN (w.owner, w.cluster || '/' || w.owner))",
           {uuid, instance, Conditions::list(owners)});
       row.next();)
    times.emplace_back(row.real(0), row.maybe_real(1).value_or(HUGE_VAL));
  return times;
}

}  // namespace gpuvigil::store
