#pragma once

#include <vector>

#include "engine/verdict.hpp"
#include "health/settings.hpp"
#include "model/history.hpp"

namespace gpuvigil::engine {

// What one step did to the findings.
struct Changes {
  std::vector<Finding> opened;
  std::vector<Finding> worsened;
  std::vector<Finding> closed;

  bool empty() const { return opened.empty() && worsened.empty() && closed.empty(); }
};

// Runs the rules on a watched node's next observation, and opens, revises and closes its findings. The same history,
// observation and settings give the same result, which is what lets a recording be replayed.
Changes step(History& history, const Observation& node, const health::Settings& settings);

// The node with the history's open findings, and its closed ones as history.
NodeReport report_of(const History& history, Observation node, const health::Settings& settings);

// Adds to a fresh report what an agent knows of the same node. If that agent is not `running`, or its history is of
// another boot, only what needs no watching stays active.
void add_history(NodeReport& report, const History& history, bool running);

}  // namespace gpuvigil::engine
