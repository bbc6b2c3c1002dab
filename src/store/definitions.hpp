#pragma once

#include <string>
#include <vector>

#include "store/schema.hpp"

namespace gpuvigil::store {

// A pool or a project that an admin made. Of a pool from the configuration, only the day is kept.
struct Definition {
  std::string kind;  // "pool" or "project".
  std::string name;
  double created = 0;
  std::string body;  // JSON, as the API takes it. Empty for one from the configuration.
};

std::vector<Definition> load_definitions(Database& database);
void save_definition(Database& database, const Definition& definition);
void delete_definition(Database& database, const std::string& kind, const std::string& name);

}  // namespace gpuvigil::store
