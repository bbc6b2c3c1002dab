#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "sqlite/database.hpp"
#include "telemetry/block.hpp"

namespace gpuvigil::telemetry {

// Each tier is rolled up into the next.
inline constexpr size_t tier_count = 3;
inline constexpr std::array<int64_t, tier_count> tier_steps{raw_step, five_minutes, hour};

// Segments are numbered across all tiers, in the order of their making, from 1.
struct SegmentFile {
  size_t tier = 0;
  int64_t id = 0;
};

std::filesystem::path history_folder(const std::filesystem::path& data_dir);
std::filesystem::path path_of(const std::filesystem::path& folder, SegmentFile file);

// Oldest first.
std::vector<SegmentFile> list_segments(const std::filesystem::path& folder, size_t tier);

// Fails only for a file from a newer version. Gives false for one that is damaged.
Result<bool> vet_segment(const std::filesystem::path& path);

Result<void> copy_segment(const std::filesystem::path& from, const std::filesystem::path& to);

// One SQLite file of one tier's blocks. It is only added to, and goes as a whole: deleting a file gives space back and
// needs none, which deleting rows does not.
class Segment {
 public:
  // It is stored with every append.
  struct Extent {
    int64_t born = 0;   // The clock when the file was made.
    int64_t first = 0;  // The times of its samples.
    int64_t last = 0;
    int64_t first_source = 0;  // For roll-ups, which come in the order of source and GPU.
    int64_t last_source = 0;
    GpuKey last_gpu = 0;
  };

  // A new one. Its file comes with the first append.
  Segment(std::filesystem::path path, int64_t born) : path_(std::move(path)), extent_{.born = born} {}

  // One that is on disk. If it cannot be read it is still counted, tried by queries, and removed in its turn.
  explicit Segment(std::filesystem::path path);

  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment() { close(); }

  // All or none. The write-ahead log is emptied into the file whenever it passes `log_bytes`.
  Result<void> append(std::span<const Block> blocks, uint64_t log_bytes);

  // The GPU's blocks that reach into the range. After damage, those before it.
  std::vector<Block> read(GpuKey gpu, int64_t from, int64_t to);

  // All blocks of the GPUs from this key on, in order, up to the end of the GPU that makes them `enough`.
  Result<std::vector<Block>> scan(GpuKey from, size_t enough);

  // Nothing more is appended.
  void close();
  void remove();

  bool closed() const { return closed_; }
  bool empty() const { return empty_; }
  const Extent& extent() const { return extent_; }
  uint64_t bytes() const { return data_bytes_ + log_bytes_; }
  uint64_t data_bytes() const { return data_bytes_; }

 private:
  Result<void> reading(const std::function<void(sqlite::Database&)>& work);
  void measure();

  std::filesystem::path path_;
  Extent extent_;
  std::optional<sqlite::Database> writer_;
  uint64_t data_bytes_ = 0;  // With what is still in the log.
  uint64_t log_bytes_ = 0;
  bool empty_ = true;
  bool closed_ = false;
};

}  // namespace gpuvigil::telemetry
