#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>

#include "health/settings.hpp"
#include "hub/claims.hpp"
#include "hub/node.hpp"
#include "store/workloads.hpp"

namespace gpuvigil::hub {

// Every node as it is now, in memory. Its findings mirror the database's open ones.
class Fleet {
 public:
  struct Hooks {
    std::function<void(const store::StoredFinding&)> finding_changed;
    std::function<void(const Node&)> node_changed;
  };

  // Follows what runs on the nodes.
  class Follower {
   public:
    virtual ~Follower() = default;

    // Its GPUs or their holders may have changed. `observed` is its snapshot, or empty where that has not.
    virtual void follow(const Node& node, const Observation& observed) = 0;

    // A fresh summary of the `seconds` that end at `unix_time`.
    virtual void take(const Node& node, double unix_time, double seconds, const NodeSummary& summary) = 0;
  };

  // By cluster and name, with gpu-2 before gpu-10.
  using Key = std::pair<std::string, std::string>;
  struct Order {
    bool operator()(const Key& a, const Key& b) const {
      const int by_cluster = strverscmp(a.first.c_str(), b.first.c_str());
      return (by_cluster != 0 ? by_cluster : strverscmp(a.second.c_str(), b.second.c_str())) < 0;
    }
  };
  using Nodes = std::map<Key, NodePtr, Order>;

  Fleet(telemetry::Archive& archive, const health::Settings& rules, Hooks hooks)
      : archive_(archive), rules_(rules), claims_(archive), hooks_(std::move(hooks)) {}

  // Nodes can outlive it in handlers, and their tracks must not outlive the archive.
  ~Fleet() {
    for (const auto& [key, node] : nodes_) node->gpus.clear();
  }

  // Before any node is added.
  void set_follower(Follower& follower) { follower_ = &follower; }

  // As the database has them. No hook runs.
  void load(std::vector<std::pair<store::NodeRecord, store::Snapshot>> nodes,
            std::vector<store::StoredFinding> findings, double uptime, double unix_time);

  const Nodes& nodes() const { return nodes_; }

  // Null if there is none.
  NodePtr find(const std::string& cluster, const std::string& name) const;
  NodePtr find(int64_t id) const;
  NodePtr find_by_credential(const std::string& hash) const;
  Node* holder(const std::string& uuid) const { return claims_.holder(uuid); }

  // Adds the node, or gives the one that it has the record's new credential or target.
  NodePtr enrol(const store::NodeRecord& record, double uptime);
  void forget(const NodePtr& node);

  // `observed` is the snapshot, unpacked.
  void set_snapshot(Node& node, store::Snapshot snapshot, Observation observed, double uptime);

  // Null when its scheduler no longer lists it. Its GPUs' workloads follow.
  void set_scheduled(Node& node, std::shared_ptr<const scheduler::NodeView> view, double unix_time);

  // It has one for each of the node's GPUs. Only a `fresh` one gives their present readings.
  void add_summary(Node& node, double unix_time, const NodeSummary& summary, bool fresh);

  // What the workloads have held, by the fresh summaries since the last call.
  std::map<store::WorkloadName, store::GpuTime> take_gpu_time() { return std::exchange(gpu_time_, {}); }

  // Takes over findings that the database has just changed.
  void apply(const std::vector<store::StoredFinding>& changed);

  // Judges the node again, and tells of it if that changed anything, or if `anyway`.
  void judge(Node& node, bool anyway = false) const;

  // Takes GPUs that have moved off their silent nodes, and gives the findings about UUIDs that live ones dispute.
  std::map<Node*, std::vector<Finding>> settle_claims(double unix_time);

 private:
  void reshape(Node& node, Observation& observed, double uptime);
  void count_gpu_time(const Node& node, double seconds);

  telemetry::Archive& archive_;
  const health::Settings& rules_;
  std::map<store::WorkloadName, store::GpuTime> gpu_time_;
  Claims claims_;
  Hooks hooks_;
  Follower* follower_ = nullptr;
  Nodes nodes_;
  std::unordered_map<int64_t, NodePtr> by_id_;
  std::unordered_map<std::string, NodePtr> by_credential_;
};

}  // namespace gpuvigil::hub
