#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuvigil::slurm {

// The GPUs in a list of generic resources: those that a node has, those in use, or a job's on one node.
struct Gres {
  std::map<std::string, unsigned> counts;  // By MIG profile, and under "" the whole GPUs. None is 0.
  std::vector<unsigned> indexes;
  unsigned shares = 0;       // Shards and MPS. Of those in use, 22.05 counts the GPUs.
  std::vector<bool> shared;  // For each GPU that has shares, whether some are these. Empty where Slurm does not say.
  bool unconsumed = false;   // Slurm keeps no count of their use.

  unsigned devices() const;
};

// "gpu:h100:4(S:0-1),shard:16", "gpu:2(IDX:0,3)", "gpu:h100(CNT:2)" or "shard:2(2/4,0/4)". None if a GPU's is
// malformed.
std::optional<Gres> parse_gres(std::string_view text);

}  // namespace gpuvigil::slurm
