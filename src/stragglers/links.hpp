#pragma once

#include <string>
#include <vector>

#include "stragglers/peer.hpp"

// Finds the PCIe link, NVLink or network port that is worse than its peers', or comes and goes.
namespace gpuvigil::stragglers {

// `active` are the GPUs of one model that have work.
void compare_links(Peers active, const Round& round);

struct PortWatch {
  std::string name;
  Maybe rate;
  float best_rate = 0;   // In this job.
  float downs = 0;       // Recent ones, fading.
  float errors = 0;      // In about the last minute.
  bool dropped = false;  // In the last period.
  Case fault;
};

struct JobNode {
  std::string name;
  std::vector<size_t> members;
  std::vector<PortWatch> ports;
  size_t layout = 0;  // Nodes with the same names of ports are taken to be wired alike.
  double time = 0;
  double seconds = 0;
  bool fresh = false;
  bool active = false;  // One of its GPUs has work.
};

void note_ports(JobNode& node, double time, double seconds, std::span<const PortSummary> ports);

// A job on one node does not use them.
void compare_ports(std::span<JobNode> nodes, const Round& round);

}  // namespace gpuvigil::stragglers
