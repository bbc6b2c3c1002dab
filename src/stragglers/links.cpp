#include "stragglers/links.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "model/digest.hpp"

namespace gpuvigil::stragglers {
namespace {

using enum Restraint;

// One drop is a link that has degraded, or was lucky. A second within a few minutes makes it flap.
constexpr double drop_memory_seconds = 300;
constexpr float flapping = 1.5;

void fade(float& sum, double added, double seconds, double memory) {
  sum = static_cast<float>(sum * memory / (memory + seconds) + added);
}

// One drop can show in two periods, as a link that goes down and then recovers.
void count_drop(float& drops, bool& dropped_before, bool dropped, double seconds) {
  const bool again = std::exchange(dropped_before, dropped);
  fade(drops, !dropped ? 0 : again ? 0.3 : 1, seconds, drop_memory_seconds);
}

// A steady rate gives the count of one minute.
void count_minute(float& sum, double added, double seconds) { fade(sum, added * 60 / (60 + seconds), seconds, 60); }

void note_counts(Peer& peer) {
  const Sample& sample = peer.sample;
  // Between bursts of work a link slows down by design, and the clock falls with it.
  const bool awake = sample.utilization >= 90 || (!sample.idle_flag && ratio(sample.lowest_clock, sample.clock) > 0.7F);
  const bool dropped = sample.held_by(pcie_drops) && awake;
  count_drop(peer.pcie_drops, peer.pcie_dropped, dropped, sample.seconds);
  count_drop(peer.nvlink_drops, peer.nvlink_dropped, sample.held_by(nvlink_drops), sample.seconds);
  count_minute(peer.pcie_replays, sample[pcie_replays].value_or(0), sample.seconds);
  count_minute(peer.nvlink_errors, sample[nvlink_errors].value_or(0), sample.seconds);
  count_minute(peer.nvlink_recoveries, sample[nvlink_recoveries].value_or(0), sample.seconds);
}

struct Sign {
  Cause cause{};
  Pair pair;
};

struct Count {
  Cause cause{};
  std::string_view what;
  float Peer::* value;
  double limit = 0;
  float usual = 0;
};

// What all of them have is the machine's or the job's way, and makes none of them a straggler.
bool stands_out(float value, double limit, float usual) { return value >= limit && value > 4 * usual; }

struct UsualLinks {
  Maybe width;
  Maybe generation;
  Maybe nvlinks;
  std::array<Count, 5> counts;
};

std::optional<Sign> sign_of(const Peer& peer, const UsualLinks& usual) {
  const Sample& sample = peer.sample;
  for (const Count& count : usual.counts) {
    if (stands_out(peer.*count.value, count.limit, count.usual))
      return Sign{count.cause, {count.what, peer.*count.value, count.usual}};
  }
  // A link at the best that its slot allows is no fault.
  const auto degraded = [&](Restraint now, Restraint best, Maybe theirs) {
    return sample[now] > 0 && below(sample[now], 1, theirs) && (!sample[best] || sample[now] < sample[best]);
  };
  if (degraded(pcie_width, pcie_width_best, usual.width))
    return Sign{Cause::pcie_link, {"pcie_width", *sample[pcie_width], *usual.width}};
  if (sample.utilization >= 90 && degraded(pcie_generation, pcie_generation_best, usual.generation))
    return Sign{Cause::pcie_link, {"pcie_generation", *sample[pcie_generation], *usual.generation}};
  // A card with none may only lack a bridge.
  if (below(sample[nvlinks_active], 1, usual.nvlinks) && (peer.wired_nvlink || sample[nvlinks_active] > 0))
    return Sign{Cause::nvlink, {"nvlinks_active", *sample[nvlinks_active], *usual.nvlinks}};
  return std::nullopt;
}

void judge_link(Case& fault, const std::optional<Sign>& sign, double time, double seconds, size_t peers,
                const Round& round) {
  if (!sign) return fault.miss(seconds, round.patience());
  Suspicion& suspicion = fault.hit(time, seconds, 1, round.patience());
  // It has lasted since the drop before.
  suspicion.open |= sign->pair.what.ends_with("drops");
  suspicion.cause = sign->cause;
  suspicion.peers = static_cast<unsigned>(peers);
  suspicion.contrast(sign->pair.what, sign->pair.value, sign->pair.peers);
  round.cost_by_work(suspicion, seconds);
}

struct UsualPort {
  Maybe rate;
  float downs = 0;
  float errors = 0;
};

std::optional<Sign> sign_of(const PortWatch& port, const UsualPort& usual, Maybe fastest, const Round& round) {
  if (stands_out(port.downs, flapping, usual.downs))
    return Sign{Cause::infiniband, {"port_drops", port.downs, usual.downs}};
  if (stands_out(port.errors, round.settings.port_errors_per_minute, usual.errors))
    return Sign{Cause::infiniband, {"port_errors_per_minute", port.errors, usual.errors}};
  // A slower port is for storage or management, and need not be cabled on every node.
  const bool matters = usual.rate == fastest || port.rate < port.best_rate;
  if (matters && below(port.rate, 0.9, usual.rate))
    return Sign{Cause::infiniband, {"port_gigabits_per_second", *port.rate, *usual.rate}};
  return std::nullopt;
}

void compare_alike(std::span<JobNode* const> nodes, size_t peers, const Round& round) {
  std::vector<UsualPort> usual(nodes.front()->ports.size());
  Maybe fastest;
  for (size_t i = 0; i < usual.size(); ++i) {
    usual[i].rate = quantile_of(nodes, 0.5, [&](const JobNode* node) { return node->ports[i].rate; });
    fastest = std::max(fastest, usual[i].rate);
    if (nodes.size() < 2) continue;
    usual[i].downs = *quantile_of(nodes, 0.25, [&](const JobNode* node) { return node->ports[i].downs; });
    usual[i].errors = *quantile_of(nodes, 0.25, [&](const JobNode* node) { return node->ports[i].errors; });
  }
  for (JobNode* node : nodes) {
    for (size_t i = 0; i < usual.size() && node->fresh; ++i) {
      PortWatch& port = node->ports[i];
      judge_link(port.fault, sign_of(port, usual[i], fastest, round), node->time, node->seconds, peers, round);
    }
  }
}

}  // namespace

void compare_links(Peers active, const Round& round) {
  if (active.size() < 2) return;
  const health::Settings& settings = round.settings;
  UsualLinks links{
      usual(active, pcie_width),
      usual(active, pcie_generation),
      quantile_of(active, 0.5, [](const Peer* peer) { return peer->sample[nvlinks_active]; }),
      {Count{Cause::pcie_link, "pcie_drops", &Peer::pcie_drops, flapping},
       Count{Cause::nvlink, "nvlink_drops", &Peer::nvlink_drops, flapping},
       Count{Cause::pcie_link, "pcie_replays_per_minute", &Peer::pcie_replays, settings.pcie_replays_per_minute},
       Count{Cause::nvlink, "nvlink_errors_per_minute", &Peer::nvlink_errors, settings.nvlink_errors_per_minute},
       Count{Cause::nvlink, "nvlink_recoveries_per_minute", &Peer::nvlink_recoveries,
             settings.nvlink_recoveries_per_minute}}};
  for (Count& count : links.counts)
    count.usual = *quantile_of(active, 0.25, [&](const Peer* peer) { return peer->*count.value; });
  for (Peer* peer : active) {
    if (!peer->fresh) continue;
    note_counts(*peer);
    judge_link(peer->link, sign_of(*peer, links), peer->sample.time, peer->sample.seconds, active.size() - 1, round);
  }
}

void note_ports(JobNode& node, double time, double seconds, std::span<const PortSummary> ports) {
  if (!std::ranges::equal(node.ports, ports, {}, &PortWatch::name, &PortSummary::name)) {
    node.ports.clear();
    node.layout = ports.size();
    for (const PortSummary& port : ports) mix(node.layout, node.ports.emplace_back(port.name).name);
  }
  for (size_t i = 0; i < ports.size(); ++i) {
    PortWatch& port = node.ports[i];
    port.rate = ports[i].gigabits_per_second;
    port.best_rate = std::max(port.best_rate, port.rate.value_or(0));
    count_drop(port.downs, port.dropped, ports[i].downs > 0, seconds);
    count_minute(port.errors, ports[i].errors, seconds);
  }
  node.time = time;
  node.seconds = seconds;
  node.fresh = true;
}

void compare_ports(std::span<JobNode> nodes, const Round& round) {
  std::map<size_t, std::vector<JobNode*>> alike;
  size_t active = 0;
  for (JobNode& node : nodes) {
    active += node.active ? 1 : 0;
    if (node.active && !node.ports.empty()) alike[node.layout].push_back(&node);
  }
  if (active < 2) return;
  for (const auto& [layout, group] : alike) compare_alike(group, active - 1, round);
}

}  // namespace gpuvigil::stragglers
