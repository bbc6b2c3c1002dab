#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/conditions.hpp"
#include "store/nodes.hpp"

namespace gpuvigil::store {

// An agent that restarts lists no workload for a moment.
inline constexpr double same_workload_seconds = 120;

// Makes these the node's GPUs and their holders. A workload ends with its last holding. Holdings that are gone end
// at `held_until`, which is earlier where the node was not heard in between.
void set_occupants(Database& database, const NodeRecord& node, const std::vector<Occupant>& gpus, double now,
                   std::optional<double> held_until = {});

// In seconds of a whole GPU.
struct GpuTime {
  double held = 0;
  double idle = 0;
};

struct WorkloadName {
  std::string cluster;
  std::string name_space;
  std::string name;

  auto operator<=>(const WorkloadName&) const = default;
};

// The id of the latest of that name that had begun by then, or 0.
int64_t workload_at(Database& database, const WorkloadName& name, double time);

// To the latest workload of that name.
void add_gpu_time(Database& database, const WorkloadName& name, GpuTime time);

struct StoredWorkload {
  int64_t id = 0;
  std::string cluster;
  Workload workload;
  bool simulated = false;
  double began = 0;
  std::optional<double> ended;
  GpuTime time;
  std::string cannot_tell;  // Why a straggler of its job could have been missed, a line for each reason.
  std::vector<std::pair<int64_t, std::string>> nodes;  // Ids and names. While it runs, those that it holds now.
  int64_t gpus = 0;
};

struct WorkloadFilter {
  Filter common;  // `current` is running, and `since` takes those that had not ended by then.
  std::string user;
  std::string account;
  std::string name_space;
  std::string group_name;  // Without its kind.
};

// Narrows the workloads `w` to those of these owners, if any are given.
void add_owners(Conditions& where, const std::optional<std::set<std::string>>& owners);

// Newest first.
std::vector<StoredWorkload> list_workloads(Database& database, const WorkloadFilter& filter);

struct Holding {
  std::string node;
  std::string uuid;
  std::optional<double> index;
  std::optional<double> gpu_instance;
  double began = 0;
  std::optional<double> ended;
  std::string model;
};

std::vector<Holding> holdings_of(Database& database, int64_t workload);

// When workloads of these owners held the GPU, or that instance of it. What goes on ends at infinity.
std::vector<std::pair<double, double>> times_held(Database& database, const std::string& uuid,
                                                  const std::set<std::string>& owners, std::optional<int64_t> instance);

}  // namespace gpuvigil::store
