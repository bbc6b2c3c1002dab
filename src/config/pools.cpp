#include <chrono>

#include "config/toml_readers.hpp"

namespace gpuvigil::config {
namespace {

Reader whole_number(std::optional<unsigned>& into) {
  return [&into](const toml::key& key, const toml::node& value) {
    const int64_t number = value.is_integer() ? value.value_or(int64_t{0}) : 0;
    if (number < 1 || number > pools::highest_count)
      reject(value.source(), fmt::format("{} must be a whole number from 1, without quotes", key.str()));
    into = static_cast<unsigned>(number);
  };
}

// Labels and GPUs are often numbers.
std::string word_of(const toml::key& key, const toml::node& value) {
  if (value.is_boolean()) return value.value_or(false) ? "true" : "false";
  return value.is_integer() ? std::to_string(value.value_or(int64_t{0})) : text_of(key, value);
}

pools::Selector read_selector(const toml::node& part) {
  if (!part.is_table()) reject(part.source(), R"(write each part of select as a table: [{ nodes = "gpu-[01-04]" }])");
  pools::Selector selector;
  std::vector<std::string> nodes;
  const auto labels = [&](const toml::key& key, const toml::node& value) {
    if (!value.is_table()) reject(value.source(), R"(write labels as a table: { "example.org/rack" = "r1" })");
    for (const auto& [name, content] : table_of(key, value)) {
      if (content.is_table()) reject(name.source(), "write a label's name in quotes if it has a dot");
      selector.labels[std::string(name.str())] =
          content.value_or(std::string_view("?")).empty() ? "" : word_of(name, content);
    }
  };
  const auto gpu = [&](const auto& key, const auto& value) { selector.gpus.push_back(word_of(key, value)); };
  for (const auto& [key, value] : *part.as_table()) {
    if (value.is_array() && value.as_array()->empty())
      reject(value.source(), fmt::format("{} is empty. Name some, or leave it out to take all", key.str()));
  }
  read_table(*part.as_table(), "a pool's select",
             {{"cluster", text(selector.cluster)},
              {"nodes", texts(nodes)},
              {"labels", labels},
              {"partition", text(selector.partition)},
              {"model", text(selector.model)},
              {"profile", text(selector.profile)},
              {"gpus", each(gpu)},
              {"count", whole_number(selector.count)},
              {"per_gpu", whole_number(selector.per_gpu)}});
  selector.nodes = join(nodes, ",");
  if (const auto sound = pools::check(selector); !sound) reject(part.source(), sound.error().message);
  return selector;
}

double read_date(const toml::node& value) {
  if (!value.is_date()) reject(value.source(), "created must be a date without quotes, as in 2026-03-01");
  const toml::date date = value.as_date()->get();
  const std::chrono::sys_days day = std::chrono::year(date.year) / date.month / date.day;
  return static_cast<double>(std::chrono::sys_seconds(day).time_since_epoch().count());
}

}  // namespace

void read_pools(const toml::table& table, std::vector<pools::Pool>& all) {
  for (const auto& [key, value] : table) {
    pools::Pool pool{name_of(key.source(), std::string(key.str()), "a pool")};
    if (!value.is_table()) reject(key.source(), "write each pool as a table of its own: [pools.NAME]");
    read_table(
        *value.as_table(), "a pool",
        {{"project", text(pool.project)},
         {"created", [&](const auto& /*key*/, const auto& date) { pool.created = read_date(date); }},
         {"select", each([&](const auto& /*key*/, const auto& part) { pool.select.push_back(read_selector(part)); })}});
    if (pool.select.empty())
      reject(key.source(), R"(a pool must say which slots it has, as in: select = [{ nodes = "gpu-[01-04]" }])");
    for (const pools::Pool& other : all) {
      if (const auto apart = pools::check_apart(pool, other); !apart) reject(key.source(), apart.error().message);
    }
    all.push_back(std::move(pool));
  }
}

}  // namespace gpuvigil::config
