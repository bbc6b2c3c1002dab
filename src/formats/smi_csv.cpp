// nvidia-smi --query-gpu and its relatives, as printed, as a spreadsheet saved them again, or as a script wrote them.
#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/csv.hpp"
#include "formats/csv_columns.hpp"
#include "formats/values.hpp"
#include "model/text.hpp"

namespace gpuvigil::formats {
namespace {

// No GPU draws so much. It is NVML's own milliwatts, or has three decimals that were taken for a group of digits.
constexpr double too_many_watts = 5000;

// A script writes numbers as its language does, where nvidia-smi has its own forms.
std::optional<Reading> read_value(const Column& column, std::string_view cell) {
  const FieldInfo& field = info(column.spelling.field);
  auto reading = parse_reading(field.field, cell);
  if (!reading && is_blank_cell(cell)) return Reading{};
  const bool may_be_grouped =
      (field.unit == "MHz" || field.unit == "MiB") && column.scale == 1 && cell.find_first_of(".,") <= 2;
  const auto plain =
      column.scripted && field.kind == FieldKind::number && !may_be_grouped ? parse_decimal(cell) : std::nullopt;
  if (plain >= 0) reading = Reading{.value = plain};
  if (reading && reading->value) *reading->value *= column.scale;
  if (reading && field.unit == "W" && reading->value > too_many_watts) *reading->value /= 1000;
  return reading;
}

// pandas calls a column with no heading "Unnamed: 0".
bool may_be_header(std::string_view text) {
  if (is_digit(text.front()) || contains_any_of(text, "={<")) return false;
  if (text.contains(':') && !text.contains("Unnamed: ")) return false;
  return contains_any_of(text, "._") || text.contains("uuid") || text.contains("pstate") ||
         contains_ignoring_case(text, "gpu") || contains_ignoring_case(text, "util");
}

struct CsvRow {
  GpuBuilder builder;
  std::map<unsigned, GpuBuilder> numbered;  // Where each GPU has columns of its own.
  Process process;
  std::string driver;
  std::string host;
  std::optional<SampleTime> time;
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
    columns_ = make_columns(split_cells(list, ','));
    return true;
  }

