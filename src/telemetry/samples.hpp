#pragma once

#include <cstdint>
#include <vector>

#include "telemetry/archive.hpp"

namespace gpuvigil::telemetry {

inline constexpr int64_t minute = 60;
inline constexpr int64_t five_minutes = 300;
inline constexpr int64_t hour = 3600;
inline constexpr int64_t day = 86400;

// A summary as it was added, or several rolled up into one.
struct Sample {
  int64_t time = 0;
  uint32_t weight = 1;  // How many were added.
  GpuSummary summary;

  bool operator==(const Sample&) const = default;
};

using Samples = std::vector<Sample>;

// For times that are not negative.
constexpr int64_t round_down(int64_t time, int64_t step) { return time - time % step; }
constexpr int64_t round_up(int64_t time, int64_t step) { return round_down(time + step - 1, step); }

// The query with a step that is made of whole roll-ups, and with a range of whole steps that holds the one asked for.
Query aligned(Query query);

// Sorts samples as they were added, and keeps the first for each time. A resend after a restart makes a second.
void drop_repeats(Samples& samples);

// One sample for each step that has any. The median goes by weight, and between two middle values it is their mean,
// rounded down.
Samples rolled_up(const Samples& samples, int64_t step);

// Rolls up those that lie in the range of an aligned query.
Series series_of(Samples samples, const Query& query);

uint32_t count_values(const GpuSummary& summary);

}  // namespace gpuvigil::telemetry
