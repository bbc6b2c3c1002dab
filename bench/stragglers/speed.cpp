#include <fmt/format.h>

#include "parts.hpp"
#include "trial.hpp"

namespace gpuvigil::bench {

bool measure_speed(const Options& options) {
  constexpr double most_ms = 10;
  const Fault fault{.cause = Cause::sw_thermal, .deficit = 0.4, .onset = 20};
  Scenario healthy{.seed = options.seed, .gpus = 16384, .seconds = options.quick ? 100.0 : 300.0, .load = 1.3};
  healthy.profiling = true;
  healthy.starts = false;
  Scenario slowed = healthy;
  slowed.fault = fault;
  Scenario timed = slowed;
  timed.timings = true;

  fmt::print("\n| Judging 16,384 GPUs, in CPU time | Median | p95 (under {} ms) | Worst |\n|---|---|---|---|\n",
             most_ms);
  bool met = true;
  for (const auto& [what, scenario] : {std::pair("Healthy", healthy),
                                       {"With a straggler", slowed},
                                       {"And with every rank's timings, a step a second", timed}}) {
    const Outcome outcome = run_trial(scenario);
    const auto ms = [&](double share) { return 1000 * quantile(outcome.judge_seconds, share); };
    const bool right = outcome.score.found == scenario.fault.has_value();
    fmt::print("| {}{} | {:.1f} ms | {:.1f} ms | {:.1f} ms |\n", what, right ? "" : ", which is missed", ms(0.5),
               ms(0.95), ms(1));
    met &= right && ms(0.95) < most_ms;
  }
  return met;
}

}  // namespace gpuvigil::bench