  bool read_header(std::string_view text, Output& out) {
    if (!may_be_header(text)) return false;
    for (const char separator : csv_separators) {
      if (separator != ',' && !text.contains(separator)) continue;
      const std::vector<std::string> headings = split_cells(text, separator);
      if (is_prose(headings)) continue;
      std::vector<Column> columns = make_columns(headings);
      if (!is_header(columns)) continue;
      // A shell's loop prints the header again with each sample, and its times go on.
      if (std::ranges::equal(columns, columns_, {}, &Column::name, &Column::name)) columns.swap(columns_);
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
    if (cells.size() == columns_.size() + 1) join_fraction(cells);
    const size_t found = cells.size();
    // Trimming the line took its empty cells with it where tabs separate them.
    const bool fits =
        found == columns_.size() || (separator_ == '\t' && found > 1 && found < columns_.size() && !line.cut);
    cells.resize(std::min(found, columns_.size()));

    CsvRow row;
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
    if (lacks_its_gpu(row)) {
      out.warn(line.number, "this row names no GPU, so it was not read");
      return true;
    }
    if (cut) out.warn(line.number, "the CSV breaks off in this row");
    for (std::string& complaint : row.complaints) out.warn(line.number, std::move(complaint));
    add_row(std::move(row), out);
    return true;
  }

  // A row of totals or of units.
  bool lacks_its_gpu(const CsvRow& row) const {
    return row.builder.gpu.id.anonymous() && row.builder.gpu.model.empty() &&
           std::ranges::count(columns_, Role::gpu, &Column::role) > 0;
  }

  // `date --iso-8601=ns` and Python's logging put a comma before the fraction of a second.
  void join_fraction(std::vector<std::string>& cells) const {
    static const RE2 fraction(R"((?:\d{3}){1,3}(?:Z|[-+][\d:]+)?)");
    const auto time = cells.begin() + (std::ranges::find(columns_, Role::timestamp, &Column::role) - columns_.begin());
    if (time + 1 == cells.end() || !time->contains(':') || time->contains('.') || !RE2::FullMatch(time[1], fraction))
      return;
    *time += "." + time[1];
    cells.erase(time + 1);
  }

  bool ends_short(std::string_view cell) const {
    const Column& column = columns_.back();
    if (column.role != Role::reading || (!cell.empty() && parse_missing(cell))) return false;
    if (column.spelling.field == Field::clock_event_reasons) {
      // nvidia-smi pads the mask to 16 digits. People shorten it, but not to a run of zeros.
      return cell.size() < 18 &&
             (cell.starts_with("0x00000") || cell.find_first_not_of("0x") == std::string_view::npos);
    }
    const std::string_view unit = info(column.spelling.field).unit;
    if (unit == "C" || unit == "x" || cell.ends_with(unit)) return false;  // The CSV prints no C or x.
    if (has_units_) return true;
    if (unit == "MHz") return too_short_for_a_clock(cell);
    return column.spelling.field == Field::power_limit_watts && cell.size() < 3;  // A limit has decimals.
  }

  static bool checkable(const Column& column) {
    return column.role == Role::reading || column.role == Role::driver || column.role == Role::pid ||
           column.role == Role::gpu || (column.role == Role::label && column.label <= Label::pci);
  }

  static bool read_reading(const Column& column, const std::string& cell, Evidence evidence, CsvRow& row) {
    GpuBuilder& builder = column.gpu ? row.numbered[*column.gpu] : row.builder;
    auto reading = read_value(column, cell);
    if (!reading || reading->broken()) return builder.set(column.spelling, cell, std::move(evidence));
    reading->evidence = std::move(evidence);
    builder.set(column.spelling, std::move(*reading));
    return true;
  }

  // Some scripts put the model there.
  static bool read_gpu(const std::string& cell, Gpu& gpu) {
    const auto id = parse_gpu_cell(cell);
    if (id) merge(gpu, {.id = *id});
    if (!id && (cell.starts_with("NVIDIA ") || cell.starts_with("Tesla "))) gpu.model = excerpt(cell);
    return id || gpu.model == cell || is_blank_cell(cell);
  }

  void read_cell(Column& column, const std::string& cell, const Line& line, CsvRow& row, const Output& out) {
    bool understood = true;
    switch (column.role) {
      case Role::reading:
        understood = read_reading(column, cell, {out.source(), line.number, excerpt(column.name + ": " + cell)}, row);
        has_units_ |=
            understood && !cell.empty() && !is_digit(cell.back()) && is_digit(cell.front()) && !cell.starts_with("0x");
        break;
      case Role::label: understood = row.builder.set_label(column.label, cell); break;
      case Role::gpu: understood = read_gpu(cell, row.builder.gpu); break;
      case Role::driver:
        if (!parse_version(cell).empty()) row.driver = parse_version(cell);
        understood = !row.driver.empty() || parse_missing(cell);
        break;
      case Role::pid:
        row.process.pid = to_integer<unsigned>(cell);
        understood = row.process.pid.has_value();
        break;
      case Role::host: row.host = parse_missing(cell) ? "" : excerpt(cell); break;
      case Role::timestamp:
        if (!row.time) row.time = column.times.read(cell);
        break;
      case Role::count: row.gpu_count = to_integer<unsigned>(cell); break;
      case Role::process_name: row.process.name = excerpt(cell); break;
      case Role::process_memory: row.process.memory_mib = parse_quantity(cell, "MiB"); break;
      case Role::unknown: break;
    }
    if (!understood) row.complaints.push_back(fmt::format("cannot read \"{}\" as {}", excerpt(cell), column.name));
    row.bad_index |=
        !understood && (column.role == Role::gpu || (column.role == Role::label && column.label == Label::index));
    // Such a field takes any word, so it shows nothing.
    const bool takes_anything = column.role == Role::reading && info(column.spelling.field).choices.ends_with('*');
    if (understood && checkable(column) && !cell.empty() && !takes_anything) ++row.understood;
  }

  void add_row(CsvRow row, Output& out) {
    Gpu gpu = row.builder.build();
    if (row.host != sample_.name || !row.numbered.empty() || (gpu.id.anonymous() && begins_sample(row))) flush(out);
    gpu.sampled = last_time_ = row.time ? row.time->seconds : 0;
    if (row.time) out.note_time_kind(row.time->kind);
    if (!row.numbered.empty()) {
      for (auto& [index, builder] : row.numbered) {
        builder.gpu.id.index = index;
        builder.gpu.sampled = gpu.sampled;
        sample_.gpus.push_back(builder.build());
      }
    } else if (row.process.pid) {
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
  bool begins_sample(const CsvRow& row) const {
    constexpr double longest_gap_in_a_round = 0.05;
    constexpr size_t most_gpus_in_a_round = 16;
    if (row.gpu_count) return sample_.gpus.size() >= *row.gpu_count;
    if (row.time && last_time_ != 0 && std::abs(row.time->seconds - last_time_) > longest_gap_in_a_round) return true;
    return sample_.gpus.size() >= most_gpus_in_a_round;
  }

  void flush(Output& out) { flush_sample(sample_, Format::csv, out); }

  std::vector<Column> columns_;
  char separator_ = ',';
  Observation sample_;
  double last_time_ = 0;
  bool has_units_ = false;
  bool after_other_text_ = false;
};

}  // namespace

std::unique_ptr<Parser> make_csv_parser() { return std::make_unique<CsvParser>(); }

}  // namespace gpuvigil::formats
