#include "stragglers/stalls.hpp"

#include <algorithm>
#include <cmath>

namespace gpuvigil::stragglers {
namespace {

constexpr float flat_out_percent = 95;
constexpr float stalled_percent = 20;
constexpr float warm_up_seconds = 60;
constexpr float telling_seconds = 30;
constexpr double idling_memory_seconds = 15;
// A spinning H100 draws 150 W of its 700, and an idle one with a context 120 to 140.
constexpr double spinning_share_of_limit = 0.35;
constexpr double spinning_over_idle = 1.6;

bool is_stalled(const Sample& sample) { return sample.utilization && *sample.utilization <= stalled_percent; }

// It stopped for most of a sample. Where a step takes seconds, that is all that shows of a late rank, since its median
// is that of the time in which it computes.
bool pauses(const Sample& sample) {
  return sample.least_utilization && *sample.least_utilization <= 60 && sample.most_utilization >= flat_out_percent;
}

// As far as its own readings say. Under a lowered limit, only the fall from its work shows it.
bool may_spin(const Peer& peer) {
  const Sample& sample = peer.sample;
  const Maybe limit = sample[Restraint::power_limit_watts];
  return sample.utilization >= flat_out_percent && sample.power &&
         (!limit || below(sample.power, spinning_share_of_limit, limit) || *sample.power < 0.5F * peer.peak_power);
}

// Light work looks the same, so it takes a drop from real work, an idle peer, or counters that show none.
bool only_spins(const Peer& peer, Maybe idle_power) {
  const Sample& sample = peer.sample;
  if (!may_spin(peer) || sample.dram_activity > 0.05F || sample.work() || sample.power_range > 0.25F * *sample.power)
    return false;
  return *sample.power < 0.55F * peer.peak_power || below(sample.power, spinning_over_idle, idle_power) ||
         (sample.dram_activity && *sample.dram_activity < 0.005F);
}

void describe(Suspicion& suspicion, const Sample& sample, Maybe utilization, Maybe power, size_t peers) {
  suspicion.cause = Cause::host;
  suspicion.peers = static_cast<unsigned>(peers);
  const Maybe busy = sample.mean_utilization();
  // Without means, how long its pauses are is not known.
  const bool only_pauses = pauses(sample) && !below(busy, 0.9, utilization);
  if (only_pauses) suspicion.contrast("lowest_utilization_percent", sample.least_utilization, utilization);
  suspicion.contrast("utilization_percent", busy, utilization);
  suspicion.contrast("power_watts", sample.mean_power(), power);
  if (!only_pauses || sample[Restraint::mean_utilization_percent])
    suspicion.cost(1 - *busy / *utilization, sample.seconds);
}

// What is usual among ranks of which half may be late.
struct Busy {
  Maybe utilization;
  Maybe power;
  Maybe most_power;
  Maybe work;
  Maybe clock;
  bool steady = false;  // Most read about 100% throughout, as those that spin do.
  double threshold = 0;
};

Busy busy_among(Peers active, const Round& round) {
  const auto middle = [&](Maybe (Sample::*read)() const) {
    return quantile_of(active, 0.5, [&](const Peer* peer) { return (peer->sample.*read)(); });
  };
  return {.utilization = middle(&Sample::mean_utilization),
          .power = middle(&Sample::mean_power),
          .most_power = usual(active, &Sample::most_power),
          .work = middle(&Sample::work),
          .clock = usual(active, &Sample::clock),
          .steady = usual(active, &Sample::utilization) >= 97 && usual(active, &Sample::least_utilization) >= 90,
          .threshold = round.settings.straggler_deficit_percent / 100};
}

void note_idling(Peer& peer, const Busy& busy) {
  const Sample& sample = peer.sample;
  Maybe share = ratio(sample.mean_utilization(), busy.utilization);
  // Where ranks wait on the host, a faster chip is done sooner, and idles that much more.
  if (share && !busy.steady) *share *= std::max(1.0F, ratio(sample.clock, busy.clock).value_or(1));
  const Maybe load = busy.work ? ratio(sample.work(), busy.work) : ratio(sample.mean_power(), busy.power);
  if (!share || !load) return;
  // A period in which a checkpoint begins or ends must not linger.
  follow(peer.idling, std::clamp(1 - *share, -0.4F, 0.4F), sample.seconds, idling_memory_seconds);
  follow(peer.load, *load, sample.seconds, idling_memory_seconds);
  if (std::abs(1 - *share) < busy.threshold / 2 && peer.idling < busy.threshold / 2)
    follow(peer.level_load, *load, sample.seconds, std::min(peer.worked_seconds / 3, warm_up_seconds));
  if (peer.spun_seconds >= telling_seconds) return;
  const bool flat_out = sample.mean_utilization() >= 100 && busy.utilization >= 100;
  peer.spun_seconds = flat_out ? peer.spun_seconds + static_cast<float>(sample.seconds) : 0;
}

// Beside peers that are steady, one period shows it.
bool falls_behind(const Peer& peer, const Busy& busy) {
  const Sample& sample = peer.sample;
  const Maybe drawn = ratio(sample.most_power, busy.most_power);
  // A rank with the same work as the others draws about the same. One with another role does not.
  const bool same_role = drawn ? std::abs(*drawn - 1) < 0.25F : peer.level_seconds > warm_up_seconds;
  return busy.steady && same_role &&
         (pauses(sample) || (below(sample.mean_utilization(), 1 - busy.threshold, busy.utilization) &&
                             (!peer.work_ratio || std::abs(*peer.work_ratio - 1) < 0.1F)));
}

// A rank that idles because it has less to do also computes and draws that much less. A late one does not.
bool idles_at_same_work(const Peer& peer, const Busy& busy) {
  // Where all idle much of the time, as with CPU offload, periods differ too much.
  if (!(busy.utilization >= 60) || !(peer.idling >= busy.threshold)) return false;
  const float load = *peer.load / peer.level_load.value_or(1);
  // With far more it works alone, as rank 0 may when it evaluates.
  return load > 1 - 0.4F * *peer.idling && load < 1.5F;
}

}  // namespace

void find_late_ranks(Peers active, const Round& round) {
  const Busy busy = busy_among(active, round);
  for (Peer* peer : active) {
    if (peer->fresh) note_idling(*peer, busy);
  }
  const auto is_late = [&](const Peer* peer) { return falls_behind(*peer, busy) || idles_at_same_work(*peer, busy); };
  // Where peers wait on the host, it is the slow GPUs that read 100%.
  const auto slow = std::ranges::count_if(active, [](const Peer* peer) { return peer->clock.current() != nullptr; });
  const auto idling = std::ranges::count_if(
      active, [&](const Peer* peer) { return peer->idling >= busy.threshold / 2 || falls_behind(*peer, busy); });
  // GPUs that only share a node show that they are one job by all drawing less once one is late.
  const bool held_up =
      below(busy.power, 0.85, quantile_of(active, 0.5, [](const Peer* peer) { return peer->peak_power; }));
  const bool telling = (round.one_job || held_up) && 2 * slow < std::ssize(active);
  // So half of them may idle for a slow half, unless the job has shown that it spins.
  const bool few = 3 * idling <= std::ssize(active);
  for (Peer* peer : active) {
    const Sample& sample = peer->sample;
    if (!peer->fresh || !sample.utilization) continue;
    const bool stands_out = (few && round.one_job) || (busy.steady && peer->spun_seconds >= telling_seconds);
    if (!telling || !stands_out || !is_late(peer) || peer->worked_seconds < telling_seconds) {
      // A pause in every other period, as for a log line, must never add up.
      peer->late.miss(sample.seconds, {round.settings.straggler_seconds, round.settings.clear_seconds, 1});
      continue;
    }
    const bool clear = below(sample.mean_utilization(), 1 - 1.3 * busy.threshold, busy.utilization) ||
                       (busy.steady && sample.least_utilization <= 5);
    describe(peer->late.hit(sample.time, sample.seconds, clear ? 1 : 0.45, round.patience()), sample, busy.utilization,
             busy.power, active.size() - 1);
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
    if (may_spin(*peer) && !(peer->sample.tensor_activity > 0.1F) && peer->clock.current() == nullptr)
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

void find_hang(Peers current, bool stepping, Hang& hang, const Round& round) {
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
    // One rank that works now and then is what the rest spin for.
    stepping |= peer->sample.mean_utilization() > 3 && peer->sample.mean_utilization() < 90;
  }
  const bool hangs = spinning > 0 ? round.one_job || spinning > 1 : round.one_job && stopped == current.size();
  if (stepping || !hangs || others * 50 > current.size()) {
    if (const Suspicion* pause = hang.standstill.current(); pause != nullptr && others > 0)
      hang.longest_pause = std::max(hang.longest_pause, pause->seconds);
    // Any progress starts the wait anew.
    return hang.standstill.miss(period.seconds, {0, std::min(round.settings.clear_seconds, 2 * period.seconds), 1e9});
  }
  Suspicion& suspicion = hang.standstill.hit(period.time, period.seconds, 1, {round.settings.straggler_stall_seconds});
  suspicion.cause = Cause::hung;
  suspicion.peers = static_cast<unsigned>(spinning);
  suspicion.contrast("power_watts", usual(current, &Sample::power),
                     quantile_of(current, 0.5, [](const Peer* peer) { return peer->peak_power; }));
  suspicion.cost(1, period.seconds);
}

}  // namespace gpuvigil::stragglers
