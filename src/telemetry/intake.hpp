#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "telemetry/block.hpp"

namespace gpuvigil::telemetry {

// What a track has held so far.
struct Seen {
  uint32_t fields = 0;  // A bit for each summary field.
  std::optional<uint32_t> reasons;
};

// A block on its way out.
struct Parcel {
  Block block;  // Without bytes in the parcel that only says that a track has ended.
  std::shared_ptr<const Subject> subject;
  Seen seen;

  bool ends_track() const { return block.bytes.empty(); }

  // With what the allocator adds.
  size_t memory() const { return sizeof(Parcel) + block.bytes.capacity() + 16; }
};

// Gathers each GPU's summaries into blocks of one period of the clock. All blocks end together, so each then waits for
// a sweep that goes round in the order of the keys. That spreads the work, and writes an index in its own order.
class Intake {
 public:
  struct Lane {
    std::shared_ptr<const Subject> subject;
    BlockWriter open{raw_step};
    std::optional<Block> closed;
    int64_t last = 0;
    Seen seen;
  };
  using Lanes = std::multimap<GpuKey, Lane>;
  using Handle = Lanes::iterator;

  static constexpr GpuKey first_key = std::numeric_limits<GpuKey>::min();

  // Each lane's parcels are delivered in order.
  Intake(int64_t period, std::function<void(Parcel)> deliver) : period_(period), deliver_(std::move(deliver)) {}

  Handle join(GpuKey gpu, std::shared_ptr<const Subject> subject);

  // Delivers what the lane holds, and then its end.
  void leave(Handle handle);

  void add(Handle handle, int64_t time, const GpuSummary& summary);

  // One second's share of the sweep.
  void sweep(int64_t now);

  // Delivers all that some lanes hold, starting at a key. Gives the key to go on from, unless that was all.
  std::optional<GpuKey> drain(GpuKey from);

  // Copies of what is not yet delivered.
  std::vector<Block> held(GpuKey gpu) const;

 private:
  void deliver_closed(Lane& lane);
  void close(GpuKey gpu, Lane& lane);

  int64_t period_;
  std::function<void(Parcel)> deliver_;
  Lanes lanes_;
  GpuKey next_ = first_key;
};

}  // namespace gpuvigil::telemetry
