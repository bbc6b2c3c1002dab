#pragma once

#include <functional>

#include "config/reference.hpp"
#include "config/toml_values.hpp"
#include "model/uplink.hpp"

// A table is read by a list of its keys, each with a reader of its value. Only this folder includes it.
namespace gpuvigil::config {

using Read = std::function<void(const toml::key& key, const toml::node& value)>;

struct Reader {
  Read read;
  std::string usual;  // What its target held when it was made, as TOML.
};

struct Key {
  std::string_view name;
  Reader reader;
  std::string_view meaning;
  std::string_view example;  // As TOML, for a key with no default that can be written down.
};

using Keys = std::vector<Key>;

// `keys` must read into targets that hold their defaults.
Section section(std::string heading, std::string purpose, const Keys& keys);

// Each is in the file that reads those sections.
std::vector<Section> node_sections();
std::vector<Section> hub_sections();
std::vector<Section> scheduler_sections();
std::vector<Section> repair_sections();
std::vector<Section> pool_sections();

inline void read_table(const toml::table& table, std::string_view place, const Keys& keys) {
  for (const auto& [key, value] : table) {
    const auto known = std::ranges::find(keys, key.str(), &Key::name);
    if (known != keys.end()) {
      known->reader.read(key, value);
      continue;
    }
    std::vector<std::string> names;
    for (const Key& each : keys) names.emplace_back(each.name);
    reject_key(key, fmt::format(" in {}", place), join(names, ", "));
  }
}

// The tables of a [[key]].
inline const toml::array& tables_of(const toml::key& key, const toml::node& value) {
  if (!value.is_array_of_tables())
    reject(key.source(), fmt::format("write each as [[{}]], in double brackets", key.str()));
  return *value.as_array();
}

inline std::string text_of(const toml::key& key, const toml::node& value) {
  if (!value.is_string() || value.as_string()->get().empty())
    reject(value.source(), fmt::format("{} must be text in quotes, and not empty", key.str()));
  return value.as_string()->get();
}

template <typename T>
T accepted(const toml::key& key, const toml::node& value, Result<T> parsed) {
  if (!parsed) reject(value.source(), fmt::format("{}: {}", key.str(), parsed.error().message));
  return std::move(*parsed);
}

inline Reader number(double& into, double lowest, double highest) {
  return {
      [&into, lowest, highest](const auto& key, const auto& value) { into = read_number(key, value, lowest, highest); },
      fmt::format("{}", into)};
}

inline Reader flag(bool& into) {
  return {[&into](const toml::key& key, const toml::node& value) {
            if (!value.is_boolean())
              reject(value.source(), fmt::format("{} must be true or false, without quotes", key.str()));
            into = value.value_or(false);
          },
          into ? "true" : "false"};
}

inline Reader text(std::string& into) {
  return {[&into](const auto& key, const auto& value) { into = text_of(key, value); }, '"' + into + '"'};
}

template <typename Enum, size_t Size>
Reader choice(Enum& into, const std::array<std::string_view, Size>& names) {
  return {
      [&into, &names](const toml::key& key, const toml::node& value) { into = choose<Enum>(value, names, key.str()); },
      fmt::format("\"{}\"", names.at(static_cast<size_t>(into)))};
}

template <typename Url>
Reader url(Url& into) {
  return {[&into](const auto& key, const auto& value) {
    into = accepted(key, value, net::parse_url(text_of(key, value), "/"));
  }};
}

// One value stands for a list of one.
inline Reader each(Read item) {
  return {[item = std::move(item)](const toml::key& key, const toml::node& value) {
    if (!value.is_array()) return item(key, value);
    for (const toml::node& part : *value.as_array()) item(key, part);
  }};
}

inline Reader texts(std::vector<std::string>& into) {
  return each([&into](const auto& key, const auto& value) { into.push_back(text_of(key, value)); });
}

// "[\"a\", \"b\"]", of words that need no escape.
inline std::string list_of(const std::vector<std::string>& items) { return "[\"" + join(items, "\", \"") + "\"]"; }

inline std::string name_of(const toml::source_region& where, std::string name, std::string_view what) {
  if (!is_cluster_name(name)) reject(where, fmt::format("{}'s name may have only {}", what, name_rule));
  return name;
}

inline Reader clusters(std::vector<std::string>& into) {
  return each([&into](const auto& key, const toml::node& value) {
    into.push_back(name_of(value.source(), text_of(key, value), "a cluster"));
  });
}

// Requests carry them as they are, so nothing here may end a line. A value may be a secret, and is never shown.
inline Reader headers(net::Parameters& into) {
  return {[&into](const toml::key& key, const toml::node& value) {
    for (const auto& [name, content] : table_of(key, value)) {
      const auto& header =
          into.emplace_back(name_of(name.source(), std::string(name.str()), "a header"), text_of(name, content));
      if (std::ranges::any_of(header.second, [](unsigned char c) { return c < ' ' || c == '\x7f'; }))
        reject(content.source(), "a header must be one line, with no control character");
    }
  }};
}

}  // namespace gpuvigil::config
