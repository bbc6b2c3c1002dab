#include "baselines.hpp"

#include <algorithm>
#include <cmath>

#include "job.hpp"

namespace gpuvigil::bench {

double quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const size_t place = std::min(values.size() - 1, static_cast<size_t>(share * static_cast<double>(values.size())));
  std::ranges::nth_element(values, values.begin() + static_cast<ptrdiff_t>(place));
  return values[place];
}

void Baselines::add(size_t gpu, const Model& model, const GpuSummary& summary, std::span<const StepTiming> steps) {
  const auto median = [&](Sample::Gauge gauge) {
    return summary.spreads[gauge_places[gauge]].value_or(Spread{}).median;
  };
  Seen& seen = gpus_[gpu];
  seen.model = &model;
  seen.utilization = median(Sample::utilization);
  seen.celsius = median(Sample::celsius);
  seen.mhz = median(Sample::mhz);
  seen.reasons = summary.reasons.value_or(0) & ~reason::idle;
  for (const StepTiming& step : steps)
    seen.compute_seconds += (step.compute_seconds - seen.compute_seconds) * (seen.compute_seconds > 0 ? 0.2 : 1);
}

void Baselines::judge() {
  for (const Model& model : models) judge(model);
}

void Baselines::judge(const Model& model) {
  std::vector<double> utilizations;
  std::vector<double> clocks;
  std::vector<double> times;
  for (const Seen& seen : gpus_) {
    if (seen.model != &model) continue;
    utilizations.push_back(seen.utilization);
    if (seen.utilization >= 50) clocks.push_back(seen.mhz);
    if (seen.compute_seconds > 0) times.push_back(seen.compute_seconds);
  }
  if (utilizations.empty()) return;
  const double least_used = std::ranges::min(utilizations);
  const double usual_use = quantile(utilizations, 0.49);
  const double usual_mhz = quantile(clocks, 0.5);
  for (double& mhz : clocks) mhz = std::abs(mhz - usual_mhz);
  // No less than one step of the clock, since it is zero where all clocks match.
  const double deviation = std::max(15.0, 1.4826 * quantile(clocks, 0.49));
  const double best_time = times.empty() ? 0 : std::ranges::min(times);
  const double usual_time = quantile(times, 0.49);
  for (Seen& seen : gpus_) {
    if (seen.model != &model) continue;
    const std::array<bool, baseline_names.size()> holds{
        seen.utilization >= 95 && least_used <= seen.utilization - 20,
        seen.utilization >= 95 && usual_use <= seen.utilization - 20,
        seen.reasons != 0,
        (seen.reasons & ~reason::power_cap) != 0,
        seen.celsius >= 85,
        seen.utilization >= 50 && seen.mhz < usual_mhz - 3.5 * deviation,
        best_time < 0.75 * seen.compute_seconds,
        seen.compute_seconds > 2 * usual_time};
    for (size_t i = 0; i < holds.size(); ++i) {
      if (seen.rounds[i] < rounds_needed) seen.rounds[i] = holds[i] ? seen.rounds[i] + 1 : 0;
    }
  }
}

}  // namespace gpuvigil::bench
