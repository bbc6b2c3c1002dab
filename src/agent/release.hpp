#pragma once

#include <map>
#include <memory>
#include <set>

#include "agent/watch.hpp"
#include "host/processes.hpp"

namespace gpuvigil::agent {

// The GPU that an operator means by an index, a UUID or a PCI address. Null if there is none.
const Gpu* find_gpu(const Observation& node, std::string_view name);

// Lets go of the GPUs for a manual reset, and takes them up again when root's `nvidia-smi --gpu-reset` has come and
// gone, or the time is up. It records the reset of each GPU that the command named and whose counters have restarted.
class Release {
 public:
  Release(net::Loop& loop, const os::Clock& clock, Watch& watch, std::filesystem::path host_root, Say say)
      : loop_(loop), clock_(clock), watch_(watch), host_root_(std::move(host_root)), say_(std::move(say)) {}

  // Unless it `looks`, it leaves noticing the reset to whoever runs it.
  void begin(double seconds, bool looks = true);

  // Does nothing unless the GPUs are let go. With `judge`, it goes on to look for the resets.
  void end(bool judge);

  // Call it after each sample.
  void look_for_resets();

 private:
  void look();

  net::Loop& loop_;
  const os::Clock& clock_;
  Watch& watch_;
  std::filesystem::path host_root_;
  Say say_;
  net::Loop::Subscription timer_;
  std::shared_ptr<host::ProcessTable> processes_;
  os::Errand<std::set<std::string>> errand_;
  std::map<std::string, double> named_;  // By the commands, with the uptime when each was last seen. "" is all.
  double looked_ = 0;
  std::vector<std::pair<GpuId, std::optional<double>>> energies_;
  double until_ = 0;
  std::optional<double> last_seen_;
  bool looks_ = true;
  bool to_judge_ = false;
};

}  // namespace gpuvigil::agent
