#include "store/audit.hpp"

namespace gpuvigil::store {

void audit(Database& database, const AuditEntry& entry) {
  database.run("INSERT INTO audit (time, who, what, subject, detail) VALUES (?, ?, ?, ?, ?)",
               {entry.time, entry.who, entry.what, entry.subject, entry.detail});
}

std::vector<AuditEntry> list_audit(Database& database, const Filter& filter, const std::string& what) {
  Conditions where;
  where.add_text("what = ?", what);
  if (filter.since) where.add("time >= ?", {filter.since});
  if (filter.after) where.add("id < ?", {filter.after});
  std::vector<AuditEntry> entries;
  for (auto row = where.query(database, "SELECT time, who, what, subject, detail, id FROM audit", " ORDER BY id DESC",
                              filter.limit);
       row.next();)
    entries.push_back({row.real(0), row.text(1), row.text(2), row.text(3), row.text(4), row.integer(5)});
  return entries;
}

}  // namespace gpuvigil::store
