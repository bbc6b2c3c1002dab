#pragma once

#include <optional>
#include <span>

#include "model/summary.hpp"
#include "sim/dice.hpp"
#include "sim/faults.hpp"
#include "sim/hardware.hpp"
#include "sim/jobs.hpp"

namespace gpuvigil::sim {

// One GPU's readings over time. docs/simulator.md gives the measured spreads that it follows.
class Sensors {
 public:
  Sensors(uint64_t seed, unsigned index);

  // The next ten samples.
  GpuSummary sample(const GpuKind& kind, const std::optional<Job>& job, std::span<const FaultKind* const> faults);

 private:
  Dice dice_;
  double loaded_temperature_;
  double clock_share_;
  double power_share_;
  std::optional<double> temperature_;
};

}  // namespace gpuvigil::sim
