#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu.hpp"
#include "store/schema.hpp"

namespace gpuvigil::store {

struct NodeRecord {
  int64_t id = 0;
  std::string cluster;
  std::string name;
  std::string credential;  // Its hash. Empty for a scraped node.
  std::string target;      // The exporter's URL. Empty for a node with an agent.
  bool simulated = false;
  double joined = 0;
  std::optional<double> last_seen;
};

struct Snapshot {
  uint64_t shape = 0;
  std::string version;
  double taken = 0;
  std::string packed;  // Empty until the node has reported.
};

// Gives the node as it now is, with the findings and past of an earlier one of its name. None if that one has another
// credential. An agent takes a scraped node's place, and never the reverse.
std::optional<NodeRecord> enrol(Database& database, NodeRecord node);

// Its name is free again. Its past stays.
void forget(Database& database, int64_t node_id, double now);

void set_last_seen(Database& database, int64_t node_id, double time);

// What the rules remember of a scraped node. It goes when the node is forgotten. Loading gives it by target.
void save_memory(Database& database, int64_t node_id, std::string_view memory);
std::map<std::string, std::string> load_memories(Database& database);

// False if the node is forgotten.
bool save_snapshot(Database& database, int64_t node_id, const Snapshot& snapshot);

std::vector<std::pair<NodeRecord, Snapshot>> load_nodes(Database& database);

// A GPU in a node, and who holds it.
struct Occupant {
  GpuId id;
  std::string model;
  std::string serial;
  std::vector<Workload> workloads;
};

// Makes these the node's GPUs, and gives the row of each. Those without a UUID have none, and get a negative number.
std::vector<int64_t> place_gpus(Database& database, int64_t node_id, const std::vector<Occupant>& gpus, double now);

struct Placement {
  std::string cluster;
  std::string node;
  std::string pci;
  bool simulated = false;
  double began = 0;
  std::optional<double> ended;
};

struct GpuRecord {
  std::string model;
  std::string serial;
  std::vector<Placement> placements;  // Newest first.
};

std::optional<GpuRecord> find_gpu(Database& database, const std::string& uuid);

}  // namespace gpuvigil::store
