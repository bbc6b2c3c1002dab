#include "hub/fleet.hpp"

#include <algorithm>
#include <cmath>

#include "health/fleet_rules.hpp"
#include "uplink/summariser.hpp"
#include "wire/uplink.hpp"

namespace gpuvigil::hub {
namespace {

constexpr double phase_tolerance = telemetry::raw_step / 4.0;

template <typename Map>
NodePtr found_in(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second;
}

}  // namespace

void Fleet::load(std::vector<std::pair<store::NodeRecord, store::Snapshot>> nodes,
                 std::vector<store::StoredFinding> findings, double uptime, double unix_time) {
  const Hooks hooks = std::exchange(hooks_, {[](const auto&) {}, [](const auto&) {}});
  for (auto& [record, snapshot] : nodes) {
    Node& node = *enrol(record, uptime);
    node.caught_up = record.last_seen.value_or(0);
    node.recorded_until = std::min(node.caught_up, unix_time) + phase_tolerance;
    if (const auto observed = wire::unpack_snapshot(snapshot.packed))
      set_snapshot(node, std::move(snapshot), *observed, uptime);
    node.changed.reset();
  }
  for (store::StoredFinding& finding : findings) {
    const NodePtr node = find(finding.node_id);
    if (!node) continue;
    if (!finding.finding.life && finding.finding.rule == health::node_silent_rule.name)
      node->contact = Node::Contact::silent;
    node->open.emplace(finding.id, std::move(finding));
  }
  for (const auto& [key, node] : nodes_) node->judge();
  hooks_ = hooks;
}

NodePtr Fleet::find(const std::string& cluster, const std::string& name) const {
  return found_in(nodes_, {cluster, name});
}

NodePtr Fleet::find(int64_t id) const { return found_in(by_id_, id); }

NodePtr Fleet::find_by_credential(const std::string& hash) const { return found_in(by_credential_, hash); }

NodePtr Fleet::enrol(const store::NodeRecord& record, double uptime) {
  NodePtr& node = by_id_[record.id];
  if (!node) {
    nodes_[{record.cluster, record.name}] = node = std::make_shared<Node>();
    node->heard = uptime;
    node->last_seen = record.last_seen;
  }
  const auto last_seen = node->last_seen;
  static_cast<store::NodeRecord&>(*node) = record;
  node->last_seen = last_seen;
  node->problem.clear();
  if (!record.credential.empty()) by_credential_[record.credential] = node;
  judge(*node, true);
  return node;
}

void Fleet::forget(const NodePtr& node) {
  if (std::exchange(node->forgotten, true)) return;
  hooks_.node_changed(*node);
  for (const GpuEntry& gpu : std::exchange(node->gpus, {})) claims_.remove(*node, gpu.id.uuid);
  by_credential_.erase(node->credential);
  by_id_.erase(node->id);
  nodes_.erase({node->cluster, node->name});
}

void Fleet::set_snapshot(Node& node, store::Snapshot snapshot, const Observation& observed, double uptime) {
  const bool reshaped = snapshot.shape != node.snapshot.shape || snapshot.version != node.snapshot.version;
  if (reshaped) node.changed = snapshot.taken;
  node.snapshot = std::move(snapshot);
  node.snapshot.packed.shrink_to_fit();
  node.driver = observed.driver;
  node.driver_problem = observed.driver_problem.has_value();
  if (!reshaped && node.gpus.size() == observed.gpus.size()) return;

  uplink::Summariser one_sample;
  one_sample.add(observed);
  const std::vector<GpuSummary> first = one_sample.take();
  std::vector<GpuEntry> gpus;
  gpus.reserve(observed.gpus.size());
  for (const Gpu& gpu : observed.gpus) {
    GpuEntry entry{{gpu.id, gpu.model, gpu.serial, gpu.workloads},
                   gpu.outage || gpu.stale,
                   gpu.value(Field::temperature_celsius).has_value(),
                   uptime,
                   first.empty() ? GpuSummary() : first[gpus.size()]};
    if (GpuEntry* known = gpu.id.uuid.empty() ? nullptr : node.find(gpu.id.uuid)) {
      entry.listed_since = known->listed_since;
      // A track is labelled with the index.
      auto track = std::move(known->track);
      if (known->id.index == gpu.id.index) entry.track = std::move(track);
    }
    gpus.push_back(std::move(entry));
  }
  for (GpuEntry& before : std::exchange(node.gpus, std::move(gpus))) {
    before.track.reset();
    if (node.find(before.id.uuid) == nullptr) claims_.remove(node, before.id.uuid);
  }
  for (const GpuEntry& gpu : node.gpus) claims_.add(node, gpu.id.uuid);
}

void Fleet::set_scheduled(Node& node, std::shared_ptr<const scheduler::NodeView> view, double /*uptime*/,
                          double /*unix_time*/) {
  node.scheduled = std::move(view);
  judge(node, true);
}

void Fleet::add_summary(Node& node, double unix_time, const std::vector<GpuSummary>& gpus, bool fresh) {
  constexpr double step = telemetry::raw_step;
  // Rounding against the node's own phase keeps a late report from leaving a gap, and the next from being dropped.
  if (std::abs(std::remainder(unix_time - node.phase, step)) > phase_tolerance) node.phase = std::fmod(unix_time, step);
  const int64_t time = std::llround((unix_time - node.phase) / step) * telemetry::raw_step;
  // A remote engine refuses a whole request if it has one of its periods already.
  const bool recorded = static_cast<double>(time) <= node.recorded_until;
  for (size_t i = 0; i < gpus.size(); ++i) {
    GpuEntry& gpu = node.gpus[i];
    if (fresh && !gpu.unread) gpu.latest = gpus[i];
    if (gpu.track && !recorded && gpus[i] != GpuSummary()) archive_.add(*gpu.track, time, gpus[i]);
  }
}

void Fleet::apply(const std::vector<store::StoredFinding>& changed) {
  for (const store::StoredFinding& finding : changed) {
    if (const NodePtr node = find(finding.node_id)) {
      if (finding.closed) node->open.erase(finding.id);
      if (!finding.closed) node->open.insert_or_assign(finding.id, finding);
    }
    hooks_.finding_changed(finding);
  }
}

void Fleet::judge(Node& node, bool anyway) const {
  if (!node.forgotten && (node.judge() || anyway)) hooks_.node_changed(node);
}

std::map<Node*, std::vector<Finding>> Fleet::settle_claims(double unix_time) {
  Claims::Disputes disputes = claims_.settle();
  for (const auto& [node, uuid] : disputes.moved) {
    node->gpus.erase(node->gpus.begin() + (node->find(uuid) - node->gpus.data()));
    claims_.remove(*node, uuid);
    // Should it come back, it is asked what it has.
    node->snapshot.shape = 0;
    node->changed = node->last_seen.value_or(unix_time);
    judge(*node, true);
  }
  return std::move(disputes.conflicts);
}

}  // namespace gpuvigil::hub
