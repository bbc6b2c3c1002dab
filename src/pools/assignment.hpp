#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "pools/definition.hpp"
#include "scheduler/view.hpp"

// Which slot is in which pool. It is a function of the definitions and the fleet, and remembers nothing.
namespace gpuvigil::pools {

// The views point into the caller's fleet.
struct Inventory {
  struct Slot {
    const GpuId* gpu = nullptr;  // The same for the slots of one GPU, which lie side by side.
    std::string_view model;
    std::string_view profile;  // Empty for a whole GPU.
    bool usable = true;
    bool in_use = false;
  };
  struct Node {
    std::string_view cluster;
    std::string_view name;
    const scheduler::NodeView* view = nullptr;
    size_t first = 0;  // Its slots.
    size_t end = 0;
  };

  std::vector<Node> nodes;
  std::vector<Slot> slots;

  // Whether a workload of the project uses the slot.
  std::function<bool(size_t slot, const std::string& project)> is_used_by;
};

inline constexpr int no_pool = -1;

struct Assignment {
  struct Problem {
    int pool = no_pool;
    int other = no_pool;  // Where it is an overlap: the pool that has the slot.
    std::string text;
  };

  std::vector<int> pool_of;  // For each slot.
  std::vector<Problem> problems;
};

// Of two pools that choose one slot, one that counts gives way to one that does not, and otherwise the later to the
// earlier. A count takes the slots that its project uses, then free ones, and then the rest.
Assignment assign(std::span<const Pool* const> pools, const Inventory& inventory);

}  // namespace gpuvigil::pools
