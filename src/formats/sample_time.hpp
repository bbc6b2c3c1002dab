#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/sampling.hpp"

namespace gpuvigil::formats {

struct SampleTime {
  double seconds = 0;  // As Gpu::sampled has it.
  TimeKind kind{};
};

// In seconds, from a Unix time in seconds or in milli-, micro- or nanoseconds. Empty unless it is one of this century.
std::optional<double> unix_seconds(double count);

// Reads one column's times, in their order. A date counts only where its order of day and month is certain. Otherwise
// the time of day is followed across midnight.
class TimeReader {
 public:
  struct Numbers {
    double seconds_per_unit = 1;  // Of one that is too small for a Unix time. Zero if that is no time at all.
    bool may_be_days = false;     // As a spreadsheet counts them.
  };

  TimeReader() = default;
  explicit TimeReader(Numbers numbers) : numbers_(numbers) {}

  std::optional<SampleTime> read(std::string_view text);

 private:
  std::optional<SampleTime> read_number(double count) const;
  std::optional<SampleTime> read_clock(std::string_view text);
  double unwrapped(double seconds, double cycle) const;

  Numbers numbers_;
  std::string last_text_;
  std::optional<SampleTime> last_;
  std::string date_text_;
  std::optional<double> day_;  // What that says.
  double latest_ = 0;          // That could be read.
};

// The seconds between the samples of a command line that loops nvidia-smi.
std::optional<double> loop_interval(std::string_view command);

}  // namespace gpuvigil::formats
