#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/options.hpp"
#include "engine/monitor.hpp"
#include "model/collector.hpp"

namespace gpuvigil::agent {

// Writes the agent's log: a line for each change of a finding or a collector, and never more than a few a second.
class Narrator {
 public:
  explicit Narrator(Say say) : say_(std::move(say)) {}

  void tell(const engine::Changes& changes);
  void tell(const std::vector<CollectorHealth>& collectors);

 private:
  void line(const std::string& text, bool urgent = false);

  Say say_;
  std::map<std::string_view, std::string> problems_;
  double allowance_ = 0;
  double refilled_ = 0;
  uint64_t dropped_ = 0;
};

}  // namespace gpuvigil::agent
