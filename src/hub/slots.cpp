#include "hub/slots.hpp"

#include <bit>
#include <cmath>

#include "engine/summariser.hpp"

namespace gpuvigil::hub {

std::string_view Slot::why_unavailable() const {
  if (gpu.verdict.status == Status::critical) return "failed";
  if (node.contact == Node::Contact::silent) return "silent";
  if (node.drained()) return "drained";
  return gpu.verdict.status == Status::unknown ? "unknown" : "";
}

// NVML gives no utilization under MIG.
std::optional<bool> Slot::idle(double idle_percent) const {
  const auto utilization = median_of(latest(), Field::utilization_percent);
  const auto activity = median_of(latest(), Field::sm_activity_ratio);
  if (gpu.unread || (!utilization && !activity)) return std::nullopt;
  return (utilization ? *utilization : *activity * 100) < idle_percent;
}

// Without a placement it goes by the profile, in which 3g has four slices of memory, and 7g all eight.
unsigned Slot::size() const {
  if (slice == nullptr) return 1;
  const unsigned compute = to_integer<unsigned>(slice->profile.substr(0, slice->profile.find('g'))).value_or(1);
  return std::clamp(slice->placement ? slice->placement->size : std::bit_ceil(std::min(compute, 8U)), 1U,
                    positions(gpu));
}

unsigned positions(const GpuEntry& gpu) {
  if (!gpu.mig) return 1;
  return gpu.model.contains("A30") || gpu.model.contains("RTX") ? 4 : 8;
}

std::vector<Slice> slices_of(const Gpu& gpu, size_t& position) {
  std::vector<Slice> slices;
  for (const MigInstance& instance : gpu.mig_instances) {
    const size_t own = position++;
    if (!instance.gpu_instance || std::ranges::count(slices, *instance.gpu_instance, &Slice::gpu_instance) > 0)
      continue;
    // "1c.3g.40gb" is a part of a 3g.40gb.
    const size_t part = instance.profile.find("c.");
    const std::string profile = instance.profile.substr(part == 1 ? 3 : 0, 64);
    Slice& slice = slices.emplace_back(*instance.gpu_instance, own, profile.empty() ? "MIG" : profile,
                                       parse_uuid(instance.uuid), instance.placement);
    for (size_t i = 0; i < summary_fields.size(); ++i) {
      const Field field = summary_fields[i].field;
      double value = field == Field::memory_used_mib ? instance.memory_used_mib.value_or(NAN) : NAN;
      if (instance.activity.contains(field)) value = instance.activity.at(field);
      if (!std::isfinite(value)) continue;
      const int32_t steps = engine::steps_of(i, value);
      slice.latest.spreads[i] = Spread{steps, steps, steps};
    }
  }
  return slices;
}

}  // namespace gpuvigil::hub
