#pragma once

#include <array>

#include "store/workloads.hpp"

namespace gpuvigil::store {

// Seconds, unless it says otherwise. They are the columns of the table, in its order.
enum class Measure : uint8_t {
  watched,
  idle,
  worked,       // In summaries with any load at all.
  profiled,     // Not idle, and with its SM activity read.
  utilization,  // Those, each times that share.
  activity,
  // Held down while it worked, in the order of Restraint.
  power_cap,
  set_clocks,
  sw_thermal,
  hw_thermal,
  power_brake,
  hw_slowdown,
  // A stragglers::Record.
  compared,
  lag,
  free,
  free_megacycles,
  count,
};

// They add up. What was never read is absent.
struct Measures {
  std::array<std::optional<double>, static_cast<size_t>(Measure::count)> values;

  const std::optional<double>& operator[](Measure which) const { return values.at(static_cast<size_t>(which)); }
  void add(Measure which, double amount) {
    values.at(static_cast<size_t>(which)) = (*this)[which].value_or(0) + amount;
  }
  void add(const Measures& more);
  std::optional<double> percent(Measure part, Measure whole = Measure::watched) const;
};

// One workload's time on one GPU or MIG instance, as one run of the hub saw it.
struct Stint {
  std::string workload;  // Its name.
  int64_t node_id = 0;
  std::string node;
  GpuId gpu;  // Its PCI address is not stored.
  std::optional<unsigned> gpu_instance;
  double began = 0;
  std::optional<unsigned> rank;
  std::optional<std::string> far_cpus;  // Empty if its process may run near the GPU, and none if that is not known.
  bool shared = false;                  // With other workloads.
  bool judged = false;                  // Its clock was compared with its peers' for long enough.
  Measures measures;
};

// Replaces what was saved of it. It belongs to the latest workload of its name that had begun by `until`, which also
// gets `cannot_tell`.
void save_stint(Database& database, const WorkloadName& owner, const Stint& stint, double until,
                const std::string& cannot_tell);

std::vector<Stint> stints_of(Database& database, const StoredWorkload& workload);

// The sums of a GPU's Records since then, in workloads of these owners. With `ended`, only in those that have.
Measures past_of(Database& database, const std::string& uuid, double since,
                 const std::optional<std::set<std::string>>& owners, bool ended);

}  // namespace gpuvigil::store
