#include <fmt/format.h>

#include <cmath>

#include "tally.hpp"

namespace gpuvigil::bench {
namespace {

constexpr size_t causes = static_cast<size_t>(Cause::hung) + 1;
constexpr double faulty_nodes = 0.005;

double gpu_hours(const Outcome& outcome) {
  return static_cast<double>(outcome.scenario.gpus) * outcome.scenario.seconds / 3600;
}

Cause cause_of(const Outcome& outcome) { return outcome.scenario.fault->cause; }

std::vector<Outcome> run_faults(const Options& options) {
  Dice dice({options.seed}, "faults");
  std::vector<Outcome> outcomes;
  for (size_t i = 0; i < causes * (options.quick ? 15 : 150); ++i) {
    const auto cause = static_cast<Cause>(i % causes);
    auto shape = chance(dice, 0.4) ? Shape::one_gpu : static_cast<Shape>(1 + below(dice, shape_names.size() - 1));
    // A port is a node's, and takes two nodes. A hang is the job's, and is told by its having run.
    if (cause == Cause::hung || (cause == Cause::infiniband && shape != Shape::from_the_start)) shape = Shape::one_gpu;
    const std::array deficits{0.15, 0.25, dice.between(0.15, cause == Cause::host ? 0.97 : 0.6)};
    const double deficit = deficits.at(i / causes % deficits.size());
    outcomes.push_back(examine(draw_faulty(dice, cause, shape, deficit, options.quick ? 128 : 1024), options));
  }
  return outcomes;
}

std::vector<Outcome> run_healthy(const Options& options) {
  Dice dice({options.seed}, "healthy");
  std::vector<Outcome> outcomes;
  for (size_t quirk = 0; quirk < quirk_names.size(); ++quirk) {
    for (double hours = 0; hours < (options.quick ? 700 : 7000);) {
      outcomes.push_back(examine(draw_healthy(dice, static_cast<Quirk>(quirk), options.quick ? 128 : 1024), options));
      hours += gpu_hours(outcomes.back());
    }
  }
  return outcomes;
}

// Median, p95 and worst.
std::string delays(const Tally& found) {
  if (found.size() == 0) return "-";
  return fmt::format("{:.0f} / {:.0f} / {:.0f}", found.quantile(&Outcome::delay, 0.5),
                     found.quantile(&Outcome::delay, 0.95), found.quantile(&Outcome::delay, 1));
}

Tally at_deficit(const Tally& faults, double deficit) {
  return faults.where(
      [=](const Outcome& each) { return each.scenario.fault->deficit == deficit && cause_of(each) != Cause::hung; });
}

void print_faults(std::string_view what, const Tally& faults) {
  const Tally found = faults.where(was_found);
  fmt::print("| {} | {} | {:.3f} | {:.3f} | {} | {} | {:.0f} | {:.0f} |\n", what, faults.size(), faults.mean(was_found),
             found.mean(&Outcome::right_cause), delays(at_deficit(found, 0.25)), delays(at_deficit(found, 0.15)),
             found.sum(&Outcome::critical), faults.where(std::not_fn(was_found)).sum(&Outcome::abstained));
}

// A rank that computes slowly at a level clock, and a late host in a job whose ranks all wait on the host.
bool needs_timings(const Outcome& outcome) {
  return cause_of(outcome) == Cause::long_compute || (cause_of(outcome) == Cause::host && !outcome.scenario.spins);
}

// A slow rank has more SM activity than its peers, and more utilization if they wait on the host.
bool leaves_a_trace(const Outcome& outcome) {
  return cause_of(outcome) == Cause::long_compute && (outcome.scenario.profiling || !outcome.scenario.spins);
}

// Of the kinds that the detector looks for.
bool has_sign(const Outcome& outcome) { return outcome.scenario.timings || !needs_timings(outcome); }

bool report_faults(const Tally& all) {
  const Tally faults = all.where(has_sign);
  fmt::print(
      "\n| Faults of 15% or more | Number | Recall | Right cause | Seconds at 25%: median / p95 / worst | At 15% | "
      "Critical | Missed with \"cannot tell\" |\n|---|---|---|---|---|---|---|---|\n");
  for (size_t cause = 0; cause < causes; ++cause)
    print_faults(cause_names.at(cause),
                 faults.where([=](const Outcome& each) { return cause_of(each) == static_cast<Cause>(cause); }));
  const Tally hardware = faults.where([](const Outcome& each) { return cause_of(each) < Cause::long_compute; });
  print_faults("**Clocks and links**", hardware);
  for (size_t shape = 0; shape < shape_names.size(); ++shape) {
    print_faults(fmt::format("- {}", shape_names.at(shape)), hardware.where([=](const Outcome& each) {
      return each.scenario.fault->shape == static_cast<Shape>(shape);
    }));
  }
  print_faults("**All of the above**", faults);
  const Tally untimed = all.where(std::not_fn(has_sign));
  const auto shown = [](const Outcome& each) { return has_sign(each) || leaves_a_trace(each); };
  print_faults("long-compute with no timings, and a trace in utilization or SM activity", untimed.where(shown));
  print_faults("**All that some input shows**", all.where(shown));
  print_faults("Those that no input shows", untimed.where(std::not_fn(shown)));
  print_faults("**All**", all);

  const Tally estimated = all.where([](const Outcome& each) { return each.score.found && each.estimate_error; });
  const auto error = [](const Outcome& each) { return *each.estimate_error; };
  fmt::print(
      "\nThe estimated slowdown of {} faults is off by {:+.1f} points at the median, {:+.1f} at p5 and {:+.1f} at "
      "p95.\n",
      estimated.size(), estimated.quantile(error, 0.5), estimated.quantile(error, 0.05),
      estimated.quantile(error, 0.95));
  const Tally found = faults.where(was_found);
  return all.where(shown).mean(was_found) >= 0.99 && found.mean(&Outcome::right_cause) >= 0.95 &&
         at_deficit(found, 0.25).quantile(&Outcome::delay, 0.95) <= 60 &&
         at_deficit(found, 0.15).quantile(&Outcome::delay, 0.95) <= 120;
}

double false_alarms(const Outcome& outcome) { return static_cast<double>(outcome.score.false_alarms); }

void print_healthy(std::string_view what, const Tally& jobs) {
  fmt::print("| {} | {} | {:.0f} | {:.0f} | {:.0f} | {:.0f} | {:.0f} |\n", what, jobs.size(), jobs.sum(gpu_hours),
             jobs.sum(false_alarms) - jobs.sum(&Outcome::false_criticals), jobs.sum(&Outcome::false_criticals),
             jobs.sum(&Outcome::imbalance), jobs.sum(&Outcome::abstained));
}

bool report_healthy(const Tally& healthy, const Tally& faults) {
  fmt::print(
      "\n| Healthy jobs | Number | GPU-hours | False warnings | False criticals | Jobs with an `info` | "
      "With \"cannot tell\" |\n|---|---|---|---|---|---|---|\n");
  for (size_t quirk = 0; quirk < quirk_names.size(); ++quirk) {
    print_healthy(quirk_names.at(quirk),
                  healthy.where([=](const Outcome& each) { return each.scenario.quirk == static_cast<Quirk>(quirk); }));
  }
  print_healthy("**All**", healthy);
  print_healthy("Sound GPUs of the jobs with a fault", faults);
  const double criticals = healthy.sum(&Outcome::false_criticals);
  const double scale = 1e5 / healthy.sum(gpu_hours);
  fmt::print("\n");
  for (const auto& [what, count] :
       {std::pair("warnings", healthy.sum(false_alarms) - criticals), {"criticals", criticals}}) {
    const auto [low, high] = poisson_interval(count);
    fmt::print("False {} in 100,000 healthy GPU-hours: {:.1f} (95%: {:.1f} to {:.1f})\n", what, count * scale,
               low * scale, high * scale);
  }
  return criticals + faults.sum(&Outcome::false_criticals) == 0;
}

// Gives its precision: of the nodes that it names in an hour in which 0.5% are faulty, the share that are.
double print_detector(std::string_view what, const Tally& faults, const Tally& healthy,
                      const std::function<Score(const Outcome&)>& score) {
  const auto found = [&](const Outcome& each) { return score(each).found; };
  const auto false_nodes = [&](const Outcome& each) { return static_cast<double>(score(each).false_nodes); };
  const double right = faulty_nodes * faults.mean(found);
  const double wrong = faulty_nodes * faults.mean(false_nodes) +
                       (1 - faulty_nodes) * healthy.sum(false_nodes) / healthy.sum(&Outcome::nodes);
  const double precision = right > 0 ? right / (right + wrong) : 0;
  const Tally clocks = faults.where([](const Outcome& each) { return cause_of(each) <= Cause::power_cap; });
  const double alarms = healthy.sum([&](const Outcome& each) { return static_cast<double>(score(each).false_alarms); });
  fmt::print("| {} | {:.3f} | {:.3f} | {:.0f} | {:.3f} |\n", what, faults.mean(found), clocks.mean(found),
             1e5 * alarms / healthy.sum(gpu_hours), precision);
  return precision;
}

bool report_baselines(const Tally& faults, const Tally& healthy) {
  fmt::print(
      "\n| Detector | Recall of all faults | Of slow clocks | False alarms in 100,000 GPU-hours | "
      "Precision at 0.5% of nodes |\n|---|---|---|---|---|\n");
  const double precision = print_detector("**gpuvigil**", faults, healthy, &Outcome::score);
  const auto even = [](const Outcome& each) { return each.scenario.quirk != Quirk::silicon; };
  print_detector("**gpuvigil, without the jobs of uneven silicon**", faults.where(even), healthy.where(even),
                 &Outcome::score);
  const auto timed = [](const Outcome& each) { return each.scenario.timings; };
  for (size_t i = 0; i < baseline_names.size(); ++i) {
    if (i == first_timed_baseline)
      print_detector("**gpuvigil, in the jobs with timings**", faults.where(timed), healthy.where(timed),
                     &Outcome::score);
    const auto judged = [&](const Outcome& each) { return i < first_timed_baseline || timed(each); };
    print_detector(baseline_names.at(i), faults.where(judged), healthy.where(judged),
                   [=](const Outcome& each) { return each.baselines.at(i); });
  }
  return precision >= 0.99;
}

}  // namespace

bool measure_accuracy(const Options& options) {
  const auto faults = run_faults(options);
  const auto healthy = run_healthy(options);
  const bool finds = report_faults(Tally(faults));
  const bool spares = report_healthy(Tally(healthy), Tally(faults));
  const bool precise = report_baselines(Tally(faults), Tally(healthy));
  const auto verdict = [](bool met) { return met ? "met" : "missed"; };
  fmt::print(
      "\nRecall of 0.99, right cause in 95%, and p95 within 60 and 120 s: {}. No false critical: {}. Precision of "
      "0.99: {}.\n",
      verdict(finds), verdict(spares), verdict(precise));
  return finds && spares && precise;
}

}  // namespace gpuvigil::bench
