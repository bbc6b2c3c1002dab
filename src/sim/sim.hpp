#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "health/settings.hpp"
#include "sim/faults.hpp"
#include "sim/plan.hpp"
#include "uplink/link.hpp"

namespace gpuvigil::sim {

// Nodes that join with one token.
struct SimCluster {
  uplink::HubAddress hub;
  std::vector<NodePlan> nodes;
};

struct SimOptions {
  std::vector<SimCluster> clusters;  // Their nodes, one after the other, are in the order of their names.
  std::filesystem::path data_dir;    // For its secret and its socket.
  bool keeps_secret = true;
  std::string version;
  health::Settings rules;
  uint64_t seed = 1;
  double history_seconds = 0;     // It has run this long already, so a script's times may be negative.
  std::vector<Injection> script;  // In order.
  std::function<void(const std::string&)> say;
  std::function<void()> ready;  // Every node has reported all that it had.
};

// Until SIGTERM or SIGINT. It fails if the hub will not have its nodes.
Result<void> run(const SimOptions& options);

// Hands a fault, as parse_injection() takes it, to the simulators that run with that folder. Gives what they say.
Result<std::string> inject(const std::filesystem::path& data_dir, const std::string& fault);

}  // namespace gpuvigil::sim
