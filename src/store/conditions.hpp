#pragma once

#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/workload.hpp"
#include "sqlite/database.hpp"

namespace gpuvigil::store {

// What a project names: "account:physics" or "namespace:ml".
inline std::string owner_of(const Workload& workload) {
  return workload.kind == Workload::Kind::pod ? "namespace:" + workload.name_space : "account:" + workload.account;
}

// What the lists of findings and of workloads can both be narrowed by. Whatever is empty narrows nothing.
struct Filter {
  std::optional<int64_t> id;
  std::optional<bool> current;
  std::string cluster;
  std::vector<std::string> nodes;
  std::string gpu;  // A UUID.
  std::string job;  // A job's id or a pod's name.
  std::optional<double> since;
  std::optional<std::set<std::string>> owners;  // Each as it is, or as "CLUSTER/OWNER".
  std::optional<int64_t> after;                 // The last id of the page before.
  size_t limit = 1;
};

// A WHERE clause. Every value is bound, and none becomes SQL.
class Conditions {
 public:
  void add(std::string_view test, std::initializer_list<sqlite::Value> values = {}) {
    sql_.append(" AND ").append(test);
    values_.insert(values_.end(), values);
  }

  void add_text(std::string_view test, const std::string& value) {
    if (!value.empty()) add(test, {value});
  }

  // For json_each(?).
  template <typename Items>
  static std::string list(const Items& items) {
    return boost::json::serialize(boost::json::value_from(items));
  }

  sqlite::Rows query(sqlite::Database& database, std::string_view select, std::string_view order, size_t limit) {
    values_.emplace_back(limit);
    return database.query(std::string(select).append(" WHERE 1").append(sql_).append(order).append(" LIMIT ?"),
                          values_);
  }

 private:
  std::string sql_;
  std::vector<sqlite::Value> values_;
};

}  // namespace gpuvigil::store
