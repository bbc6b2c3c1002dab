#include "uplink/summariser.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpuvigil::uplink {

int32_t steps_of(size_t field, double value) {
  return static_cast<int32_t>(
      std::lround(std::clamp<double>(value * summary_fields[field].steps_per_unit, -most_steps, most_steps)));
}

Spread spread_of(std::span<int32_t> values) {
  std::ranges::sort(values);
  return {values[values.size() / 2], values.front(), values.back()};
}

void Summariser::add(const Observation& node) {
  if (!std::ranges::equal(node.gpus, gpus_, {}, &Gpu::id, &Gathered::id)) {
    gpus_.clear();
    for (const Gpu& gpu : node.gpus) gpus_.push_back({.id = gpu.id});
    any_ = false;
  }
  for (size_t place = 0; place < gpus_.size(); ++place) {
    const Gpu& gpu = node.gpus[place];
    Gathered& gathered = gpus_[place];
    if (gpu.outage || gpu.stale || (std::exchange(gathered.sampled, gpu.sampled) == gpu.sampled && gpu.sampled != 0))
      continue;
    any_ = true;
    for (size_t i = 0; i < summary_fields.size(); ++i) {
      if (const auto value = gpu.value(summary_fields[i].field)) gathered.values[i].push_back(steps_of(i, *value));
    }
    if (const auto mask = gpu.value(Field::clock_event_reasons); mask >= 0 && mask < 0x1p63)
      gathered.reasons = gathered.reasons.value_or(0) | static_cast<uint32_t>(static_cast<uint64_t>(*mask));
  }
}

std::vector<GpuSummary> Summariser::take() {
  std::vector<GpuSummary> summaries;
  if (!std::exchange(any_, false)) return summaries;
  for (Gathered& gathered : gpus_) {
    GpuSummary& summary = summaries.emplace_back();
    summary.reasons = std::exchange(gathered.reasons, std::nullopt);
    for (size_t i = 0; i < summary_fields.size(); ++i) {
      if (!gathered.values[i].empty()) summary.spreads[i] = spread_of(gathered.values[i]);
      gathered.values[i].clear();
    }
  }
  return summaries;
}

}  // namespace gpuvigil::uplink
