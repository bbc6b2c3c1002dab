#include "stragglers/stalls.hpp"

#include <algorithm>
#include <cmath>

namespace gpuvigil::stragglers {
namespace {

constexpr float flat_out_percent = 95;
constexpr float stalled_percent = 20;
constexpr float warm_up_seconds = 60;
// A spinning H100 draws 150 W of its 700, and an idle one with a context 120 to 140.
constexpr double spinning_share_of_limit = 0.35;
constexpr double spinning_over_idle = 1.6;

bool is_stalled(const Sample& sample) { return sample.utilization && *sample.utilization <= stalled_percent; }

// It stopped for most of a sample. Where a step takes seconds, that is all that shows of a late rank, since its median
// is that of the time in which it computes.
bool pauses(const Sample& sample) {
  return sample.least_utilization && *sample.least_utilization <= 60 && sample.most_utilization >= flat_out_percent;
}

// As far as its own readings say.
bool may_spin(const Sample& sample) {
  const Maybe limit = sample[Restraint::power_limit_watts];
  return sample.utilization >= flat_out_percent && sample.power &&
         (!limit || below(sample.power, spinning_share_of_limit, limit));
}

// Light work looks the same, so it takes a drop from real work, an idle peer, or counters that show none.
bool only_spins(const Peer& peer, Maybe idle_power) {
  const Sample& sample = peer.sample;
  if (!may_spin(sample) || sample.dram_activity > 0.05F || sample.work() || sample.power_range > 0.25F * *sample.power)
    return false;
  return *sample.power < 0.55F * peer.peak_power || below(sample.power, spinning_over_idle, idle_power) ||
         (sample.dram_activity && *sample.dram_activity < 0.005F);
}

void describe(Suspicion& suspicion, const Sample& sample, Maybe utilization, Maybe power, size_t peers) {
  suspicion.cause = Cause::host;
  suspicion.peers = static_cast<unsigned>(peers);
  // How long its pauses are is not known.
  const bool only_pauses = pauses(sample) && !below(sample.utilization, 0.9, utilization);
  if (only_pauses) suspicion.contrast("lowest_utilization_percent", sample.least_utilization, utilization);
  suspicion.contrast("utilization_percent", sample.utilization, utilization);
  suspicion.contrast("power_watts", sample.power, power);
  if (!only_pauses) suspicion.cost(1 - *sample.utilization / *utilization, sample.seconds);
}

}  // namespace

void find_late_ranks(Peers active, const Round& round) {
  const Maybe utilization = usual(active, &Sample::utilization);
  const Maybe power = usual(active, &Sample::power);
  const Maybe most_power = usual(active, &Sample::most_power);
  const double threshold = round.settings.straggler_deficit_percent / 100;
  const auto is_late = [&](const Peer* peer) {
    const Sample& sample = peer->sample;
    const Maybe drawn = ratio(sample.most_power, most_power);
    // A rank with the same work as the others draws about the same. One with another role does not.
    const bool same_work = drawn ? std::abs(*drawn - 1) < 0.25F : peer->level_seconds > warm_up_seconds;
    return same_work && (pauses(sample) || (below(sample.utilization, 1 - threshold, utilization) &&
                                            (!peer->work_ratio || std::abs(*peer->work_ratio - 1) < 0.1F)));
  };
  // Where peers wait on the host, it is the slow GPUs that read 100%.
  const auto slow = std::ranges::count_if(active, [](const Peer* peer) { return peer->clock.current() != nullptr; });
  const auto late = std::ranges::count_if(active, is_late);
  // Peers that spin never read less.
  const bool spin = utilization >= 97 && usual(active, &Sample::least_utilization) >= 90;
  const bool telling =
      round.one_job && spin && 4 * late <= std::ssize(active) + 1 && active.size() > 2 && 2 * slow < std::ssize(active);
  for (Peer* peer : active) {
    const Sample& sample = peer->sample;
    if (!peer->fresh || !sample.utilization) continue;
    if (!telling || !is_late(peer) || peer->worked_seconds < warm_up_seconds / 2) {
      // A pause in every other period, as for a log line, must never add up.
      peer->late.miss(sample.seconds, {round.settings.straggler_seconds, round.settings.clear_seconds, 1});
      continue;
    }
    const bool clear = below(sample.utilization, 1 - 1.3 * threshold, utilization) || sample.least_utilization <= 5;
    const double weight = clear ? 1 : 0.45;
    describe(peer->late.hit(sample.time, sample.seconds, weight, round.patience()), sample, utilization, power,
             active.size() - 1);
  }
}

void find_stalled_ranks(Peers current, const Round& round) {
  std::vector<Peer*> spinning;
  size_t working = 0;
  size_t stalled = 0;
  bool saving = false;
  for (Peer* peer : current) {
    const bool stalls = is_stalled(peer->sample);
    stalled += stalls ? 1 : 0;
    working += stalls ? 0 : 1;
    saving |= stalls && peer->may_save;
    // A throttled GPU draws little too, and where peers wait on the host it is the one that reads 100%.
    if (may_spin(peer->sample) && !(peer->sample.tensor_activity > 0.1F) && peer->clock.current() == nullptr)
      spinning.push_back(peer);
  }
  const bool waiting = 4 * spinning.size() > 3 * working && (round.one_job || spinning.size() >= stalled);
  const Maybe power = usual(spinning, &Sample::power);
  const Maybe memory = usual(spinning, &Sample::memory_used);
  const Maybe utilization = usual(spinning, &Sample::utilization);
  const health::Settings& settings = round.settings;
  // A checkpoint that takes less time than the work before it is forgiven again and again.
  const Patience patience{settings.straggler_stall_seconds, settings.clear_seconds, 1};
  for (Peer* peer : current) {
    const Sample& sample = peer->sample;
    if (!peer->fresh) continue;
    // A GPU that holds next to no memory is not used, and nobody waits for it.
    if (!waiting || !is_stalled(sample) || !below(power, spinning_over_idle, sample.power) ||
        below(sample.memory_used, 0.05, memory)) {
      peer->stalled.miss(sample.seconds, patience);
      continue;
    }
    const bool excused = saving || peer->worked_seconds < warm_up_seconds;
    const double weight = excused ? 1 : std::max(1.0, patience.seconds / std::max(settings.straggler_seconds, 1e-3));
    describe(peer->stalled.hit(sample.time, sample.seconds, weight, patience), sample, utilization, power,
             spinning.size());
  }
}

void find_hang(Peers current, bool stepping, Case& hang, const Round& round) {
  const auto clock =
      std::ranges::find_if(current, [](const Peer* peer) { return peer->sample.utilization.has_value(); });
  if (current.size() < 2 || clock == current.end() || !(*clock)->fresh) return;
  const Sample& period = (*clock)->sample;
  const Maybe idle_power = quantile_of(current, 0.5, [](const Peer* peer) {
    return stands_still(peer->sample) && peer->worked_seconds > 0 ? peer->sample.power : std::nullopt;
  });
  size_t spinning = 0;
  size_t stopped = 0;
  size_t others = 0;
  for (const Peer* peer : current) {
    const bool still = stands_still(peer->sample);
    const bool spins = !still && only_spins(*peer, idle_power);
    spinning += spins ? 1 : 0;
    stopped += still && peer->worked_seconds >= warm_up_seconds && peer->sample.memory_used > 1024 ? 1 : 0;
    others += still || spins ? 0 : 1;
  }
  const bool hangs = spinning > 0 ? round.one_job || spinning > 1 : round.one_job && stopped == current.size();
  if (stepping || !hangs || others * 50 > current.size()) {
    // Any progress starts the wait anew.
    return hang.miss(period.seconds, {0, std::min(round.settings.clear_seconds, 2 * period.seconds), 1e9});
  }
  Suspicion& suspicion = hang.hit(period.time, period.seconds, 1, {round.settings.straggler_stall_seconds});
  suspicion.cause = Cause::hung;
  suspicion.peers = static_cast<unsigned>(spinning);
  suspicion.contrast("power_watts", usual(current, &Sample::power),
                     quantile_of(current, 0.5, [](const Peer* peer) { return peer->peak_power; }));
  suspicion.cost(1, period.seconds);
}

}  // namespace gpuvigil::stragglers
