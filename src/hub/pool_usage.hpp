#pragma once

#include <map>
#include <memory>

#include "auth/scope.hpp"
#include "hub/fleet.hpp"
#include "hub/slots.hpp"
#include "pools/assignment.hpp"

namespace gpuvigil::hub {

using PoolPtr = std::shared_ptr<const pools::Pool>;

struct SlotCounts {
  unsigned in_use = 0;
  unsigned available = 0;
  unsigned unavailable = 0;

  unsigned total() const { return in_use + available + unavailable; }
  void add(const Slot& slot) { ++(!slot.why_unavailable().empty() ? unavailable : slot.in_use() ? in_use : available); }
  void add(const SlotCounts& more) {
    in_use += more.in_use;
    available += more.available;
    unavailable += more.unavailable;
  }
};

using CountsByProfile = std::map<std::string, SlotCounts>;

struct PoolUsage {
  PoolPtr pool;
  CountsByProfile profiles;
  unsigned nodes = 0;
  unsigned gpus = 0;
  unsigned gpus_in_use = 0;
  unsigned foreign = 0;  // Slots that another project uses.
  bool simulated = false;
  std::vector<pools::Assignment::Problem> problems;  // Their numbers are places in the same list.
};

// The fleet as some pools divide it.
struct Division {
  std::vector<PoolUsage> pools;
  std::map<std::string, unsigned> outside;  // For each project that has pools, the slots that it uses outside them.
};

// In a pool of a project, a workload that is known not to be the project's.
bool is_foreign(const Slot& slot, const pools::Pool* pool, const Workload& workload, const auth::Projects& projects);

// With no pool defined, there is one for each cluster and model. `seat` tells each slot its pool.
Division divide(const Fleet& fleet, std::vector<PoolPtr> defined, const auth::Projects& projects, bool seat);

}  // namespace gpuvigil::hub
