#include "stragglers/clocks.hpp"

#include <algorithm>
#include <utility>

namespace gpuvigil::stragglers {
namespace {

using enum Restraint;

// A deficit of this many thresholds is clear, and a smaller one must last longer.
constexpr double clear_deficit = 1.3;
constexpr double mild_weight = 0.45;
// An open finding stands down to this share of the threshold.
constexpr double holding_deficit = 0.7;
constexpr float own_history_seconds = 60;
constexpr double past_seconds = 600;
constexpr double pulse_memory_seconds = 30;
constexpr double work_memory_seconds = 40;
constexpr float more_work = 1.08F;

struct Usual {
  Maybe limit;
  Maybe applications_clock;
  Maybe high_power;
  Maybe clock;  // Of those that nothing but the common cap holds down.
  Maybe capped_clock;
  Maybe mean_clock;
  Maybe lowest_clock;
  Maybe memory_clock;
  Maybe power;
  Maybe middle_power;  // Of all, and of two the lower.
  Maybe mean_power;    // The same.
  Maybe memory_used;
  Maybe temperature;
  Maybe utilization;
  Maybe work;
  std::array<Maybe, 6> throttled;
  unsigned peers = 0;
};

struct Lag {
  Peer* peer = nullptr;
  float deficit = 0;
  Maybe peers_clock;
  Cause cause{};
  bool of_memory = false;
  bool against_past = false;
  bool pulsed = false;
  bool by_mean = false;
};

// What someone or something did to this GPU and not to all.
std::optional<Cause> own_restraint(const Sample& sample, const Usual& usual) {
  const Cause flagged = flagged_cause(sample);
  if (flagged >= Cause::hw_thermal && flagged <= Cause::hw_slowdown) return flagged;
  if (below(sample[power_limit_watts], lower_limit_share, usual.limit) &&
      (sample.at_cap() || (!sample.has_reasons() && !sample.power)))
    return Cause::power_limit;
  // Where the limit is not read, a cap that holds it at less than its peers draw must be a lower one.
  if (!sample[power_limit_watts] && sample[power_cap_percent] >= 80 && !below(sample.utilization, 0.9, 100) &&
      below(sample.power, lower_limit_power_share, usual.high_power))
    return Cause::power_limit;
  const Maybe set = sample[applications_clock_mhz];
  if (below(set, 0.97, usual.applications_clock) && below(sample.clock, 1.03, set)) return Cause::applications_clock;
  if (flagged == Cause::sw_thermal) return flagged;
  return flagged == Cause::applications_clock && !sample.at_cap() ? std::optional(flagged) : std::nullopt;
}

// Where most are slow, the median is one of them.
Maybe sound_clock(Peers peers, Maybe middle) {
  if (const Maybe upper = usual(peers, &Sample::clock, 0.75); below(middle, 0.9, upper)) return upper;
  const Maybe top = usual(peers, &Sample::clock, 0.9);
  if (!below(middle, 0.9, top)) return middle;
  // A few that are faster and draw less only have less to do.
  const Maybe their_power = quantile_of(
      peers, 0.5, [&](const Peer* peer) { return peer->sample.clock >= top ? peer->sample.power : std::nullopt; });
  return below(usual(peers, &Sample::power), 0.9, their_power) ? top : middle;
}

Usual usual_among(Peers active) {
  Usual found{.limit = usual(active, power_limit_watts),
              .applications_clock = usual(active, applications_clock_mhz),
              .high_power = usual(active, &Sample::power, 0.75)};
  std::vector<Peer*> sound;
  sound.reserve(active.size());
  std::ranges::copy_if(active, std::back_inserter(sound),
                       [&](const Peer* peer) { return peer->sample.clock && !own_restraint(peer->sample, found); });
  const Peers peers = sound.empty() ? active : Peers(sound);
  found.capped_clock = usual(peers, &Sample::clock);
  found.clock = sound_clock(peers, found.capped_clock);
  found.mean_clock = quantile_of(peers, 0.5, [](const Peer* peer) { return peer->sample[mean_clock_mhz]; });
  const auto of_the_fast = [&](Maybe Sample::* reading) {
    return quantile_of(peers, 0.5, [&](const Peer* peer) {
      return below(peer->sample.clock, 0.95, found.clock) ? std::nullopt : peer->sample.*reading;
    });
  };
  found.power = of_the_fast(&Sample::power);
  found.middle_power = usual(active, &Sample::power, 0.499);
  found.mean_power = quantile_of(active, 0.499, [](const Peer* peer) { return peer->sample.mean_power(); });
  found.memory_used = of_the_fast(&Sample::memory_used);
  found.temperature = of_the_fast(&Sample::temperature);
  found.utilization = of_the_fast(&Sample::utilization);
  found.lowest_clock = usual(peers, &Sample::lowest_clock);
  found.memory_clock = usual(peers, &Sample::memory_clock);
  // The lower median, so that of two GPUs it is the one with less.
  found.work = quantile_of(active, 0.499, [](const Peer* peer) { return peer->sample.work(); });
  for (size_t i = 0; i < found.throttled.size(); ++i)
    found.throttled[i] = quantile_of(peers, 0.499, [&](const Peer* peer) { return peer->sample[Restraint(i)]; });
  found.peers = static_cast<unsigned>(active.size() - 1);
  return found;
}

bool is_at_work(const Sample& sample, const Usual& usual, const health::Settings& settings) {
  // Without utilization, its power has made it one of the active.
  return !sample.utilization || *sample.utilization >= settings.busy_percent || own_restraint(sample, usual);
}

// None where the two cannot be compared.
std::optional<Lag> lag_of(Peer& peer, const Usual& usual, double threshold) {
  const Sample& sample = peer.sample;
  const auto restraint = own_restraint(sample, usual);
  // More power at a lower clock is the cap, whether or not the input has its flag.
  const bool capped = sample.at_cap() || (!sample.has_reasons() && below(usual.power, 0.95, sample.power));
  Lag lag{&peer, 0, usual.clock, restraint.value_or(capped ? Cause::power_cap : Cause::unexplained_clock)};
  if (lag.cause == Cause::power_cap) {
    // Peers that only wait run at their highest clock.
    if (below(usual.power, unlike_work_power_share, sample.power)) return std::nullopt;
    lag.peers_clock = usual.capped_clock;
  }
  lag.deficit = 1 - ratio(sample.clock, lag.peers_clock).value_or(1);
  // A clock that saws up and down passes a median by. The cap's does so harmlessly, as does one that idles.
  const float mean_deficit = 1 - ratio(sample[mean_clock_mhz], usual.mean_clock).value_or(1);
  lag.by_mean = mean_deficit > lag.deficit + threshold / 2 && !sample.held_by(hw_slowdown_percent) &&
                (restraint == Cause::sw_thermal || (!sample.at_cap() && sample.least_utilization >= 90));
  if (lag.by_mean) lag.deficit = mean_deficit;
  // Nobody waits for a GPU that is much less busy, and its clock follows its load.
  const bool less_busy = !restraint && below(sample.most_utilization, 0.75, usual.utilization);
  if (less_busy) lag.deficit = std::min(lag.deficit, static_cast<float>(threshold / 2));
  // Peers whose clocks dip as low while they compute only wait more, and a GPU that draws less than they do waits too.
  if (lag.cause == Cause::power_cap && (!below(sample.lowest_clock, 1 - threshold / 2, usual.lowest_clock) ||
                                        (below(sample.power, 0.93, usual.middle_power) && !sample.clear_of_cap())))
    lag.deficit = std::min(lag.deficit, static_cast<float>(threshold / 2));
  if (const float memory = 1 - ratio(sample.memory_clock, usual.memory_clock).value_or(1);
      memory > std::max<double>(lag.deficit, threshold))
    lag = {&peer, memory, usual.memory_clock, restraint.value_or(Cause::unexplained_clock), true};
  return lag;
}

// A hardware slowdown halves the clock or worse, often for seconds at a time, which a median passes over.
void count_pulses(Lag& lag, const Usual& usual, double threshold) {
  Peer& peer = *lag.peer;
  const Sample& sample = peer.sample;
  const Maybe share = std::max({sample[hw_slowdown_percent], sample[hw_thermal_percent], sample[power_brake_percent]});
  if (!peer.pulsed_deficit && !(share > 0)) return;
  const float depth = std::max(0.0F, 1 - ratio(sample.lowest_clock, usual.clock).value_or(1));
  const float lost = share.value_or(0) / 100 * depth;
  // One that never lets up shows in the median, and is over when it ends.
  if (peer.fresh) follow(peer.pulsed_deficit, share < 100 ? lost : 0, sample.seconds, pulse_memory_seconds);
  if (!(share > 0) || lag.of_memory) return;
  const float deficit = std::max(lost, peer.pulsed_deficit.value_or(0));
  lag.pulsed = share < 100 && deficit >= holding_deficit * threshold;
  if (lag.pulsed) lag.deficit = deficit;
}

// The same cap holds a GPU down further if it is worse, and also if its work is heavier. `crowd` says that enough of
// them are so held to be a pipeline stage.
bool has_heavier_work(const Lag& lag, const Usual& usual, bool crowd) {
  const Peer& peer = *lag.peer;
  if (peer.work_ratio) return *peer.work_ratio >= more_work;
  if (peer.level_capped_seconds >= own_history_seconds) return false;
  // Peers with the same work draw less only by as much as they wait.
  return (crowd && !peer.stage) || below(usual.power, 0.75 - 0.8 * lag.deficit, peer.sample.power);
}

// Of two GPUs, either may be the odd one.
bool needs_a_third(const Lag& lag, const Usual& usual, const health::Settings& settings) {
  const Peer& peer = *lag.peer;
  const bool level_before = peer.level_seconds >= own_history_seconds ||
                            (peer.past.compared_seconds >= past_seconds &&
                             peer.past.lag_seconds < lag.deficit / 2 * peer.past.compared_seconds);
  return usual.peers == 1 && (lag.cause == Cause::unexplained_clock || lag.cause == Cause::power_cap) &&
         !level_before && 100 * lag.deficit < settings.straggler_clock_percent;
}

void describe(Suspicion& suspicion, const Lag& lag, const Usual& usual) {
  constexpr std::array<std::string_view, 6> throttle_names{"power_cap_percent",   "set_clocks_percent",
                                                           "sw_thermal_percent",  "hw_thermal_percent",
                                                           "power_brake_percent", "hw_slowdown_percent"};
  const Sample& sample = lag.peer->sample;
  suspicion.vote(lag.cause, lag.cause == Cause::unexplained_clock || lag.cause >= Cause::power_cap ? 1 : 4);
  suspicion.cost(lag.deficit, sample.seconds);
  suspicion.peers = usual.peers;
  const Maybe clock = lag.pulsed || lag.by_mean ? *lag.peers_clock * (1 - lag.deficit) : sample.clock;
  suspicion.contrast(lag.of_memory ? "memory_clock_mhz" : "sm_clock_mhz", lag.of_memory ? sample.memory_clock : clock,
                     lag.peers_clock);
  if (lag.against_past) return;
  for (size_t i = 0; i < throttle_names.size(); ++i) {
    if (sample.held_by(Restraint(i))) suspicion.contrast(throttle_names[i], sample[Restraint(i)], usual.throttled[i]);
  }
  if (lag.cause == Cause::power_limit || lag.cause == Cause::power_cap)
    suspicion.contrast("power_limit_watts", sample[power_limit_watts], usual.limit);
  if (lag.cause == Cause::applications_clock)
    suspicion.contrast("applications_clock_mhz", sample[applications_clock_mhz], usual.applications_clock);
  suspicion.contrast("temperature_celsius", sample.temperature, usual.temperature);
  suspicion.contrast("power_watts", sample.power, usual.power);
  suspicion.contrast("utilization_percent", sample.utilization, usual.utilization);
}

void note_free_clock(Peer& peer) {
  const Sample& sample = peer.sample;
  if (sample.utilization < 90 || !sample.has_reasons() || flagged_cause(sample) != Cause::unexplained_clock) return;
  peer.record.free_seconds += sample.seconds;
  peer.record.free_megacycles += sample.seconds * *sample.clock;
}

// It is no slower than it has been at its cap so far.
bool is_its_wont(const Lag& lag, double threshold) {
  const Peer& peer = *lag.peer;
  return lag.cause == Cause::power_cap && !lag.of_memory &&
         (peer.capped_seconds < own_history_seconds / 2 || lag.deficit < *peer.capped_deficit + 0.8 * threshold);
}

void note_comparison(const Lag& lag, const Usual& usual, double threshold) {
  Peer& peer = *lag.peer;
  const Sample& sample = peer.sample;
  const auto seconds = static_cast<float>(sample.seconds);
  const double memory = std::min<double>(peer.compared_seconds / 2, work_memory_seconds);
  ++peer.comparisons;
  peer.compared_seconds += seconds;
  peer.record.compared_seconds += seconds;
  peer.record.lag_seconds += seconds * lag.deficit;
  if (const Maybe work = ratio(sample.work(), usual.work)) follow(peer.work_ratio, *work, seconds, memory);
  if (const Maybe power = ratio(sample.mean_power(), usual.mean_power))
    follow(peer.power_ratio, *power, seconds, memory);
  if (is_its_wont(lag, threshold)) {
    follow(peer.capped_deficit, lag.deficit, seconds, std::min<double>(peer.capped_seconds, past_seconds));
    follow(peer.capped_clock, *sample.clock, seconds, std::min<double>(peer.capped_seconds, past_seconds));
    peer.capped_seconds += seconds;
  }
  if (lag.deficit >= threshold / 2) return;
  peer.level_seconds += seconds;
  peer.level_capped_seconds += sample.at_cap() ? seconds : 0;
  peer.undecided = false;
}

void charge(const Lag& lag, const Usual& usual, double threshold, const Round& round) {
  const Sample& sample = lag.peer->sample;
  const double weight = lag.pulsed || lag.deficit >= clear_deficit * threshold ? 1 : mild_weight;
  describe(lag.peer->clock.hit(sample.time, sample.seconds, weight, round.patience()), lag, usual);
}

bool shows(const Lag& lag, double threshold) {
  return lag.pulsed || lag.deficit >= threshold * (lag.peer->clock.standing(false) != nullptr ? holding_deficit : 1);
}

// With no peer, only a clock that nothing in its work explains can be held against its clock in earlier jobs.
void compare_with_past(Peer& peer, const Round& round) {
  const Sample& sample = peer.sample;
  const Cause cause = flagged_cause(sample);
  if (peer.past.free_seconds < past_seconds || sample.utilization < 90 || !sample.has_reasons() ||
      cause == Cause::power_cap || cause == Cause::applications_clock)
    return;
  const auto before = static_cast<float>(peer.past.free_megacycles / peer.past.free_seconds);
  const Lag lag{&peer, 1 - *sample.clock / before, before, cause, false, true};
  const double threshold = 1.5 * round.settings.straggler_deficit_percent / 100;
  if (shows(lag, threshold)) return charge(lag, {}, threshold, round);
  peer.clock.miss(sample.seconds, round.patience());
}

// The ranks of one job hold about as much memory as each other.
bool runs_another_program(const Sample& sample, const Usual& usual) {
  return below(sample.memory_used, 0.75, usual.memory_used) || below(usual.memory_used, 0.75, sample.memory_used);
}

// `capped` is how many the cap holds down. It takes in those just short of the threshold, as a stage straddles it.
void tell_work_from_caps(std::vector<Lag>& lags, size_t capped, const Usual& usual, const Round& round) {
  // While all wait for a much slower GPU, each is seen now at its cap and now at its highest clock.
  float worst = 0;
  for (const Lag& lag : lags) worst = std::max(worst, lag.deficit);
  std::erase_if(lags, [&](const Lag& lag) { return lag.cause == Cause::power_cap && lag.deficit < worst / 2; });
  // A pipeline has 16 stages at most, in practice.
  const bool crowd = capped >= 2 && capped * 16 > usual.peers;
  for (Lag& lag : lags) {
    const bool apart = !round.one_job && runs_another_program(lag.peer->sample, usual);
    if (lag.cause == Cause::power_cap && (apart || has_heavier_work(lag, usual, crowd))) lag.cause = Cause::heavy_work;
  }
}

// Sound chips leak differently, and so run at different clocks under one cap. One that has always been this slow must
// be clearly so, and beyond what the spread of the others leads one to expect.
double silicon_bound(Peers active, double threshold) {
  std::vector<float> lags;
  for (const Peer* peer : active) {
    if (peer->capped_deficit) lags.push_back(*peer->capped_deficit);
  }
  return std::max<double>(clear_deficit * threshold, reach_of_silicon(std::move(lags), threshold));
}

// More power at a lower clock may be a cap, but only its flag or its limit says so.
bool shows_cap(const Sample& sample) { return sample.at_cap() && !sample.clear_of_cap(); }

bool is_only_silicon(const Lag& lag, double bound, double threshold) {
  const Peer& peer = *lag.peer;
  if (lag.cause != Cause::power_cap || peer.clock.standing(false) != nullptr || !peer.capped_deficit) return false;
  // When the job waits for something else, its peers' clocks rise and its own does not fall.
  const bool no_slower = is_its_wont(lag, threshold) || peer.sample.clock >= (1 - threshold / 2) * *peer.capped_clock;
  return no_slower && peer.sample.at_cap() && *peer.capped_deficit < bound;
}

// Where the cap holds more than two nodes' worth down, as in a heavy stage, the slowest of them just pass the
// threshold.
bool is_tail_of_many(const Lag& lag, size_t capped, double threshold) {
  return lag.cause == Cause::power_cap && capped > 16 && lag.deficit < clear_deficit * threshold &&
         lag.peer->clock.standing(false) == nullptr;
}

}  // namespace

Cause flagged_cause(const Sample& sample) {
  if (sample.held_by(power_brake_percent)) return Cause::power_brake;
  if (sample.held_by(hw_thermal_percent)) return Cause::hw_thermal;
  if (sample.held_by(hw_slowdown_percent)) return Cause::hw_slowdown;
  if (sample.held_by(sw_thermal_percent)) return Cause::sw_thermal;
  if (sample.held_by(set_clocks_percent)) return Cause::applications_clock;
  return sample.at_cap() ? Cause::power_cap : Cause::unexplained_clock;
}

void compare_clocks(Peers active, const Round& round) {
  const double threshold = round.settings.straggler_deficit_percent / 100;
  const Usual usual = usual_among(active);
  std::vector<Lag> lags;
  size_t capped = 0;
  for (Peer* peer : active) {
    if (!peer->sample.clock || !is_at_work(peer->sample, usual, round.settings)) continue;
    if (peer->fresh) note_free_clock(*peer);
    if (usual.peers == 0) {
      if (peer->fresh) compare_with_past(*peer, round);
      continue;
    }
    auto lag = lag_of(*peer, usual, threshold);
    if (!lag) continue;
    count_pulses(*lag, usual, threshold);
    capped += lag->cause == Cause::power_cap && lag->deficit >= 0.6 * threshold ? 1 : 0;
    if (peer->fresh) note_comparison(*lag, usual, threshold);
    if (shows(*lag, threshold)) {
      lags.push_back(*lag);
    } else if (peer->fresh) {
      peer->clock.miss(peer->sample.seconds, round.patience());
    }
  }
  tell_work_from_caps(lags, capped, usual, round);
  const double bound = lags.empty() ? 0 : silicon_bound(active, threshold);
  for (Lag& lag : lags) {
    if (!lag.peer->fresh) continue;
    if (is_only_silicon(lag, bound, threshold) || is_tail_of_many(lag, capped, threshold)) {
      lag.peer->clock.miss(lag.peer->sample.seconds, round.patience());
      continue;
    }
    if (lag.cause == Cause::power_cap && !shows_cap(lag.peer->sample)) lag.cause = Cause::unexplained_clock;
    lag.peer->undecided = needs_a_third(lag, usual, round.settings) && lag.peer->clock.standing(false) == nullptr;
    if (!lag.peer->undecided) charge(lag, usual, threshold, round);
  }
}

void glance_at_clocks(Peers active, const Round& round) {
  const health::Settings& settings = round.settings;
  const Usual usual = usual_among(active);
  for (Peer* peer : active) {
    Suspicion* suspicion = peer->clock.current();
    const bool throughout = suspicion != nullptr && suspicion->hits == peer->comparisons && peer->sample.utilization;
    if (!throughout || is_judged(*peer, settings)) continue;
    // Healthy clocks differ by 10% in one sample, and by 7% over ten seconds.
    const bool steady = suspicion->seconds >= 0.95 * settings.straggler_seconds / 4;
    const double percent =
        steady ? clear_deficit * settings.straggler_deficit_percent : settings.straggler_clock_percent;
    // A node's own rule looks at single samples of GPUs in no job.
    const auto lag = steady || round.one_job ? lag_of(*peer, usual, percent / 100) : std::nullopt;
    suspicion->open |= lag && 100 * lag->deficit >= percent;
  }
}

bool is_judged(const Peer& peer, const health::Settings& settings) {
  return peer.comparisons >= 3 && peer.compared_seconds >= 0.95 * settings.straggler_seconds && !peer.undecided;
}

bool works_more(const Peer& peer, bool kept_up_before) {
  const Suspicion* clock = peer.clock.current();
  if (clock != nullptr && clock->cause == Cause::heavy_work) return true;
  if (peer.work_ratio) return *peer.work_ratio >= more_work;
  // At the cap, a GPU that never waits draws more than its peers whatever makes it slow.
  return peer.power_ratio >= 1.06F && !(kept_up_before && peer.sample.at_cap());
}

}  // namespace gpuvigil::stragglers
