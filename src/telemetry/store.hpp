#pragma once

#include <array>
#include <vector>

#include "telemetry/roll_up.hpp"
#include "telemetry/shelf.hpp"

namespace gpuvigil::telemetry {

// The upkeep of the history on disk. Its calls wait for the disk, and are for one thread.
class Store {
 public:
  explicit Store(Shelf shelf);

  // Raw blocks. Those that cannot be written are dropped and counted.
  void write(std::vector<Block> blocks, int64_t now);

  // One second's rolling up and removing.
  void tend(int64_t now);

  void shed();

  Shelf& shelf() { return shelf_; }
  Figures figures() const;

 private:
  void roll_up(size_t blocks, int64_t now);
  int64_t trusted(int64_t now);

  Shelf shelf_;
  std::array<RollUp, tier_count - 1> roll_ups_;
  Figures figures_;
  bool lacks_room_ = false;
  unsigned turns_to_ballast_ = 0;
  int64_t last_turn_ = 0;
  int64_t steady_since_ = 0;
};

}  // namespace gpuvigil::telemetry
