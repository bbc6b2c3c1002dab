// nvidia-smi --query-gpu and its relatives, as printed or as a spreadsheet saved them again.
#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/gpu_builder.hpp"
#include "formats/values.hpp"
#include "model/text.hpp"

namespace gpuvigil::formats {
namespace {

enum class Role : uint8_t {
  unknown,
  reading,
  label,
  driver,
  host,
  timestamp,
  count,
  pid,
  process_name,
  process_memory
};

struct Column {
  std::string name;
  Role role = Role::unknown;
  const Spelling* spelling = nullptr;
  Label label{};
};

std::vector<std::string> split_cells(std::string_view text, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char c : text) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

Column make_column(std::string_view heading) {
  Column column{.name = lower(trim(heading.substr(0, heading.find('['))))};
  constexpr std::string_view old_prefix = "clocks_throttle_";
  std::string name = column.name;
  std::ranges::replace(name, ' ', '_');
  if (name.starts_with(old_prefix)) name.replace(0, old_prefix.size(), "clocks_event_");
  static const std::map<std::string_view, Role> roles{{"driver_version", Role::driver},
                                                      {"kmd_version", Role::driver},
                                                      {"hostname", Role::host},
                                                      {"host", Role::host},
                                                      {"node", Role::host},
                                                      {"timestamp", Role::timestamp},
                                                      {"count", Role::count},
                                                      {"pid", Role::pid},
                                                      {"process_name", Role::process_name},
                                                      {"used_gpu_memory", Role::process_memory},
                                                      {"used_memory", Role::process_memory}};
  column.spelling = find_spelling(Format::csv, name);
  if (column.spelling != nullptr) {
    column.role = Role::reading;
  } else if (const auto label = find_label(name)) {
    column.role = Role::label;
    column.label = *label;
  } else if (const auto role = roles.find(name); role != roles.end()) {
    column.role = role->second;
  }
  return column;
}

// "index, name" could head any table, so a header needs a column that only nvidia-smi has.
bool is_header(const std::vector<Column>& columns) {
  const auto telling = [](const Column& column) {
    return column.role == Role::reading || column.role == Role::driver ||
           (column.role == Role::label &&
            (column.label == Label::pci || column.label == Label::vbios || column.name == "gpu_uuid"));
  };
  const auto has = [&](std::string_view name) { return std::ranges::count(columns, name, &Column::name) > 0; };
  const auto prose = std::ranges::count_if(
      columns, [](const Column& column) { return column.role == Role::unknown && column.name.contains(' '); });
  if (columns.front().name.contains("nvidia-smi") || static_cast<size_t>(prose) * 2 >= columns.size()) return false;
  return std::ranges::any_of(columns, telling) || (has("uuid") && (has("index") || has("name")));
}

// The seconds since midnight in "2024/01/16 14:44:16.977".
std::optional<double> time_of_day(std::string_view timestamp) {
  const auto parts = split(timestamp.substr(timestamp.find_last_of(" T") + 1), ':');
  if (parts.size() != 3) return std::nullopt;
  const auto hours = to_double(parts[0]);
  const auto minutes = to_double(parts[1]);
  const auto seconds = to_double(parts[2]);
  return hours && minutes && seconds ? std::optional(*hours * 3600 + *minutes * 60 + *seconds) : std::nullopt;
}

struct Row {
  GpuBuilder builder;
  Process process;
  std::string driver;
  std::string host;
  std::optional<double> time;
  std::optional<unsigned> gpu_count;
  size_t understood = 0;
  bool bad_index = false;
  std::vector<std::string> complaints;
};

class CsvParser final : public Parser {
 public:
  bool feed(const Line& line, Output& out) override {
    if (line.text.contains("--query-")) return read_command(line.text, out);
    if (read_header(line.text, out)) return true;
    const bool is_row = !columns_.empty() && read_row(line, out);
    // nvidia-smi's own errors can stand between its rows, and so can someone's "...".
    const bool harmless =
        !is_letter(line.text.front()) || line.text.starts_with("Unable to") || line.text.starts_with("WARNING");
    after_other_text_ |= !is_row && !harmless;
    return is_row;
  }

