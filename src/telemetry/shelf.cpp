#include "telemetry/shelf.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>

namespace gpuvigil::telemetry {
namespace {

// When size is the bound, each tier is sure of this share, and may use what the others leave.
constexpr std::array<double, tier_count> shares{0.5, 0.3, 0.2};

// A segment holds a small part of what is allowed, so that the bounds are kept closely.
constexpr uint64_t segments_in_allowance = 32;
constexpr int64_t segments_in_retention = 16;
constexpr std::array<int64_t, tier_count> shortest_spans{hour, 6 * hour, day};
constexpr std::array<int64_t, tier_count> longest_spans{6 * hour, 4 * day, 32 * day};

// A row's other columns and its entry in the index.
constexpr uint64_t row_bytes = 64;

// Each sync is then short, and holds up no other file's.
uint64_t log_bytes_for(uint64_t segment_bytes) { return std::min(segment_bytes / 2, mib); }

}  // namespace

Shelf::Shelf(const std::filesystem::path& folder, const Settings& settings) : folder_(folder), disk_(folder, settings) {
  const std::array days{settings.raw_days, settings.five_minute_days, settings.hourly_days};
  double longest = 0;
  for (size_t tier = 0; tier < tier_count; ++tier) {
    longest = std::max(longest, days[tier]);
    retention_[tier] = std::llround(std::min(longest, 1e6) * day);
  }
}

Result<Shelf> Shelf::open(const std::filesystem::path& folder, const Settings& settings) {
  std::vector<SegmentFile> files;
  for (size_t tier = 0; tier < tier_count; ++tier)
    std::ranges::copy(list_segments(folder, tier), std::back_inserter(files));
  for (const SegmentFile& file : files)
    if (const auto vetted = vet_segment(path_of(folder, file)); !vetted) return std::unexpected(vetted.error());
  std::error_code ignored;
  std::filesystem::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), 0700);
  Shelf shelf(folder, settings);
  for (const SegmentFile& file : files) {
    const Segment& segment = shelf.tiers_[file.tier].try_emplace(file.id, path_of(folder, file)).first->second;
    shelf.last_id_ = std::max({shelf.last_id_, file.id, segment.extent().last_source});
    if (segment.empty()) shelf.remove(file.tier, file.id);
  }
  for (Segments& segments : shelf.tiers_)
    for (auto& [id, segment] : segments)
      if (id != segments.rbegin()->first) segment.close();
  return shelf;
}

Result<size_t> Shelf::append(size_t tier, std::span<const Block> blocks, int64_t now) {
  const uint64_t segment_bytes = std::clamp(disk_.allowance(bytes()) / segments_in_allowance, 64 * kib, 1024 * mib);
  const uint64_t log_bytes = log_bytes_for(segment_bytes);
  uint64_t size = 0;
  size_t count = 0;
  while (count < blocks.size() && size < log_bytes) size += blocks[count++].bytes.size() + row_bytes;
  // They are written twice, first to the log, and may need a new file.
  if (auto room = make_room(3 * size + 96 * kib); !room) return std::unexpected(room.error());
  close_due(now);
  auto written = append_to_newest(tier, blocks.first(count), now, segment_bytes);
  // The fault may have been the file's.
  if (!written) written = append_to_newest(tier, blocks.first(count), now, segment_bytes);
  (void)make_room();
  if (!written) return std::unexpected(written.error());
  return count;
}

Result<void> Shelf::append_to_newest(size_t tier, std::span<const Block> blocks, int64_t now, uint64_t segment_bytes) {
  Segments& segments = tiers_[tier];
  if (segments.empty() || segments.rbegin()->second.closed()) {
    mkdir(folder_.c_str(), 0700);
    ++last_id_;
    segments.try_emplace(last_id_, path_of(folder_, {tier, last_id_}), now);
  }
  auto& [id, segment] = *segments.rbegin();
  auto written = segment.append(blocks, log_bytes_for(segment_bytes));
  if (segment.empty()) {
    remove(tier, id);
    --last_id_;
  } else if (!written || segment.data_bytes() >= segment_bytes) {
    segment.close();
  }
  return written;
}

void Shelf::close_due(int64_t now) {
  for (size_t tier = 0; tier < tier_count; ++tier) {
    if (tiers_[tier].empty()) continue;
    Segment& newest = tiers_[tier].rbegin()->second;
    if (const int64_t born = newest.extent().born; now >= born + span_of(tier) || now < born - hour) newest.close();
  }
}

Result<void> Shelf::make_room(uint64_t more) {
  // Asked once, since some file systems are slow to show what a deletion has freed.
  const uint64_t allowed = disk_.allowance(bytes());
  while (bytes() + more > allowed)
    if (!remove_oldest())
      return fail(fmt::format("the disk of {} is too full for history. Free some space, or lower history.keep_free_mib",
                              folder_.string()));
  return {};
}

bool Shelf::remove_oldest() {
  std::optional<size_t> fullest;
  const auto fullness = [&](size_t tier) { return static_cast<double>(bytes_of(tier)) / shares[tier]; };
  for (size_t tier = 0; tier < tier_count; ++tier)
    if (!tiers_[tier].empty() && (!fullest || fullness(tier) > fullness(*fullest))) fullest = tier;
  if (fullest) remove(*fullest, tiers_[*fullest].begin()->first);
  return fullest.has_value();
}

void Shelf::expire(size_t tier, int64_t now, int64_t below) {
  for (auto next = tiers_[tier].begin(); next != tiers_[tier].end() && next->first < below;) {
    const auto& [id, segment] = *next++;
    if (segment.extent().last + tier_steps[tier] + retention_[tier] <= now) remove(tier, id);
  }
}

int64_t Shelf::end_of(size_t tier, const Segment& segment) const {
  return std::min(segment.extent().last, segment.extent().born + span_of(tier));
}

uint64_t Shelf::bytes() const { return bytes_of(0) + bytes_of(1) + bytes_of(2); }

int64_t Shelf::span_of(size_t tier) const {
  return std::clamp(retention_[tier] / segments_in_retention, shortest_spans[tier], longest_spans[tier]);
}

uint64_t Shelf::bytes_of(size_t tier) const {
  uint64_t sum = 0;
  for (const auto& [id, segment] : tiers_[tier]) sum += segment.bytes();
  return sum;
}

void Shelf::remove(size_t tier, int64_t id) {
  Segment& segment = tiers_[tier].at(id);
  while (tier > 0) {
    const auto source = tiers_[tier - 1].lower_bound(segment.extent().first_source);
    if (source == tiers_[tier - 1].end() || source->first > segment.extent().last_source) break;
    remove(tier - 1, source->first);
  }
  segment.remove();
  tiers_[tier].erase(id);
}

}  // namespace gpuvigil::telemetry
