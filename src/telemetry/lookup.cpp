#include "telemetry/lookup.hpp"

#include <algorithm>
#include <set>

namespace gpuvigil::telemetry {
namespace {

// A range up to this long is worked out from raw samples where they are left, which gives exact medians.
constexpr int64_t longest_exact = 2 * day;

struct RollUps {
  Samples samples;
  std::set<int64_t> sources;
};

// Those whose source is gone, or with `all`, the others too.
RollUps read_roll_ups(Shelf& shelf, size_t tier, GpuKey gpu, const Query& range, bool all) {
  const int64_t from = round_down(range.from, tier_steps[tier]);
  RollUps found;
  for (auto& [id, segment] : shelf.segments(tier))
    for (const Block& block : segment.read(gpu, from, range.to)) {
      if (found.sources.contains(block.source) || (!all && shelf.segments(tier - 1).contains(block.source))) continue;
      if (decode(block, tier_steps[tier], found.samples)) found.sources.insert(block.source);
    }
  std::erase_if(found.samples, [&](const Sample& sample) { return sample.time < from || sample.time >= range.to; });
  return found;
}

}  // namespace

Series look_up(Shelf& shelf, const Query& query, const std::vector<Block>& unwritten) {
  const GpuKey gpu = key_of(query.uuid);
  Query range = aligned(query);
  if (range.from == range.to) return {.step = range.step};
  std::array<RollUps, tier_count> roll_ups;
  for (size_t tier = tier_count - 1; tier > 0; --tier) {
    const bool all = tier == 1 && range.step >= five_minutes && range.to - range.from > longest_exact;
    roll_ups[tier] = read_roll_ups(shelf, tier, gpu, range, all);
    if (roll_ups[tier].samples.empty() || range.step >= tier_steps[tier]) continue;
    range = aligned({.from = query.from, .to = query.to, .step = tier_steps[tier]});
  }
  Samples samples;
  for (auto& [id, segment] : shelf.segments(0))
    if (!roll_ups[1].sources.contains(id))
      for (const Block& block : segment.read(gpu, range.from, range.to)) decode(block, raw_step, samples);
  for (const Block& block : unwritten) decode(block, raw_step, samples);
  drop_repeats(samples);
  for (const RollUps& each : roll_ups) samples.insert(samples.end(), each.samples.begin(), each.samples.end());
  return series_of(std::move(samples), range);
}

}  // namespace gpuvigil::telemetry
