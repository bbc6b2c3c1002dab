#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "health/settings.hpp"
#include "sim/faults.hpp"
#include "uplink/link.hpp"

namespace gpuvigil::sim {

struct SimOptions {
  uplink::HubAddress hub;
  std::filesystem::path data_dir;  // For its secret and its socket.
  bool keeps_secret = true;
  std::string version;
  health::Settings rules;
  unsigned nodes = 16;
  uint64_t seed = 1;
  std::string prefix = "sim-";
  bool mixed = false;             // Each four nodes have another model.
  double history_seconds = 0;     // It has run this long already, so a script's times may be negative.
  std::vector<Injection> script;  // In order.
  std::function<void(const std::string&)> say;
  std::function<void()> ready;  // Every node has reported.
};

// Until SIGTERM or SIGINT. It fails if the hub will not have its nodes.
Result<void> run(const SimOptions& options);

// Hands a fault, as parse_injection() takes it, to the simulators that run with that folder. Gives what they say.
Result<std::string> inject(const std::filesystem::path& data_dir, const std::string& fault);

}  // namespace gpuvigil::sim
