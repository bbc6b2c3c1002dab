#include <fmt/format.h>

#include "tally.hpp"

namespace gpuvigil::bench {
namespace {

// Recall and the median delay, for one GPU's slow clock of each cause in turn, from telemetry alone.
std::string cell(const Options& options, int percent, int period, double seconds) {
  // The same jobs in every cell.
  Dice dice({options.seed}, "sweep");
  std::vector<Outcome> outcomes;
  for (size_t i = 0; i < clock_causes * (options.quick ? 2 : 12); ++i) {
    Scenario scenario = draw_faulty(dice, static_cast<Cause>(i % clock_causes), Shape::one_gpu, percent / 100.0, 64);
    scenario.period = period;
    scenario.timings = false;
    scenario.fault->seconds = seconds;
    outcomes.push_back(run_trial(scenario));
  }
  const Tally tally(outcomes);
  const Tally found = tally.where(was_found);
  if (found.size() == 0) return " 0 |";
  return fmt::format(" {:.2f} in {:.0f} s |", tally.mean(was_found), found.quantile(&Outcome::delay, 0.5));
}

}  // namespace

bool sweep(const Options& options) {
  fmt::print("\n| Clock deficit | A sample every 1 s | 10 s | 30 s | 60 s |\n|---|---|---|---|---|\n");
  for (const int percent : {3, 5, 10, 15, 20, 25, 45}) {
    fmt::print("| {}% |", percent);
    for (const int period : {1, 10, 30, 60}) fmt::print("{}", cell(options, percent, period, never));
    fmt::print("\n");
  }
  fmt::print("\n| Clock deficit | Lasting 10 s | 20 s | 40 s | 60 s | 120 s |\n|---|---|---|---|---|---|\n");
  for (const int percent : {15, 25, 45}) {
    fmt::print("| {}% |", percent);
    for (const int seconds : {10, 20, 40, 60, 120}) fmt::print("{}", cell(options, percent, 1, seconds));
    fmt::print("\n");
  }
  return true;
}

}  // namespace gpuvigil::bench