  void finish(Output& out) override {
    flush(out);
    columns_.clear();
    has_units_ = after_other_text_ = false;
  }

 private:
  // With noheader, only the command says what the columns are.
  bool read_command(std::string_view text, Output& out) {
    static const RE2 fields(R"(--query-(?:gpu|remapped-rows|compute-apps)[= ]["']?([\w.,]+))", RE2::Latin1);
    std::string list;
    finish(out);
    if (!text.contains("noheader") || !RE2::PartialMatch(text, fields, &list)) return false;
    out.begin_run();
    separator_ = ',';
    for (const std::string_view name : split(list, ',')) columns_.push_back(make_column(name));
    return true;
  }

  bool read_header(std::string_view text, Output& out) {
    const auto foreign = [](char c) { return c == ':' || c == '=' || c == '{' || c == '<'; };
    if (is_digit(text.front()) || std::ranges::any_of(text, foreign)) return false;
    if (text.find_first_of("._") == std::string_view::npos && !text.contains("uuid") && !text.contains("pstate"))
      return false;
    for (const char separator : {'\t', ';', ','}) {
      if (separator != ',' && !text.contains(separator)) continue;
      std::vector<Column> columns;
      for (const std::string& heading : split_cells(text, separator)) columns.push_back(make_column(heading));
      while (columns.size() > 1 && columns.back().name.empty()) columns.pop_back();
      if (!is_header(columns)) continue;
      finish(out);
      columns_ = std::move(columns);
      separator_ = separator;
      out.begin_run();
      return true;
    }
    return false;
  }

  bool read_row(const Line& line, Output& out) {
    std::vector<std::string> cells = split_cells(line.text, separator_);
    while (cells.size() > columns_.size() && cells.back().empty()) cells.pop_back();
    const size_t found = cells.size();
    // Trimming the line took its empty cells with it where tabs separate them.
    const bool fits =
        found == columns_.size() || (separator_ == '\t' && found > 1 && found < columns_.size() && !line.cut);
    cells.resize(std::min(found, columns_.size()));

    Row row;
    for (size_t i = 0; i + 1 < cells.size(); ++i) read_cell(columns_[i], cells[i], line, row, out);
    const bool cut = line.cut && found <= columns_.size() && (!fits || ends_short(cells.back()));
    if (!cut) read_cell(columns_[cells.size() - 1], cells.back(), line, row, out);
    // Prose has commas and numbers too.
    if (row.understood == 0 || row.complaints.size() >= row.understood + (after_other_text_ || row.bad_index ? 0 : 1))
      return false;
    if (after_other_text_ && columns_.size() < 4) {
      out.warn(line.number,
               "other text came between this row and the header, so it was not read; repeat the header above it");
      return true;
    }
    if (std::exchange(after_other_text_, false)) {
      flush(out);
      out.begin_run();
    }
    if (!fits && !cut) {
      if (found < 2) return false;
      out.warn(line.number,
               fmt::format("this row has {} cells and the header has {}, so it was not read", found, columns_.size()));
      return true;
    }
    if (cut) out.warn(line.number, "the CSV breaks off in this row");
    for (std::string& complaint : row.complaints) out.warn(line.number, std::move(complaint));
    add_row(std::move(row), out);
    return true;
  }

  bool ends_short(std::string_view cell) const {
    const Column& column = columns_.back();
    if (column.role != Role::reading || (!cell.empty() && parse_missing(cell))) return false;
    if (column.spelling->field == Field::clock_event_reasons) {
      // nvidia-smi pads the mask to 16 digits. People shorten it, but not to a run of zeros.
      return cell.size() < 18 &&
             (cell.starts_with("0x00000") || cell.find_first_not_of("0x") == std::string_view::npos);
    }
    const std::string_view unit = info(column.spelling->field).unit;
    if (unit == "C" || unit == "x" || cell.ends_with(unit)) return false;  // The CSV prints no C or x.
    if (has_units_) return true;
    if (unit == "MHz") return too_short_for_a_clock(cell);
    return column.spelling->field == Field::power_limit_watts && cell.size() < 3;  // A limit has decimals.
  }

  static bool checkable(const Column& column) {
    return column.role == Role::reading || column.role == Role::driver || column.role == Role::pid ||
           (column.role == Role::label && column.label <= Label::pci);
  }

  void read_cell(const Column& column, const std::string& cell, const Line& line, Row& row, const Output& out) {
    bool understood = true;
    switch (column.role) {
      case Role::reading:
        understood =
            row.builder.set(*column.spelling, cell, {out.source(), line.number, excerpt(column.name + ": " + cell)});
        has_units_ |=
            understood && !cell.empty() && !is_digit(cell.back()) && is_digit(cell.front()) && !cell.starts_with("0x");
        break;
      case Role::label: understood = row.builder.set_label(column.label, cell); break;
      case Role::driver:
        if (!parse_version(cell).empty()) row.driver = parse_version(cell);
        understood = !row.driver.empty() || parse_missing(cell);
        break;
      case Role::pid:
        row.process.pid = to_integer<unsigned>(cell);
        understood = row.process.pid.has_value();
        break;
      case Role::host: row.host = parse_missing(cell) ? "" : excerpt(cell); break;
      case Role::timestamp: row.time = time_of_day(cell); break;
      case Role::count: row.gpu_count = to_integer<unsigned>(cell); break;
      case Role::process_name: row.process.name = excerpt(cell); break;
      case Role::process_memory: row.process.memory_mib = parse_quantity(cell, "MiB"); break;
      case Role::unknown: break;
    }
    if (!understood) row.complaints.push_back(fmt::format("cannot read \"{}\" as {}", excerpt(cell), column.name));
    row.bad_index |= !understood && column.role == Role::label && column.label == Label::index;
    // Such a field takes any word, so it shows nothing.
    const bool takes_anything = column.role == Role::reading && info(column.spelling->field).choices.ends_with('*');
    if (understood && checkable(column) && !cell.empty() && !takes_anything) ++row.understood;
  }

  void add_row(Row row, Output& out) {
    Gpu gpu = row.builder.build();
    if (row.host != sample_.name || (gpu.id.anonymous() && begins_sample(row))) flush(out);
    last_time_ = row.time;
    if (row.process.pid) {
      // In a list of processes, a GPU repeats and `name` is the program's.
      if (row.process.name.empty()) row.process.name = std::exchange(gpu.model, {});
      if (gpu.id.anonymous()) return;
      if (sample_.find(gpu.id) == nullptr) add_to_sample(sample_, gpu, Format::csv, out);
      sample_.find(gpu.id)->processes.push_back(std::move(row.process));
    } else {
      add_to_sample(sample_, std::move(gpu), Format::csv, out);
    }
    sample_.name = std::move(row.host);
    if (!row.driver.empty()) sample_.driver = std::move(row.driver);
  }

  // Rows that name no GPU. nvidia-smi prints one round of a loop within milliseconds, and then waits.
  bool begins_sample(const Row& row) const {
    constexpr double longest_gap_in_a_round = 0.05;
    constexpr size_t most_gpus_in_a_round = 16;
    if (row.gpu_count) return sample_.gpus.size() >= *row.gpu_count;
    if (row.time && last_time_ && std::abs(*row.time - *last_time_) > longest_gap_in_a_round) return true;
    return sample_.gpus.size() >= most_gpus_in_a_round;
  }

  void flush(Output& out) { flush_sample(sample_, Format::csv, out); }

  std::vector<Column> columns_;
  char separator_ = ',';
  Observation sample_;
  std::optional<double> last_time_;
  bool has_units_ = false;
  bool after_other_text_ = false;
};

}  // namespace

std::unique_ptr<Parser> make_csv_parser() { return std::make_unique<CsvParser>(); }

}  // namespace gpuvigil::formats
