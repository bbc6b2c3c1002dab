#include "telemetry/roll_up.hpp"

#include <algorithm>
#include <limits>

namespace gpuvigil::telemetry {
namespace {

using Keys = std::numeric_limits<GpuKey>;

// A read can fail for want of a descriptor. One that goes on failing is of a damaged file, and is
// tried again a thousandth of the keys further on.
constexpr unsigned most_failures = 60;
constexpr GpuKey keys_skipped = Keys::max() >> 9U;

std::vector<Block> roll_ups_of(const std::vector<Block>& blocks, size_t tier, int64_t source) {
  std::vector<Block> result;
  Samples samples;
  for (size_t i = 0; i < blocks.size(); ++i) {
    decode(blocks[i], tier_steps[tier], samples);
    if (samples.empty() || (i + 1 < blocks.size() && blocks[i + 1].gpu == blocks[i].gpu)) continue;
    if (tier == 0) drop_repeats(samples);
    BlockWriter writer(tier_steps[tier + 1]);
    for (const Sample& sample : rolled_up(samples, tier_steps[tier + 1]))
      writer.add(sample.time, sample.weight, sample.summary);
    result.emplace_back(writer.block(blocks[i].gpu)).source = source;
    samples.clear();
  }
  return result;
}

}  // namespace

RollUp::RollUp(Shelf& shelf, size_t tier) : tier_(tier), gpu_(Keys::min()) {
  int64_t begun = 0;
  for (const auto& [id, segment] : shelf.segments(tier + 1)) {
    if (segment.extent().last_source == 0) continue;
    begun = segment.extent().last_source;
    pass(begun, segment.extent().last_gpu);
  }
  for (auto& [id, segment] : shelf.segments(tier))
    if (id <= begun) segment.close();
}

uint64_t RollUp::advance(Shelf& shelf, size_t blocks, int64_t now) {
  uint64_t bytes = 0;
  for (size_t read = 0; read < blocks;) {
    const auto at = shelf.segments(tier_).lower_bound(source_);
    if (at == shelf.segments(tier_).end() || !at->second.closed()) break;
    const int64_t source = at->first;
    const GpuKey from = source == source_ ? gpu_ : Keys::min();
    const auto found = at->second.scan(from, blocks - read);
    if (!found) {
      if (++failures_ < most_failures) break;
      pass(source, from | keys_skipped);
      ++read;
      continue;
    }
    failures_ = 0;
    if (found->empty()) {
      finish(source);
      continue;
    }
    read += found->size();
    const std::vector<Block> made = roll_ups_of(*found, tier_, source);
    for (std::span rest = made; !rest.empty();) {
      const auto count = shelf.append(tier_ + 1, rest, now);
      if (!count) return bytes;
      for (const Block& block : rest.first(*count)) bytes += block.bytes.size();
      pass(source, rest[*count - 1].gpu);
      rest = rest.subspan(*count);
    }
    pass(source, found->back().gpu);
  }
  return bytes;
}

void RollUp::pass(int64_t source, GpuKey gpu) {
  if (gpu == Keys::max()) return finish(source);
  source_ = source;
  gpu_ = gpu + 1;
}

void RollUp::finish(int64_t source) {
  source_ = source + 1;
  gpu_ = Keys::min();
}

}  // namespace gpuvigil::telemetry
