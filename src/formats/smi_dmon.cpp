// nvidia-smi dmon, with any choice of columns.
#include <algorithm>

#include "formats/gpu_builder.hpp"
#include "formats/sample_time.hpp"
#include "formats/values.hpp"
#include "model/text.hpp"

namespace gpuvigil::formats {
namespace {

std::vector<std::string_view> cells_of(std::string_view text) {
  return text.contains(',') ? split(text, ',') : words(text);
}

class DmonParser final : public Parser {
 public:
  bool feed(const Line& line, Output& out) override {
    if (line.text.starts_with('#')) return read_header(line.text.substr(1));
    if (columns_.empty() || !is_digit(line.text.front())) return false;
    const auto cells = cells_of(line.text);
    GpuBuilder builder;
    if (cells.size() <= gpu_column_ || !builder.set_label(Label::index, cells[gpu_column_])) return false;
    const bool ends_in_clock = columns_.back() != nullptr && info(columns_.back()->field).unit == "MHz";
    if (line.cut && (cells.size() < columns_.size() ||
                     (ends_in_clock && too_short_for_a_clock(cells.back()) && cells.back() != "-"))) {
      out.warn(line.number, "the dmon output breaks off in this row");
      return true;
    }
    if (cells.size() != columns_.size()) return false;

    const Evidence evidence = out.evidence(line);
    for (size_t i = 0; i < cells.size(); ++i) {
      if (columns_[i] != nullptr && !builder.set(*columns_[i], cells[i], evidence)) return false;
    }
    if (const auto time = read_time(cells)) {
      builder.gpu.sampled = time->seconds;
      out.note_time_kind(time->kind);
    }
    add_to_sample(sample_, builder.build(), Format::dmon, out);
    return true;
  }

  void finish(Output& out) override {
    flush_sample(sample_, Format::dmon, out);
    columns_.clear();
  }

 private:
  // -o DT puts them before the GPU.
  std::optional<SampleTime> read_time(const std::vector<std::string_view>& cells) {
    if (gpu_column_ == 0 || !cells[gpu_column_ - 1].contains(':')) return std::nullopt;
    return times_.read(join({cells.begin(), cells.begin() + static_cast<ptrdiff_t>(gpu_column_)}, " "));
  }

  bool read_header(std::string_view text) {
    const auto names = cells_of(text);
    const auto gpu = std::ranges::find(names, "gpu");
    if (gpu == names.end()) return false;
    columns_.clear();
    // pmon has the same shape, and its rows are processes.
    if (std::ranges::find(names, "pid") != names.end()) return false;
    gpu_column_ = static_cast<size_t>(gpu - names.begin());
    for (const std::string_view name : names) columns_.push_back(find_spelling(Format::dmon, name));
    if (std::ranges::count(columns_, nullptr) == std::ssize(columns_)) columns_.clear();
    return !columns_.empty();
  }

  std::vector<const Spelling*> columns_;
  size_t gpu_column_ = 0;
  TimeReader times_;
  Observation sample_;
};

}  // namespace

std::unique_ptr<Parser> make_dmon_parser() { return std::make_unique<DmonParser>(); }

}  // namespace gpuvigil::formats
