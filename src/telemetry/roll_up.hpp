#pragma once

#include <cstdint>

#include "telemetry/shelf.hpp"

namespace gpuvigil::telemetry {

// Rolls up one tier's closed segments into the next tier, a little at a time, with one block for each segment and GPU.
// It goes in the order of segment and GPU, so the last block written says where to go on after any kind of restart.
// Late samples need no care: they are in a later segment, and a query joins the parts of a period.
class RollUp {
 public:
  RollUp(Shelf& shelf, size_t tier);

  // Reads about so many blocks, and gives the bytes that it wrote. What could not be written is tried again next time.
  uint64_t advance(Shelf& shelf, size_t blocks, int64_t now);

  // The segments below this id are done.
  int64_t done_below() const { return source_; }

 private:
  void pass(int64_t source, GpuKey gpu);
  void finish(int64_t source);

  size_t tier_;
  int64_t source_ = 0;
  GpuKey gpu_;
  unsigned failures_ = 0;
};

}  // namespace gpuvigil::telemetry
