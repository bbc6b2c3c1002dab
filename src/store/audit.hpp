#pragma once

#include <string>
#include <vector>

#include "store/conditions.hpp"
#include "store/schema.hpp"

namespace gpuvigil::store {

struct AuditEntry {
  double time = 0;
  std::string who;
  std::string what;
  std::string subject;
  std::string detail;
  int64_t id = 0;
};

// Call it in the transaction of what it tells.
void audit(Database& database, const AuditEntry& entry);

// Newest first. Of the filter, `since`, `after` and `limit` apply.
std::vector<AuditEntry> list_audit(Database& database, const Filter& filter, const std::string& what);

}  // namespace gpuvigil::store
