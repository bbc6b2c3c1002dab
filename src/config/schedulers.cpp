#include "config/toml_readers.hpp"

namespace gpuvigil::config {

void read_schedulers(const toml::key& key, const toml::node& value, std::vector<scheduler::Source>& sources) {
  if (!value.is_array_of_tables())
    reject(key.source(), fmt::format("write each as [[{}]], in double brackets", key.str()));
  for (const toml::node& item : *value.as_array())
    read_table(*item.as_table(), key.str(), {{"cluster", text(sources.emplace_back().cluster)}});
}

}  // namespace gpuvigil::config
