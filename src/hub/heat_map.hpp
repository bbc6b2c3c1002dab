#pragma once

#include "hub/speed.hpp"
#include "telemetry/archive.hpp"

// A job's GPUs by time.
namespace gpuvigil::hub {

struct HeatRow {
  // Why it is among the rows.
  enum class Kind : uint8_t { all, suspect, worst, sample };

  const Usage* usage = nullptr;
  Kind kind{};
  std::optional<int64_t> finding;  // The latest that names it as a straggler.
  std::string model;
  std::vector<std::pair<double, double>> held;
  std::vector<std::optional<double>> values;  // One for each column.
};

struct HeatRows {
  std::vector<HeatRow> rows;  // Suspects first.
  size_t suspects_left_out = 0;
};

// Of a job that has more than `limit`: its suspects, those whose clocks lagged most, and an even sample. Suspects
// beyond half of the limit come on top of it, up to a few hundred.
HeatRows choose_rows(const store::Run& run, const std::vector<Usage>& usages, size_t limit);

// Takes the points of `range`, which is aligned, that lie wholly within the time in which the job held the GPU. With
// `busy_percent`, only those in which the GPU was busy.
void fill(HeatRow& row, const telemetry::Series& series, const telemetry::Query& range, Field field, double scale,
          std::optional<double> busy_percent);

// Turns clocks into the percent by which each is below the median of its model. Where rows were left out,
// the sample gives that median, since the rest were chosen for being slow.
void to_deficits(std::vector<HeatRow>& rows);

}  // namespace gpuvigil::hub
