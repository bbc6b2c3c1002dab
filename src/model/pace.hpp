#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/timings.hpp"

// What bears on a job's speed over a stretch of time, beside the summaries. No history is kept of it.
namespace gpuvigil {

// Positions are sent: add before `count`, and change nothing.
enum class Restraint : uint8_t {
  // The share of the stretch in which each held the clock down.
  power_cap_percent,
  set_clocks_percent,
  sw_thermal_percent,
  hw_thermal_percent,
  power_brake_percent,
  hw_slowdown_percent,
  // As last read.
  power_limit_watts,
  applications_clock_mhz,
  pcie_generation_best,  // That both the GPU and its host allow.
  pcie_width_best,
  // The lowest. PCIe is taken only while the GPU works, since an idle link is slow by design.
  pcie_generation,
  pcie_width,
  nvlinks_active,
  // How many there were in the stretch.
  pcie_drops,  // To a narrower or slower link, while the GPU worked.
  pcie_replays,
  nvlink_drops,
  nvlink_errors,
  nvlink_recoveries,
  // Means, since a median hides part of any step that takes seconds.
  mean_utilization_percent,
  mean_power_watts,
  mean_tensor_mhz,  // Tensor activity times the clock.
  mean_clock_mhz,
  count,
};

// One GPU's. No value is negative, and what was not read is absent.
struct Restraints {
  std::array<std::optional<int32_t>, static_cast<size_t>(Restraint::count)> values;

  std::optional<int32_t>& operator[](Restraint which) { return values[static_cast<size_t>(which)]; }
  const std::optional<int32_t>& operator[](Restraint which) const { return values[static_cast<size_t>(which)]; }
  bool operator==(const Restraints&) const = default;
};

struct PortSummary {
  std::string name;
  std::optional<double> gigabits_per_second;  // The lowest, and zero if it was down at all.
  double downs = 0;                           // In the stretch, like its errors.
  double errors = 0;

  bool operator==(const PortSummary&) const = default;
};

struct Pace {
  std::vector<Restraints> gpus;  // One for each GPU, or none.
  std::vector<PortSummary> ports;
  std::vector<RankSteps> timings;

  bool operator==(const Pace&) const = default;
};

}  // namespace gpuvigil
