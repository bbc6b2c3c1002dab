#pragma once

#include <string>
#include <vector>

#include "engine/verdict.hpp"
#include "ingest/ingest.hpp"
#include "support/files.hpp"

namespace gpuvigil::test {

// What `gpuvigil check` concludes from saved input, without the process around it.
struct Checked : engine::Report {
  // These throw unless there is exactly one node.
  const engine::NodeReport& only() const;
  const Gpu& gpu(size_t position = 0) const { return only().node.gpus.at(position); }
  const Finding& finding(size_t position = 0) const { return only().findings.at(position); }

  // A line for each finding: "GPU 5 xid/79 critical reboot-node", with " history" after one that is not active.
  std::string findings() const;

  // A line for each node: "name: 2 GPUs, critical".
  std::string node_list() const;

  // A line for each problem: "12: message".
  std::string problem_list() const;

  // Every label, reading, process and finding, and no evidence.
  std::string everything() const;

  Status status() const { return engine::status_of(*this); }
};

Checked check_paths(const std::vector<std::string>& paths, std::string_view toml = "",
                    const ingest::Limits& limits = {});
Checked check(std::string_view text, std::string_view toml = "");

// A dmesg line at that uptime, about the GPU on that bus.
std::string xid_line(double uptime, std::string_view bus, std::string_view rest);

}  // namespace gpuvigil::test
