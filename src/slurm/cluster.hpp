#pragma once

#include <map>
#include <string>
#include <string_view>

#include "model/error.hpp"
#include "scheduler/feed.hpp"
#include "scheduler/source.hpp"

// A whole cluster, from three calls whatever its size.
namespace gpuvigil::slurm {

struct ClusterNode {
  std::string host;
  scheduler::NodeView view;
};

using Cluster = std::map<std::string, ClusterNode>;

// In what sinfo and squeue print, `mark` follows each field, and no user can know it.
struct Printed {
  std::string mark;
  std::string sinfo;     // Name, host, partition, state, GRES, GRES in use, features, reason.
  std::string squeue;    // Id, user, account, partition, nodes.
  std::string scontrol;  // Of `scontrol -d show job`.
};

// Only scontrol tells a job's GPUs, and a job's name or comment can forge any line of it. So it is believed only for a
// job that it describes once, on nodes where squeue has that job, and for GPUs that sinfo has in use and no other
// claims.
Result<Cluster> parse_cluster(const Printed& printed);

// It blocks, for up to a minute for each program.
Result<Cluster> read_cluster(const scheduler::Source& source);

}  // namespace gpuvigil::slurm
