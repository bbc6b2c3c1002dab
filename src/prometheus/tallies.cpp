#include "prometheus/tallies.hpp"

#include <algorithm>
#include <utility>

namespace gpuvigil::prometheus {

void Window::add(double now, double span, uint64_t count) {
  if (!buckets_.empty() && now - buckets_.back().first < span / 100) {
    buckets_.back().second += count;
    return;
  }
  std::erase_if(buckets_, [&](const auto& bucket) { return now - bucket.first > span; });
  buckets_.emplace_back(now, count);
}

uint64_t Window::sum(double now, double span) const {
  uint64_t total = 0;
  for (const auto& [began, count] : buckets_) total += now - began <= span ? count : 0;
  return total;
}

void Tallies::add(const Observation& node, const std::vector<XidCount>& xids) {
  for (const XidCount& xid : xids) {
    const Gpu* gpu = node.find({.pci = xid.pci});
    if (gpu != nullptr && gpu->id.index) gpus[xid.pci].xids[xid.code].add(node.uptime, xid_seconds, xid.count);
  }
  for (const Gpu& gpu : node.gpus) {
    const auto mask = gpu.value(Field::clock_event_reasons);
    if (!gpu.id.pci || !mask) continue;
    OfGpu& tally = gpus[*gpu.id.pci];
    if (std::exchange(tally.sampled, gpu.sampled) == gpu.sampled) continue;
    const auto reasons = static_cast<uint64_t>(std::clamp(*mask, 0.0, 0x1p62));
    for (size_t bit = 0; bit < clock_event_names.size(); ++bit) {
      if ((reasons >> bit & 1U) == 0) continue;
      tally.clock_events.at(bit).samples.add(node.uptime, clock_seconds, 1);
      tally.clock_events.at(bit).beginnings += 1 - (tally.reasons >> bit & 1U);
    }
    tally.reasons = reasons;
  }
}

}  // namespace gpuvigil::prometheus
