#include "slurm/feed.hpp"

#include <cmath>

#include "os/errand.hpp"
#include "slurm/cluster.hpp"

namespace gpuvigil::slurm {
namespace {

class ClusterFeed final : public scheduler::Feed {
 public:
  ClusterFeed(const os::Clock& clock, scheduler::Source source) : clock_(clock), source_(std::move(source)) {}

  void tend() override {
    if (auto cluster = errand_.take()) {
      problem_ = *cluster ? "" : cluster->error().message;
      if (*cluster) take(std::move(**cluster));
    }
    // Turns come each second, some a little early.
    const double now = clock_.uptime();
    if (now - asked_ > source_.period_seconds - 0.5 &&
        errand_.start([source = source_] { return read_cluster(source); }))
      asked_ = now;
  }

 private:
  void take(Cluster cluster) {
    std::vector<std::string> gone;
    for (const auto& [name, listing] : nodes()) {
      if (!cluster.contains(name)) gone.push_back(name);
    }
    for (const std::string& name : gone) unlist(name);
    for (auto& [name, node] : cluster) {
      node.view.nvml_order = source_.nvml_order;
      list(name, std::move(node.host), std::move(node.view));
    }
    as_of_ = asked_;
  }

  const os::Clock& clock_;
  scheduler::Source source_;
  os::Errand<Result<Cluster>> errand_;
  double asked_ = -HUGE_VAL;
};

}  // namespace

std::unique_ptr<scheduler::Feed> make_feed(const os::Clock& clock, scheduler::Source source) {
  return std::make_unique<ClusterFeed>(clock, std::move(source));
}

}  // namespace gpuvigil::slurm
