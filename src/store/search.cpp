#include "store/search.hpp"

#include <fmt/core.h>

#include "model/text.hpp"

namespace gpuvigil::store {
namespace {

// ?1 is the text in lower case, ?2 the owners or NULL, and ?3 the limit.
constexpr std::string_view owned =
    "(?2 IS NULL OR owner IN (SELECT value FROM json_each(?2))"
    " OR cluster || '/' || owner IN (SELECT value FROM json_each(?2)))";

}  // namespace

Found search(Database& database, const std::string& text, const std::optional<std::set<std::string>>& owners,
             size_t limit) {
  std::vector<sqlite::Value> values{lower(text), owners ? sqlite::Value(Conditions::list(*owners)) : std::nullopt,
                                    limit};
  Found found;
  for (auto row = database.query(
           fmt::format(
               "SELECT user, min(simulated) FROM workloads WHERE ended IS NULL AND instr(lower(user), ?1) AND {}"
               " GROUP BY user ORDER BY lower(user) != ?1, instr(lower(user), ?1) != 1, user LIMIT ?3",
               owned),
           values);
       row.next();)
    found.users.push_back({row.text(0), row.integer(1) != 0});

  std::vector<int64_t> ids;
  for (auto row = database.query(
           fmt::format(
               "SELECT id FROM (SELECT id, name, ended FROM workloads WHERE ended IS NULL"
               " AND instr(lower(iif(name_space = '', name, name_space || '/' || name)), ?1) AND {0}"
               " UNION ALL SELECT id, name, ended FROM workloads WHERE name = ?1 AND +ended IS NOT NULL AND {0})"
               " ORDER BY lower(name) != ?1, instr(lower(name), ?1) != 1, ended IS NOT NULL, id DESC LIMIT ?3",
               owned),
           values);
       row.next();)
    ids.push_back(row.integer(0));
  for (const int64_t id : ids)
    std::ranges::move(list_workloads(database, {{.id = id}}), std::back_inserter(found.workloads));
  return found;
}

}  // namespace gpuvigil::store
