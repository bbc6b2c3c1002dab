#include "store/definitions.hpp"

namespace gpuvigil::store {

std::vector<Definition> load_definitions(Database& database) {
  std::vector<Definition> all;
  for (auto row = database.query("SELECT kind, name, created, body FROM definitions"); row.next();)
    all.push_back({row.text(0), row.text(1), row.real(2), row.text(3)});
  return all;
}

void save_definition(Database& database, const Definition& definition) {
  database.run("REPLACE INTO definitions VALUES (?, ?, ?, ?)",
               {definition.kind, definition.name, definition.created, definition.body});
}

void delete_definition(Database& database, const std::string& kind, const std::string& name) {
  database.run("DELETE FROM definitions WHERE kind = ? AND name = ?", {kind, name});
}

}  // namespace gpuvigil::store
