#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "telemetry/bits.hpp"
#include "telemetry/samples.hpp"

namespace gpuvigil::telemetry {

// Stands for a UUID: the first 64 bits of its SHA-256, so that no node can make up one that shares another's history.
using GpuKey = int64_t;
GpuKey key_of(std::string_view uuid);

// Samples of one GPU, compressed without loss. docs/history.md gives the format.
struct Block {
  GpuKey gpu = 0;
  int64_t first = 0;  // The times of its first and last samples.
  int64_t last = 0;
  int64_t source = 0;   // In a roll-up, the segment that it was made from.
  uint32_t values = 0;  // Not stored.
  std::string bytes;
};

// What the writer and the reader of a block both know from the samples so far.
struct BlockContext {
  struct Column {
    uint32_t expected = 0;
    uint32_t scale = 0;  // Four times the recent size of its errors.
  };
  struct FieldState {
    std::array<Column, 3> columns;  // The median, and how far the minimum and maximum lie from it.
    bool seen = false;
    bool still = false;  // Last time, all three were as expected.
  };

  std::array<FieldState, summary_fields.size()> fields;
  uint32_t present = 0;  // A bit for each field, and then one for the reasons.
  uint32_t weight = 1;
  uint32_t reasons = 0;
};

// Compresses each sample as it comes. So an open block is as small in memory as on disk, and closing it is a copy,
// which a compressor of whole buffers could not give.
class BlockWriter {
 public:
  explicit BlockWriter(int64_t step) : step_(step) {}

  // Times are rising multiples of the step, less than 2^32 steps apart.
  void add(int64_t time, uint32_t weight, const GpuSummary& summary);

  bool empty() const { return empty_; }

  // All so far. It must not be empty.
  Block block(GpuKey gpu) const;

  void clear();

 private:
  int64_t step_;
  int64_t first_ = 0;
  int64_t last_ = 0;
  uint32_t values_ = 0;
  bool empty_ = true;
  BitWriter bits_;
  BlockContext context_;
};

// Appends the block's samples. If it is damaged, appends none and gives false.
bool decode(const Block& block, int64_t step, Samples& samples);

}  // namespace gpuvigil::telemetry
