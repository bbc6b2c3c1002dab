#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "model/fields.hpp"

namespace gpuvigil {

// A field whose history a hub keeps. Values are whole numbers of steps.
struct SummaryField {
  Field field{};
  double steps_per_unit = 1;
};

// Positions are sent and stored: add at the end, and change nothing.
inline constexpr std::array summary_fields{SummaryField{Field::temperature_celsius},
                                           SummaryField{Field::memory_temperature_celsius},
                                           SummaryField{Field::power_watts},
                                           SummaryField{Field::sm_clock_mhz},
                                           SummaryField{Field::memory_clock_mhz},
                                           SummaryField{Field::utilization_percent},
                                           SummaryField{Field::memory_used_mib},
                                           SummaryField{Field::sm_activity_ratio, 1000},
                                           SummaryField{Field::sm_occupancy_ratio, 1000},
                                           SummaryField{Field::tensor_activity_ratio, 1000},
                                           SummaryField{Field::dram_activity_ratio, 1000}};

// No value is further from zero.
inline constexpr int32_t most_steps = 100'000'000;

// In steps, with minimum <= median <= maximum.
struct Spread {
  int32_t median = 0;
  int32_t minimum = 0;
  int32_t maximum = 0;

  bool operator==(const Spread&) const = default;
};

// One GPU over a stretch of time. What was never read in it is absent.
struct GpuSummary {
  std::array<std::optional<Spread>, summary_fields.size()> spreads;
  std::optional<uint32_t> reasons;  // Each bit of clock_event_reasons that any sample had.

  bool operator==(const GpuSummary&) const = default;
};

}  // namespace gpuvigil
