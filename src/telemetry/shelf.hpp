#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <span>

#include "telemetry/disk.hpp"
#include "telemetry/segment.hpp"

namespace gpuvigil::telemetry {

// The segments of all tiers, within their bounds of size and age. For one thread.
//
// A roll-up never goes before the segments that it was made from. So one whose source is gone is the only copy of its
// samples, and one whose source is there is never needed.
class Shelf {
 public:
  using Segments = std::map<int64_t, Segment>;

  // Fails, with nothing changed, if a file is from a newer version.
  static Result<Shelf> open(const std::filesystem::path& folder, const Settings& settings);

  // Makes room, and appends as many of the blocks as suit one transaction. Gives how many that was.
  Result<size_t> append(size_t tier, std::span<const Block> blocks, int64_t now);

  // Closes the segments that have been open for long enough.
  void close_due(int64_t now);

  // Removes segments until `bytes` more fit, or fails when there are none left.
  Result<void> make_room(uint64_t bytes = 0);

  // Removes the oldest segment of the tier that most exceeds its share. False if there is none.
  bool remove_oldest();

  // Removes the segments below an id that are older than the tier keeps.
  void expire(size_t tier, int64_t now, int64_t below);

  // Until when the segment shows that the clock ran. A sample from beyond a jump does not count.
  int64_t end_of(size_t tier, const Segment& segment) const;

  Segments& segments(size_t tier) { return tiers_[tier]; }
  const Disk& disk() const { return disk_; }
  uint64_t bytes() const;

 private:
  Shelf(const std::filesystem::path& folder, const Settings& settings);

  int64_t span_of(size_t tier) const;
  uint64_t bytes_of(size_t tier) const;
  Result<void> append_to_newest(size_t tier, std::span<const Block> blocks, int64_t now, uint64_t segment_bytes);
  void remove(size_t tier, int64_t id);

  std::filesystem::path folder_;
  Disk disk_;
  std::array<int64_t, tier_count> retention_{};
  std::array<Segments, tier_count> tiers_;
  int64_t last_id_ = 0;
};

}  // namespace gpuvigil::telemetry
