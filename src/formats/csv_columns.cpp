#include "formats/csv_columns.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "formats/csv.hpp"
#include "model/text.hpp"

namespace gpuvigil::formats {
namespace {

using enum Field;

struct Unit {
  std::string_view ours;  // As the table of fields spells it.
  double scale = 1;
};

// Scripts that write MB divide by 1024 twice.
const std::map<std::string_view, Unit>& units() {
  static const std::map<std::string_view, Unit> all{
      {"%", {"%"}},           {"pct", {"%"}},        {"percent", {"%"}},
      {"perc", {"%"}},        {"w", {"W"}},          {"watt", {"W"}},
      {"watts", {"W"}},       {"mw", {"W", 1e-3}},   {"c", {"C"}},
      {"celsius", {"C"}},     {"degc", {"C"}},       {"mhz", {"MHz"}},
      {"ghz", {"MHz", 1e3}},  {"mib", {"MiB"}},      {"mb", {"MiB"}},
      {"gib", {"MiB", 1024}}, {"gb", {"MiB", 1024}}, {"bytes", {"MiB", 0x1p-20}},
      {"s", {"s"}},           {"sec", {"s"}},        {"secs", {"s"}},
      {"seconds", {"s"}},     {"ms", {"s", 1e-3}},   {"us", {"s", 1e-6}},
      {"ns", {"s", 1e-9}}};
  return all;
}

// A heading reduced to what it means, so that "clocks.current.sm" and "SM Clock (MHz)" are alike.
struct Meaning {
  std::string key;  // Its telling words, sorted.
  std::optional<Unit> unit;
  std::optional<unsigned> gpu;
  bool says_gpu = false;
};

Meaning meaning_of(std::string_view heading) {
  static const std::map<std::string_view, std::string_view> synonyms{
      {"clocks", "clock"},     {"clk", "clock"},        {"freq", "clock"},     {"frequency", "clock"},
      {"utilization", "util"}, {"utilisation", "util"}, {"usage", "util"},     {"temperature", "temp"},
      {"pwr", "power"},        {"memory", "mem"},       {"vram", "mem"},       {"graphics", "gr"},
      {"core", "gr"},          {"throttle", "event"},   {"reason", "reasons"}, {"idx", "index"},
      {"id", "index"},         {"timestamp", "time"},   {"ts", "time"},        {"t", "time"},
      {"datetime", "time"},    {"hostname", "host"},    {"node", "host"}};
  Meaning meaning;
  std::set<std::string> telling;
  std::string before;
  for (const std::string& word : heading_words(heading)) {
    meaning.says_gpu |= word == "gpu" || word == "sm" || word == "vram" || word == "dcgm";
    if (const auto unit = units().find(word); unit != units().end()) {
      meaning.unit = unit->second;
    } else if (before == "gpu" && to_integer<uint8_t>(word)) {
      meaning.gpu = to_integer<uint8_t>(word);
    } else if (word != "gpu" && word != "current") {
      const auto same = synonyms.find(word);
      telling.emplace(same == synonyms.end() ? std::string_view(word) : same->second);
    }
    before = word;
  }
  meaning.key = join({telling.begin(), telling.end()}, " ");
  return meaning;
}

// Each of nvidia-smi's names, and the others that leave no doubt. A key may be of several fields, in different units.
const std::multimap<std::string, Field>& scripted_fields() {
  static const auto all = [] {
    constexpr std::array others{std::pair("sm_util", utilization_percent),
                                std::pair("load", utilization_percent),
                                std::pair("power", power_watts),
                                std::pair("power_usage", power_watts),
                                std::pair("power_cap", power_limit_watts),
                                std::pair("gtemp", temperature_celsius),
                                std::pair("core_temp", temperature_celsius),
                                std::pair("pclk", sm_clock_mhz),
                                std::pair("smclk", sm_clock_mhz),
                                std::pair("clock", graphics_clock_mhz),
                                std::pair("mem", memory_used_mib),
                                std::pair("mem_usage", memory_used_mib),
                                std::pair("pcie_gen", pcie_generation),
                                std::pair("pcie_width", pcie_width),
                                std::pair("throttle_reasons", clock_event_reasons),
                                std::pair("throttle_mask", clock_event_reasons),
                                std::pair("clocks_throttle_reasons", clock_event_reasons),
                                std::pair("throttle_reasons_active", clock_event_reasons)};
    std::multimap<std::string, Field> fields;
    for (const FieldInfo& row : all_fields()) {
      for (const std::string_view name : split(row.csv, '|')) {
        if (!name.empty() && !name.starts_with('+')) fields.emplace(meaning_of(name).key, row.field);
      }
    }
    for (const auto& [name, field] : others) fields.emplace(meaning_of(name).key, field);
    return fields;
  }();
  return all;
}

std::optional<Field> find_scripted_field(const Meaning& meaning) {
  const std::string_view unit = meaning.unit ? meaning.unit->ours : "";
  if (meaning.key == "sm" && unit == "MHz") return sm_clock_mhz;
  const auto [first, last] = scripted_fields().equal_range(meaning.key);
  for (auto found = first; found != last; ++found) {
    // Memory comes in too many units to go without one.
    const std::string_view ours = info(found->second).unit;
    if (unit.empty() ? ours != "MiB" : unit == ours) return found->second;
  }
  return std::nullopt;
}

bool is_any(std::string_view key, std::initializer_list<std::string_view> keys) {
  return std::ranges::find(keys, key) != keys.end();
}

bool is_time(const Meaning& meaning) {
  constexpr std::array<std::string_view, 12> parts{"time", "date",  "elapsed", "epoch", "unix", "iso",
                                                   "utc",  "local", "wall",    "rel",   "mono", "stamp"};
  return !meaning.key.empty() && !meaning.says_gpu && (!meaning.unit || meaning.unit->ours == "s") &&
         std::ranges::all_of(words(meaning.key), [&](auto word) { return std::ranges::count(parts, word) > 0; });
}

void read_scripted(std::string_view heading, Column& column) {
  constexpr std::string_view dcgm = "dcgm_fi_";
  const Meaning meaning = meaning_of(heading);
  const Spelling* exported =
      column.name.starts_with(dcgm) ? find_spelling(Format::exporter, column.name.substr(dcgm.size())) : nullptr;
  column.scripted = true;
  column.scale = meaning.unit ? meaning.unit->scale : 1;
  if (const auto field = exported != nullptr ? exported->field : find_scripted_field(meaning)) {
    column.role = Role::reading;
    column.spelling = {.field = *field, .rank = 100};
    column.gpu = meaning.gpu;
    if (exported != nullptr) column.scale = 1 / info(*field).dcgm_scale;
  } else if (is_time(meaning)) {
    // A training's epoch is no time.
    column.role = Role::timestamp;
    column.times = TimeReader({.seconds_per_unit = meaning.key == "epoch" ? 0 : column.scale});
  } else if (meaning.unit || meaning.gpu) {
    return;
  } else if ((meaning.says_gpu && is_any(meaning.key, {"", "index", "num", "number"})) || column.name == "idx" ||
             is_any(meaning.key, {"device", "device index"})) {
    column.role = Role::gpu;
  } else if (is_any(meaning.key, {"host", "host name", "nodename"})) {
    column.role = Role::host;
  } else if (meaning.key == "modelname" || (meaning.says_gpu && meaning.key == "model")) {
    column.role = Role::label;
    column.label = Label::model;
  }
}

Column make_column(std::string_view heading, bool may_be_scripted) {
  Column column{.name = lower(trim(heading.substr(0, heading.find('['))))};
  constexpr std::string_view old_prefix = "clocks_throttle_";
  std::string name = column.name;
  std::ranges::replace(name, ' ', '_');
  if (name.starts_with(old_prefix)) name.replace(0, old_prefix.size(), "clocks_event_");
  static const std::map<std::string_view, Role> roles{{"driver_version", Role::driver},
                                                      {"kmd_version", Role::driver},
                                                      {"timestamp", Role::timestamp},
                                                      {"count", Role::count},
                                                      {"pid", Role::pid},
                                                      {"process_name", Role::process_name},
                                                      {"used_gpu_memory", Role::process_memory},
                                                      {"used_memory", Role::process_memory}};
  if (const Spelling* spelling = find_spelling(Format::csv, name)) {
    column.role = Role::reading;
    column.spelling = *spelling;
  } else if (const auto label = find_label(name)) {
    column.role = Role::label;
    column.label = *label;
  } else if (const auto role = roles.find(name); role != roles.end()) {
    column.role = role->second;
    column.times = TimeReader({.may_be_days = true});
  } else if (may_be_scripted) {
    read_scripted(heading, column);
  }
  return column;
}

bool is_index(const Column& column) { return column.role == Role::label && column.label == Label::index; }

// "temp, power" could be anything's. It takes a word that only GPUs have, or many readings of numbered things.
bool is_scripted_header(const std::vector<Column>& columns) {
  const auto readings = std::ranges::count(columns, Role::reading, &Column::role);
  const auto unknown = std::ranges::count(columns, Role::unknown, &Column::role);
  const bool numbered = std::ranges::any_of(
      columns, [](const Column& column) { return column.role == Role::gpu || column.gpu || is_index(column); });
  const bool says_gpu = std::ranges::any_of(
      columns, [](const Column& column) { return column.role != Role::unknown && meaning_of(column.name).says_gpu; });
  return unknown * 3 <= std::ssize(columns) * 2 &&
         (says_gpu ? readings >= (numbered ? 1 : 2) : numbered && readings >= 3);
}

bool is_wordy(std::string_view heading) { return std::ranges::count(heading, ' ') > 5; }

}  // namespace

bool is_prose(const std::vector<std::string>& headings) {
  const auto has_wordy_name = [](std::string_view heading) { return is_wordy(heading.substr(0, heading.find('['))); };
  return std::ranges::count_if(headings, has_wordy_name) * 2 >= std::ssize(headings);
}

std::vector<Column> make_columns(const std::vector<std::string>& headings) {
  std::vector<Column> columns;
  columns.reserve(headings.size());
  const bool terse = headings.size() > 1 && std::ranges::none_of(headings, is_wordy);
  for (const std::string& heading : headings) columns.push_back(make_column(heading, terse));
  while (columns.size() > 1 && columns.back().name.empty()) columns.pop_back();
  // Beside "cpu", "gpu" is a load. Beside a GPU's column, "index" is pandas's.
  const bool loads = std::ranges::count(columns, "cpu", &Column::name) > 0;
  for (Column& column : columns) {
    if (loads && column.name == "gpu") column.role = Role::unknown;
  }
  const bool by_pandas =
      is_index(columns.front()) &&
      std::ranges::any_of(
          columns,
          [](const Column& column) { return column.role == Role::gpu && !column.name.starts_with("device"); }) &&
      std::ranges::any_of(columns, [](const Column& column) { return column.role == Role::timestamp; });
  if (by_pandas) columns.front().role = Role::unknown;
  return columns;
}

// "index, name" could head any table, so a header needs a column that only nvidia-smi has.
bool is_header(const std::vector<Column>& columns) {
  const auto telling = [](const Column& column) {
    return (column.role == Role::reading && !column.scripted) || column.role == Role::driver ||
           (column.role == Role::label &&
            (column.label == Label::pci || column.label == Label::vbios || column.name == "gpu_uuid"));
  };
  const auto has = [&](std::string_view name) { return std::ranges::count(columns, name, &Column::name) > 0; };
  const auto prose = std::ranges::count_if(
      columns, [](const Column& column) { return column.role == Role::unknown && column.name.contains(' '); });
  if (columns.front().name.contains("nvidia-smi") || static_cast<size_t>(prose) * 2 >= columns.size()) return false;
  return std::ranges::any_of(columns, telling) || (has("uuid") && (has("index") || has("name"))) ||
         is_scripted_header(columns);
}

}  // namespace gpuvigil::formats
