#pragma once

#include <string>
#include <vector>

#include "agent/options.hpp"
#include "config/config.hpp"
#include "prometheus/counters.hpp"

namespace gpuvigil::agent {

// The configuration and the counters file, as they were when both were last right.
class SettingsFiles {
 public:
  SettingsFiles(const AgentOptions& options, Say say) : options_(options), say_(std::move(say)) {}

  // After a failure both old ones stay in force.
  Result<void> load();

  // Either file has changed since load(), and then kept still between two calls.
  bool changed();

  const config::Config& config() const { return config_; }
  const std::vector<prometheus::Counter>& counters() const { return counters_; }

 private:
  std::string stamps() const;

  const AgentOptions& options_;
  Say say_;
  config::Config config_;
  std::vector<prometheus::Counter> counters_;
  std::string loaded_;
  std::string seen_;
};

}  // namespace gpuvigil::agent
