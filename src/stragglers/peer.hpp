#pragma once

#include <span>
#include <vector>

#include "health/settings.hpp"
#include "stragglers/job_watch.hpp"
#include "stragglers/suspicion.hpp"

// What the rules about a job keep of each of its GPUs, and what is usual among them.
namespace gpuvigil::stragglers {

// One GPU over one period. Each is the median, unless its name says otherwise.
struct Sample {
  double time = 0;
  double seconds = 0;
  Maybe clock;
  Maybe lowest_clock;
  Maybe memory_clock;
  Maybe utilization;
  Maybe least_utilization;
  Maybe most_utilization;
  Maybe power;
  Maybe most_power;
  Maybe power_range;
  Maybe temperature;
  Maybe memory_used;
  Maybe tensor_activity;
  Maybe dram_activity;
  bool idle_flag = false;
  Restraints restraints;

  Maybe operator[](Restraint which) const {
    return restraints[which] ? Maybe(static_cast<float>(*restraints[which])) : std::nullopt;
  }
  bool held_by(Restraint throttle) const { return restraints[throttle] > 0; }
  bool has_reasons() const { return restraints[Restraint::power_cap_percent].has_value(); }
  bool at_cap() const;

  // Its power stayed so far below its limit that the cap cannot be what holds it, whatever the flag says.
  bool clear_of_cap() const;

  // An older agent sends no means, and the medians stand in.
  Maybe mean_utilization() const { return mean_or(Restraint::mean_utilization_percent, utilization); }
  Maybe mean_power() const { return mean_or(Restraint::mean_power_watts, power); }
  Maybe mean_or(Restraint mean, Maybe median) const { return restraints[mean] ? (*this)[mean] : median; }

  // Tensor cycles a second. Ranks with equal shares of a job have the same, whichever of them is slow.
  Maybe work() const;
};

Sample sample_of(double time, double seconds, const GpuSummary& summary, const Restraints& restraints);

struct Peer {
  Sample sample;
  unsigned model = 0;
  unsigned node = 0;
  std::optional<unsigned> stage;
  bool present = true;
  bool fresh = false;         // Its sample has not been judged.
  bool may_save = false;      // It is rank 0 or its node's first, which write checkpoints while the others wait.
  bool wired_nvlink = false;  // It has links whether or not there is a bridge.
  bool undecided = false;     // It is slower than its only peer, and nothing says which of them is odd.
  unsigned comparisons = 0;
  float compared_seconds = 0;
  float level_seconds = 0;         // In which it kept up with its peers.
  float level_capped_seconds = 0;  // And was at its power cap.
  float capped_seconds = 0;        // In which it was at its cap, and no slower than it is wont to be there.
  Maybe capped_deficit;            // Its means in those.
  Maybe capped_clock;
  float spun_seconds = 0;  // On end, in which it and its peers never read less than 100%.
  float worked_seconds = 0;
  float peak_power = 0;
  Maybe work_ratio;  // Recently, to its peers'.
  Maybe power_ratio;
  Maybe idling;          // Recently: the share by which its utilization is below its peers'.
  Maybe load;            // Recently: its tensor cycles, or else its power, to its peers'.
  Maybe level_load;      // The same, while it idled no more than they.
  Maybe pulsed_deficit;  // Recently, by a hardware slowdown that comes and goes.
  float pcie_drops = 0;  // Recent ones, fading.
  float nvlink_drops = 0;
  bool pcie_dropped = false;  // In the last period.
  bool nvlink_dropped = false;
  float pcie_replays = 0;  // In about the last minute.
  float nvlink_errors = 0;
  float nvlink_recoveries = 0;
  Record past;
  Record record;
  Case clock;
  Case link;
  Case late;
  Case stalled;
};

// What a round is judged by.
struct Round {
  const health::Settings& settings;
  bool one_job = false;  // Otherwise the GPUs only share a node.
  Maybe work;            // The job's rate of it, in any unit.
  Maybe work_before;     // In the last minutes.

  Patience patience() const { return {settings.straggler_seconds, settings.clear_seconds}; }

  // For a fault that costs what the job has slowed by since it began.
  void cost_by_work(Suspicion& suspicion, double seconds) const;
};

// The value that `fraction` of them are below. It reorders them.
Maybe quantile(std::vector<float>& values, double fraction);

// How far from the middle the worst of so many sound chips may lie, by the spread of those `lags` that are within the
// `threshold`. It is zero where they are too few to show a spread. `noise` is that of each lag.
float reach_of_silicon(std::vector<float> lags, double threshold, float noise = 0);

// Of those that have one. A large group's is taken from an even spread of a few hundred.
template <typename Item, typename Read>
Maybe quantile_of(std::span<Item> items, double fraction, Read read) {
  thread_local std::vector<float> values;
  values.clear();
  // An odd stride reaches every place in nodes of 4 or 8.
  const size_t stride = (items.size() / 400) | 1U;
  for (size_t i = 0; i < items.size(); i += stride) {
    if (const Maybe value = read(items[i])) values.push_back(*value);
  }
  return quantile(values, fraction);
}

using Peers = std::span<Peer* const>;

inline Maybe usual(Peers peers, Maybe Sample::* reading, double fraction = 0.5) {
  return quantile_of(peers, fraction, [&](const Peer* peer) { return peer->sample.*reading; });
}

// What the better-off have, so that it holds while most are worse off.
inline Maybe usual(Peers peers, Restraint which) {
  return quantile_of(peers, 0.75, [&](const Peer* peer) { return peer->sample[which]; });
}

// True if both are known, and `value` is less than that share of `other`.
inline bool below(Maybe value, double share, Maybe other) { return value && other && *value < share * *other; }

inline Maybe ratio(Maybe value, Maybe other) { return value && other > 0 ? Maybe(*value / *other) : std::nullopt; }

}  // namespace gpuvigil::stragglers
