#pragma once

#include <optional>
#include <span>

#include "model/summary.hpp"
#include "sim/dice.hpp"
#include "sim/fault_log.hpp"
#include "sim/hardware.hpp"
#include "sim/jobs.hpp"

namespace gpuvigil::sim {

// What the jobs of a GPU's MIG instances, one for each, come to on the whole GPU.
Job joint_load(const GpuKind& kind, std::span<const MigInstance> instances, std::span<const std::optional<Job>> jobs);

// One GPU's readings over time. docs/simulator.md gives the measured spreads that it follows.
class Sensors {
 public:
  Sensors(uint64_t seed, unsigned index);

  // The next ten samples. For as long as the GPU is ahead of `job_speed`, it waits.
  GpuSummary sample(const GpuKind& kind, const std::optional<Job>& job, const Hindrance& own, double job_speed,
                    bool mig);

  // The same of one of its MIG instances.
  GpuSummary sample(const GpuKind& kind, const MigInstance& instance, const std::optional<Job>& job);

 private:
  void measure(GpuSummary& summary, Field field, double mean, double deviation, double highest, double grain = 0);
  void measure_activity(GpuSummary& summary, const Job& load, double speed, double spinning);

  Dice dice_;
  double loaded_temperature_;
  double clock_share_;
  double power_share_;
  std::optional<double> temperature_;
};

}  // namespace gpuvigil::sim
