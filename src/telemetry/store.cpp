#include "telemetry/store.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace gpuvigil::telemetry {
namespace {

constexpr size_t blocks_rolled_a_turn = 250;
constexpr uint64_t least_shed = mib;

// With this much, a write cannot fail for want of room.
constexpr uint64_t working_room = mib / 2;

// How long a clock that has jumped must last before history is removed on its word.
constexpr int64_t probation = day;

}  // namespace

Store::Store(Shelf shelf) : shelf_(std::move(shelf)), roll_ups_{RollUp(shelf_, 0), RollUp(shelf_, 1)} {
  const auto room = shelf_.make_room(1);
  lacks_room_ = !room;
  if (!room) figures_.problem = room.error().message;
  shelf_.disk().restore_ballast();
}

void Store::write(std::vector<Block> blocks, int64_t now) {
  std::ranges::stable_sort(blocks, {}, &Block::gpu);
  for (std::span<const Block> rest = blocks; !rest.empty();) {
    const auto count = shelf_.append(0, rest, now);
    figures_.problem = count ? "" : count.error().message;
    lacks_room_ = !count && !shelf_.make_room(working_room);
    if (!count) {
      for (const Block& block : rest) figures_.values_dropped += block.values;
      return;
    }
    for (const Block& block : rest.first(*count)) {
      figures_.values_written += block.values;
      figures_.bytes_written += block.bytes.size();
    }
    rest = rest.subspan(*count);
    // In step with the writing, so that however fast that goes, a segment is rolled up before it has to give way.
    roll_up(2 * *count, now);
  }
}

void Store::tend(int64_t now) {
  if (const auto room = shelf_.make_room(lacks_room_ ? working_room : 1); !room || lacks_room_) {
    lacks_room_ = !room;
    figures_.problem = room ? "" : room.error().message;
  }
  shelf_.close_due(now);
  roll_up(blocks_rolled_a_turn, now);
  const int64_t clock = trusted(now);
  for (size_t tier = 0; tier < tier_count; ++tier)
    shelf_.expire(tier, clock,
                  tier < roll_ups_.size() ? roll_ups_[tier].done_below() : std::numeric_limits<int64_t>::max());
  if (turns_to_ballast_ > 0) --turns_to_ballast_;
  if (turns_to_ballast_ == 0) shelf_.disk().restore_ballast();
}

void Store::shed() {
  shelf_.disk().drop_ballast();
  turns_to_ballast_ = minute;
  const uint64_t before = shelf_.bytes();
  while (shelf_.bytes() + least_shed > before && shelf_.remove_oldest()) {
  }
  (void)shelf_.make_room();
}

Figures Store::figures() const {
  Figures figures = figures_;
  figures.bytes = shelf_.bytes();
  return figures;
}

void Store::roll_up(size_t blocks, int64_t now) {
  for (RollUp& each : roll_ups_) figures_.bytes_written += each.advance(shelf_, blocks, now);
}

// The time that ages are judged by. The clock is believed once it has run steadily through the probation, or as far as
// that much past history from before then. The second holds across restarts, and costs a steady hub no delay.
int64_t Store::trusted(int64_t now) {
  if (std::abs(now - std::exchange(last_turn_, now)) > hour) steady_since_ = now;
  if (now - steady_since_ >= probation) return now;
  std::optional<int64_t> witnessed;
  for (size_t tier = 0; tier < tier_count; ++tier)
    for (const auto& [id, segment] : shelf_.segments(tier))
      if (segment.extent().born <= now - probation)
        witnessed = std::max(witnessed.value_or(0), shelf_.end_of(tier, segment));
  return witnessed ? std::min(now, *witnessed + probation) : now;
}

}  // namespace gpuvigil::telemetry
