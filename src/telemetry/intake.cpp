#include "telemetry/intake.hpp"

#include <algorithm>
#include <utility>

namespace gpuvigil::telemetry {
namespace {

constexpr size_t fewest_lanes_a_turn = 256;
constexpr size_t lanes_a_drain = 2048;

// How long after its period a block still waits for a summary that is on its way.
constexpr int64_t patience = 3 * raw_step;

}  // namespace

Intake::Handle Intake::join(GpuKey gpu, std::shared_ptr<const Subject> subject) {
  return lanes_.emplace(gpu, Lane{.subject = std::move(subject)});
}

void Intake::leave(Handle handle) {
  auto& [gpu, lane] = *handle;
  close(gpu, lane);
  deliver_closed(lane);
  if (lane.last != 0) deliver_({{.gpu = gpu, .first = lane.last, .last = lane.last}, lane.subject, lane.seen});
  lanes_.erase(handle);
}

void Intake::add(Handle handle, int64_t time, const GpuSummary& summary) {
  auto& [gpu, lane] = *handle;
  if (time <= lane.last || time / period_ != lane.last / period_) close(gpu, lane);
  lane.open.add(time, 1, summary);
  lane.last = time;
  for (size_t i = 0; i < summary_fields.size(); ++i) lane.seen.fields |= summary.spreads[i] ? 1U << i : 0;
  if (summary.reasons) lane.seen.reasons = lane.seen.reasons.value_or(0) | *summary.reasons;
}

void Intake::sweep(int64_t now) {
  // A round takes four fifths of a period, so that a lane is seldom holding one closed block when it closes the next.
  const size_t share = lanes_.size() * 5 / 4 / static_cast<size_t>(period_) + 1;
  auto at = lanes_.lower_bound(next_);
  for (size_t left = std::min(lanes_.size(), std::max(fewest_lanes_a_turn, share)); left > 0; --left, ++at) {
    if (at == lanes_.end()) at = lanes_.begin();
    auto& [gpu, lane] = *at;
    const int64_t start = round_down(lane.last, period_);
    if (now >= start + period_ + patience || now < start - period_) close(gpu, lane);
    deliver_closed(lane);
  }
  next_ = at == lanes_.end() ? first_key : at->first;
}

std::optional<GpuKey> Intake::drain(GpuKey from) {
  size_t count = 0;
  for (auto at = lanes_.lower_bound(from); at != lanes_.end(); ++at) {
    if (++count > lanes_a_drain && at->first != from) return at->first;
    close(at->first, at->second);
    deliver_closed(at->second);
  }
  return std::nullopt;
}

std::vector<Block> Intake::held(GpuKey gpu) const {
  std::vector<Block> blocks;
  for (auto [at, end] = lanes_.equal_range(gpu); at != end; ++at) {
    if (at->second.closed) blocks.push_back(*at->second.closed);
    if (!at->second.open.empty()) blocks.push_back(at->second.open.block(gpu));
  }
  return blocks;
}

void Intake::deliver_closed(Lane& lane) {
  if (lane.closed) deliver_({*std::exchange(lane.closed, std::nullopt), lane.subject, lane.seen});
}

void Intake::close(GpuKey gpu, Lane& lane) {
  if (lane.open.empty()) return;
  deliver_closed(lane);
  lane.closed = lane.open.block(gpu);
  lane.open.clear();
}

}  // namespace gpuvigil::telemetry
