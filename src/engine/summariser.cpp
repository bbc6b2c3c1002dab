#include "engine/summariser.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/digest.hpp"

namespace gpuvigil::engine {
namespace {

std::optional<double> value_of(const MigInstance& instance, Field field) {
  if (field == Field::memory_used_mib) return instance.memory_used_mib;
  const auto found = instance.activity.find(field);
  return found == instance.activity.end() ? std::nullopt : std::optional(found->second);
}

GpuSummary drain(std::span<std::vector<int32_t>> values) {
  GpuSummary summary;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i].empty()) summary.spreads[i] = spread_of(values[i]);
    values[i].clear();
  }
  return summary;
}

}  // namespace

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
    if (const size_t layout = layout_of(gpu); std::exchange(gathered.layout, layout) != layout)
      gathered.instances.assign(gpu.mig_instances.size(), {});
    if (gpu.outage || gpu.stale || (std::exchange(gathered.sampled, gpu.sampled) == gpu.sampled && gpu.sampled != 0))
      continue;
    any_ = true;
    for (size_t i = 0; i < summary_fields.size(); ++i) {
      if (const auto value = gpu.value(summary_fields[i].field)) gathered.values[i].push_back(steps_of(i, *value));
      for (size_t k = 0; k < gathered.instances.size(); ++k) {
        if (const auto value = value_of(gpu.mig_instances[k], summary_fields[i].field))
          gathered.instances[k][i].push_back(steps_of(i, *value));
      }
    }
    if (const auto mask = gpu.value(Field::clock_event_reasons); mask >= 0 && mask < 0x1p63)
      gathered.reasons = gathered.reasons.value_or(0) | static_cast<uint32_t>(static_cast<uint64_t>(*mask));
  }
}

std::vector<GpuSummary> Summariser::take() {
  std::vector<GpuSummary> summaries;
  if (!std::exchange(any_, false)) return summaries;
  for (Gathered& gathered : gpus_)
    summaries.emplace_back(drain(gathered.values)).reasons = std::exchange(gathered.reasons, std::nullopt);
  for (Gathered& gathered : gpus_) {
    for (Values& values : gathered.instances) summaries.push_back(drain(values));
  }
  return summaries;
}

}  // namespace gpuvigil::engine
