#pragma once

#include "job.hpp"
#include "model/pace.hpp"
#include "model/summary.hpp"

namespace gpuvigil::bench {

// What the agent's Summariser and PaceGatherer make of one GPU's samples, without the cost of an Observation.
class Gatherer {
 public:
  static constexpr size_t most_samples = 10;

  void add(const Sample& sample, int time);

  // Of one to `most_samples` samples.
  std::pair<GpuSummary, Restraints> take(const Scenario& scenario, const Model& model);

 private:
  struct Stretch {
    size_t samples = 0;
    uint32_t reasons = 0;
    std::array<int32_t, 6> flags{};  // In the order of Restraint.
    int32_t pcie_generation = most_steps;
    int32_t pcie_width = most_steps;
    int32_t nvlinks = most_steps;
    int32_t pcie_drops = 0;
    int32_t nvlink_drops = 0;
    double utilization = 0;  // These four are sums.
    double mhz = 0;
    double watts = 0;
    double tensor_mhz = 0;
  };

  std::array<decltype(Sample::gauges), most_samples> sorted_{};
  Stretch stretch_;
  Sample base_;  // Against which the counters have grown.
  Sample last_;
  int base_time_ = 0;
  int last_time_ = 0;
};

// Runs the scenario through both this and the agent's own code. True if every summary is the same.
bool agrees_with_agent(const Scenario& scenario);

}  // namespace gpuvigil::bench
