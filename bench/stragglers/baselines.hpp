#pragma once

#include <span>
#include <vector>

#include "model/summary.hpp"
#include "model/timings.hpp"
#include "scenario.hpp"

namespace gpuvigil::bench {

inline constexpr std::array<std::string_view, 8> baseline_names{"Utilization: 95%, and a peer 20 points lower",
                                                                "Utilization: 95%, and the median 20 points lower",
                                                                "Any throttle flag",
                                                                "Any throttle flag but the power cap",
                                                                "Temperature of 85 C",
                                                                "Robust z-score of the clock under -3.5",
                                                                "NVRx: the best rank's time over its own under 0.75",
                                                                "DLRover: twice the median time"};
inline constexpr size_t first_timed_baseline = 6;

// The simple rules. Each accuses a GPU once it has held in four rounds in a row, so that no single sample counts.
class Baselines {
 public:
  explicit Baselines(size_t gpus) : gpus_(gpus) {}

  void add(size_t gpu, const Model& model, const GpuSummary& summary, std::span<const StepTiming> steps);

  // Once for each round of summaries.
  void judge();

  bool has_accused(size_t baseline, size_t gpu) const { return gpus_[gpu].rounds.at(baseline) >= rounds_needed; }

 private:
  static constexpr unsigned rounds_needed = 4;

  struct Seen {
    const Model* model = nullptr;
    double utilization = 0;
    double celsius = 0;
    double mhz = 0;
    uint32_t reasons = 0;
    double compute_seconds = 0;  // A mean over about ten steps.
    std::array<unsigned, baseline_names.size()> rounds{};
  };

  void judge(const Model& model);

  std::vector<Seen> gpus_;
};

// The upper one of an even number, and zero of none.
double quantile(std::vector<double> values, double share);

}  // namespace gpuvigil::bench
