#include "stragglers/steps.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "stragglers/peer.hpp"

namespace gpuvigil::stragglers {
namespace {

constexpr size_t most_pending_steps = 256;
constexpr size_t most_watched_ranks = size_t{1} << 17U;
constexpr size_t most_stages = 1024;
constexpr double longest_wait_for_ranks = 25;
constexpr unsigned lasting_steps = 20;

// A sequential test between "like its peers" and "slower by the threshold", in units of log likelihood. No one step
// counts for more than a fifth of the proof, since real noise has long tails.
constexpr double proof = 20;
constexpr double most_for_a_step = proof / Steps::fewest_steps;
constexpr double most_against = -3;
constexpr double least_noise = 0.02;

void note_imbalance(Suspicion& imbalance, bool shows, float share, double at, double seconds) {
  if (!shows) imbalance = {};
  if (!shows) return;
  if (++imbalance.hits == 1) imbalance.since = at;
  imbalance.until = at;
  imbalance.seconds += seconds;
  imbalance.cost(share, seconds);
  imbalance.open = imbalance.hits >= Steps::fewest_steps;
  imbalance.forget_pairs();
}

void note_cost(Suspicion& suspicion, Maybe lost_share, double seconds, double support) {
  const Maybe before = suspicion.share;
  suspicion.seconds += seconds;
  suspicion.cost(lost_share, seconds);
  // The steps that clear it must not make it look milder than it was.
  if (support <= most_against) suspicion.share = before;
}

}  // namespace

struct Steps::Step {
  double at = 0;  // Its time, or its number.
  bool by_steps = false;
  std::optional<double> seconds;  // Since the step before, where steps have times.
  float longest_stage = 0;
  unsigned needed = 0;
};

Rank* Steps::add(const std::string& node, std::optional<double> time, const RankSteps& timings) {
  if (!places_.contains(timings.rank) && ranks_.size() >= most_watched_ranks) return nullptr;
  const auto [entry, added] = places_.try_emplace(timings.rank, static_cast<uint32_t>(ranks_.size()));
  Rank& rank = added ? ranks_.emplace_back(timings.rank) : ranks_[entry->second];
  if (rank.node != node || rank.gpu != timings.gpu) {
    // A restarted job can give the rank another GPU.
    if (!added && time) rank = {timings.rank};
    rank.node = node;
    rank.gpu = timings.gpu;
  }
  if (!rank.job) rank.job = timings.job;
  rank.stage = timings.stage;
  rank.heard = time.value_or(0);
  if (time && !timings.steps.empty()) heard_ = time;
  for (const StepTiming& step : timings.steps) {
    const bool usable = step.compute_seconds > 1e-9 && step.compute_seconds <= longest_step_seconds;
    if (!usable || (time && pending_.size() >= most_pending_steps && !pending_.contains(step.step))) continue;
    Pending& pending = pending_.try_emplace(step.step, time).first->second;
    if (time && pending.timings.size() >= 2 * ranks_.size()) continue;
    pending.timings.push_back({entry->second, static_cast<float>(step.compute_seconds),
                               step.wait_seconds >= 0 ? Maybe(*step.wait_seconds) : std::nullopt});
  }
  return &rank;
}

// The excess that the slowest of a stage's sound GPUs may have had from the start.
float Steps::silicon_bound(const Stage& stage, double shift) const {
  std::vector<float> lags;
  for (const Timing& timing : stage.timings) {
    if (const Maybe lag = ranks_[timing.rank].first_excess) lags.push_back(*lag);
  }
  const auto steps = static_cast<float>(std::clamp(stage.steps, 1U, lasting_steps / 2));
  const float reach = reach_of_silicon(std::move(lags), shift, stage.noise.value_or(0) / std::sqrt(steps));
  // Real fleets have a longer tail than their spread foretells.
  return reach > 0 ? std::max(reach, 1.2F * static_cast<float>(shift)) : 0;
}

// Gives the share of the step that went to waiting for whichever rank happened to take longest.
float Steps::judge_stage(Stage& stage, const Step& step, const health::Settings& settings) {
  const double shift = std::log1p(settings.straggler_compute_percent / 100);
  const double noise = std::max<double>(stage.noise.value_or(0.1F), least_noise);
  const Maybe usual_wait = quantile_of(std::span(stage.timings), 0.5, [](const Timing& each) { return each.wait; });
  double changes = 0;
  unsigned changed = 0;
  float longest = stage.low;
  Maybe bound;
  for (const Timing& timing : stage.timings) {
    Rank& rank = ranks_[timing.rank];
    // The median of the others.
    const float usual = timing.compute > stage.low ? stage.low : stage.high;
    const float excess = std::log(timing.compute / usual);
    if (rank.last) changes += std::min(std::abs(excess - *rank.last), 0.5F);
    changed += rank.last ? 1 : 0;
    rank.last = excess;
    if (++rank.compared <= lasting_steps / 2) follow(rank.first_excess, excess, 1, rank.compared - 1);
    if (rank.slow.standing(false) == nullptr) longest = std::max(longest, timing.compute);
    const double support = std::clamp((excess - shift / 2) * shift / (noise * noise), most_against, most_for_a_step);
    if (support <= 0 && rank.slow.current() == nullptr) continue;

    Suspicion& suspicion = rank.slow.begin(step.at - step.seconds.value_or(0));
    suspicion.score = std::min(suspicion.score + support, 1.5 * proof);
    if (++suspicion.hits == 1) rank.slow_at_first = rank.compared <= 2;
    // In real traces of jobs with even work, the noise is under 1%.
    rank.uneven = noise > 1.25 * least_noise;
    const double memory = std::min(suspicion.hits - 1, 63U);
    follow(rank.excess, excess, 1, memory);
    follow(rank.compute, timing.compute, 1, std::min(memory, 15.0));
    follow(rank.peers_compute, usual, 1, std::min(memory, 15.0));
    suspicion.by_steps = step.by_steps;
    suspicion.cause = Cause::long_compute;
    suspicion.peers = static_cast<unsigned>(stage.timings.size() - 1);
    // What it costs while a heavier stage takes longer still is not known.
    const bool costs = step.longest_stage <= std::max(timing.compute, stage.high);
    const float length = timing.compute + timing.wait.value_or(0);
    note_cost(suspicion, costs ? Maybe((timing.compute - std::max(usual, step.longest_stage)) / length) : std::nullopt,
              step.seconds.value_or(length), support);
    if (support > 0) {
      suspicion.until = step.at;
      suspicion.forget_pairs();
      suspicion.contrast("compute_seconds", rank.compute, rank.peers_compute);
      suspicion.contrast("wait_seconds", timing.wait, usual_wait);
    }
    const bool lasted =
        step.by_steps ? suspicion.hits >= step.needed : step.at - suspicion.since >= 0.7 * settings.straggler_seconds;
    // Among many ranks and steps, one that is a little slow will have a run of bad luck.
    const double luck = 2 * stage.noise.value_or(0) / std::sqrt(memory + 1);
    if (!suspicion.open && support > 0 && lasted && suspicion.score >= proof - 1e-6 && *rank.excess >= shift + luck) {
      if (!bound) bound = silicon_bound(stage, shift);
      suspicion.open = rank.excess >= bound || *rank.excess - *rank.first_excess >= 0.8 * shift;
    }
    // One that is slower by less than the threshold starts anew, so that its past does not hide a change.
    if (suspicion.score <= 0 || (!suspicion.open && suspicion.score >= 1.5 * proof && *rank.excess < shift))
      rank.slow.end();
  }
  // The mean difference of two draws is 1.13 standard deviations. A change of level adds to it only once.
  if (changed > 0) follow(stage.noise, changes / changed / 1.13, 1, std::min(stage.steps - 1, 15U));
  ++stage.steps;
  return stage.noise > 0.05F ? 1 - stage.low / longest : 0;
}

// A synchronous step is equally long for all, so what a rank's timings leave out of it was spent on its host.
void Steps::find_late_ranks(Stage& stage, const Step& step, const health::Settings& settings) {
  const std::span timings(stage.timings);
  const auto length_of = [](const Timing& each) { return each.wait ? Maybe(each.compute + *each.wait) : std::nullopt; };
  const Maybe length = quantile_of(timings, 0.5, length_of);
  const Maybe wait = quantile_of(timings, 0.5, [](const Timing& each) { return each.wait; });
  if (!length || !wait) return;
  double changes = 0;
  for (const Timing& timing : timings) {
    const float untimed = 1 - length_of(timing).value_or(*length) / *length;
    changes += std::min(std::abs(untimed - std::exchange(ranks_[timing.rank].untimed, untimed).value_or(0)), 0.5F);
  }
  follow(stage.untimed_noise, changes / static_cast<double>(timings.size()), 1, std::min(stage.steps - 1, 15U));
  // Where all spend long on their hosts, as with CPU offload, that time varies from step to step.
  const double least = *length * std::max<double>(settings.straggler_compute_percent / 100, 4 * *stage.untimed_noise);
  const auto is_late = [&](const Timing& each) {
    return each.wait && *wait - *each.wait >= least && *length - *length_of(each) >= least;
  };
  // In a pipeline, the ranks that feed a slow one wait as little as it does.
  const bool explained = std::ranges::any_of(timings, [&](const Timing& each) {
    return each.compute > stage.high + least && ranks_[each.rank].slow.standing(false) != nullptr;
  });
  // Many that always wait less are a stage with smaller collectives.
  const bool few = 4 * std::ranges::count_if(timings, is_late) <= std::ssize(timings);
  const Patience patience{lasting_steps / 2.0, lasting_steps / 2.0, 2};
  for (const Timing& timing : timings) {
    Rank& rank = ranks_[timing.rank];
    rank.punctual_steps += is_late(timing) ? 0 : 1;
    if (!is_late(timing) || explained || (!few && rank.punctual_steps < Steps::fewest_steps)) {
      rank.late.miss(1, patience);
      continue;
    }
    const double seconds = step.seconds.value_or(*length);
    Suspicion& suspicion = rank.late.begin(step.at - step.seconds.value_or(0));
    suspicion.score += 1;
    suspicion.clean = 0;
    suspicion.until = step.at;
    suspicion.seconds += seconds;
    suspicion.by_steps = step.by_steps;
    suspicion.cause = Cause::host;
    suspicion.peers = static_cast<unsigned>(timings.size() - 1);
    ++suspicion.hits;
    suspicion.cost(1 - *length_of(timing) / *length, seconds);
    suspicion.forget_pairs();
    suspicion.contrast("timed_seconds", length_of(timing), length);
    suspicion.contrast("wait_seconds", timing.wait, wait);
    suspicion.open |= step.by_steps
                          ? suspicion.score >= lasting_steps
                          : suspicion.score >= fewest_steps && step.at - suspicion.since >= settings.straggler_seconds;
  }
}

void Steps::judge_balance(const Step& step, float uneven_share, const health::Settings& settings) {
  const double seconds = step.seconds.value_or(step.longest_stage);
  const double threshold = settings.straggler_compute_percent / 100;
  std::vector<float> computes;
  float heaviest = 0;
  for (const auto& [key, stage] : stages_) {
    const auto& number = key.first;
    if (!number || !stage.compute) continue;
    computes.push_back(*stage.compute);
    if (*stage.compute > heaviest) heaviest_ = number;
    heaviest = std::max(heaviest, *stage.compute);
  }
  double mean = 0;
  for (const float each : computes) mean += each / static_cast<double>(computes.size());
  const Maybe others = quantile(computes, 0.499);
  note_imbalance(heavy_, below(others, 1 / (1 + (heavy_.open ? 1.5 : 2) * threshold), heaviest),
                 heaviest > 0 ? 1 - static_cast<float>(mean) / heaviest : 0, step.at, seconds);
  heavy_.cause = Cause::heavy_stage;
  heavy_.contrast("compute_seconds", heaviest, others);

  Maybe average = uneven_.share;
  follow(average, uneven_share, 1, std::min(uneven_.hits, 15U));
  note_imbalance(uneven_, *average >= (uneven_.hits > 0 ? 0.5 : 1) * threshold, uneven_share, step.at, seconds);
  uneven_.cause = Cause::uneven_steps;
  heavy_.by_steps = uneven_.by_steps = step.by_steps;
}

void Steps::judge_step(uint64_t number, const Pending& pending, unsigned needed, const health::Settings& settings) {
  Step step{.at = pending.time.value_or(static_cast<double>(number)), .by_steps = !pending.time, .needed = needed};
  if (pending.time) {
    step.seconds = std::clamp(step.at - last_step_time_.value_or(step.at), 0.0, 900.0);
    last_step_time_ = std::max(last_step_time_, pending.time);
  }
  for (auto& [key, stage] : stages_) stage.timings.clear();
  auto last = stages_.end();
  for (const Timing& timing : pending.timings) {
    const std::pair key(ranks_[timing.rank].stage, ranks_[timing.rank].model);
    if (last == stages_.end() || last->first != key)
      last = stages_.size() < most_stages ? stages_.try_emplace(key).first : stages_.find(key);
    if (last != stages_.end()) last->second.timings.push_back(timing);
  }
  for (auto& [key, stage] : stages_) {
    if (stage.timings.empty()) continue;
    const auto compute = [](const Timing& each) { return each.compute; };
    stage.low = *quantile_of(std::span(stage.timings), 0.4999, compute);
    stage.high = *quantile_of(std::span(stage.timings), 0.5, compute);
    follow(stage.compute, stage.low, 1, std::min(stage.steps, 15U));
    step.longest_stage = std::max(step.longest_stage, stage.low);
  }
  float uneven_share = 0;
  for (auto& [key, stage] : stages_) {
    if (stage.timings.size() > 1) uneven_share = std::max(uneven_share, judge_stage(stage, step, settings));
  }
  // Between stages, a rank also idles for the others.
  for (auto& [key, stage] : stages_) {
    const bool one_stage = stages_.begin()->first.first == stages_.rbegin()->first.first;
    if (one_stage && stage.timings.size() > 1) find_late_ranks(stage, step, settings);
  }
  judge_balance(step, uneven_share, settings);
}

void Steps::judge(double time, const health::Settings& settings) {
  size_t sending = 0;
  for (Rank& rank : ranks_) {
    sending += time - rank.heard < 600 ? 1 : 0;
    if (!heard_) continue;
    rank.slow.expire(time);
    rank.late.expire(time);
  }
  for (auto at = pending_.begin(); at != pending_.end();) {
    const Pending& pending = at->second;
    const bool due =
        pending.time && (pending.timings.size() >= sending || time - *pending.time > longest_wait_for_ranks);
    if (due) judge_step(at->first, pending, 0, settings);
    at = due ? pending_.erase(at) : std::next(at);
  }
}

void Steps::conclude(const health::Settings& settings) {
  // A file of a few steps is all that there is to go by.
  const auto needed = static_cast<unsigned>(std::min<size_t>(lasting_steps, pending_.size() / 2));
  for (const auto& [number, pending] : std::exchange(pending_, {})) judge_step(number, pending, needed, settings);
}

}  // namespace gpuvigil::stragglers
