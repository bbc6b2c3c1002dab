#include "nvml/profiler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "os/clock.hpp"

namespace gpuvigil::nvml {
namespace {

// NVML refreshes its counters every 100 ms.
constexpr double shortest_span = 0.11;

const std::vector<const FieldInfo*>& gpm_fields() {
  static const auto rows = [] {
    std::vector<const FieldInfo*> found;
    for (const FieldInfo& row : all_fields()) {
      if (row.gpm != 0) found.push_back(&row);
    }
    return found;
  }();
  return rows;
}

// Byte rates are whole numbers, and ratios have the six decimals that anyone shows.
double scaled(const GpmMetric& metric, const FieldInfo& row) {
  return row.nvml_scale > 1 ? std::round(metric.value * row.nvml_scale) : std::round(metric.value * 1e4) / 1e6;
}

}  // namespace

bool Profiler::measure(DeviceReader& r, Pair& pair, std::optional<unsigned> instance, GpmMetrics& result) {
  Code code = success;
  for (GpmSample* sample : {&pair.earlier, &pair.later}) {
    if (*sample == nullptr && code == success) code = r.call(r.api.nvmlGpmSampleAlloc, sample);
  }
  if (code == success) {
    code = instance ? r.call(r.api.nvmlGpmMigSampleGet, r.device, *instance, pair.later)
                    : r.call(r.api.nvmlGpmSampleGet, r.device, pair.later);
  }
  result.version = gpm_get_version;
  result.count = static_cast<unsigned>(gpm_fields().size());
  result.earlier = pair.earlier;
  result.later = pair.later;
  const auto wanted = std::span(result.metrics).first(result.count);
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i] = {.id = gpm_fields()[i]->gpm};
  std::swap(pair.earlier, pair.later);
  if (!std::exchange(pair.primed, code == success) && code == success) return false;
  if (code == success) code = r.call(r.api.nvmlGpmMetricsGet, &result);
  for (GpmMetric& metric : wanted) metric.code = code == success ? metric.code : code;
  return true;
}

void Profiler::read_instances(DeviceReader& r, bool due) {
  std::erase_if(instances_, [&](const auto& entry) {
    if (std::ranges::count(r.gpu.mig_instances, entry.first, &MigInstance::gpu_instance) > 0) return false;
    for (GpmSample sample : {entry.second.earlier, entry.second.later}) {
      if (sample != nullptr) r.call(r.api.nvmlGpmSampleFree, sample);
    }
    return true;
  });
  for (const MigInstance& instance : r.gpu.mig_instances) {
    if (instance.gpu_instance) instances_[*instance.gpu_instance];
  }
  for (auto& [id, pair] : instances_) {
    GpmMetrics result;
    if (!due || !measure(r, pair, id, result)) continue;
    pair.activity.clear();
    for (size_t i = 0; i < result.count; ++i) {
      const GpmMetric& metric = result.metrics.at(i);
      if (metric.code == success && std::isfinite(metric.value))
        pair.activity[gpm_fields()[i]->field] = scaled(metric, *gpm_fields()[i]);
    }
  }
  for (MigInstance& instance : r.gpu.mig_instances) {
    if (instance.gpu_instance) instance.activity = instances_[*instance.gpu_instance].activity;
  }
}

void Profiler::read(DeviceReader& r) {
  if (!support_) {
    GpmSupport answer{.version = gpm_support_version};
    support_ = r.call(r.api.nvmlGpmQueryDeviceSupport, r.device, &answer);
    if (support_ == success && answer.supported == 0) support_ = error_not_supported;
    for (const FieldInfo* row : gpm_fields()) {
      if (support_ != success) r.store(row->field, *support_, 0);
    }
  }
  if (support_ != success) return;
  const double now = os::Clock::real_uptime();
  const bool due = now - measured_ >= shortest_span;
  if (due) measured_ = now;
  if (GpmMetrics result; due && measure(r, whole_, std::nullopt, result)) {
    for (size_t i = 0; i < result.count; ++i)
      r.store(gpm_fields()[i]->field, result.metrics.at(i).code, scaled(result.metrics.at(i), *gpm_fields()[i]));
  }
  read_instances(r, due);
}

}  // namespace gpuvigil::nvml
