#include "tally.hpp"

#include <fmt/format.h>

#include <cmath>

namespace gpuvigil::bench {

Tally::Tally(std::span<const Outcome> outcomes) {
  for (const Outcome& outcome : outcomes) outcomes_.push_back(&outcome);
}

Tally Tally::where(const Test& test) const {
  Tally chosen;
  for (const Outcome* outcome : outcomes_) {
    if (test(*outcome)) chosen.outcomes_.push_back(outcome);
  }
  return chosen;
}

double Tally::sum(const Measure& measure) const {
  double total = 0;
  for (const Outcome* outcome : outcomes_) total += measure(*outcome);
  return total;
}

double Tally::quantile(const Measure& measure, double share) const {
  std::vector<double> values;
  for (const Outcome* outcome : outcomes_) values.push_back(measure(*outcome));
  return bench::quantile(std::move(values), share);
}

Outcome examine(const Scenario& scenario, const Options& options) {
  Outcome outcome = run_trial(scenario);
  outcome.judge_seconds = std::vector<double>();
  const auto& fault = scenario.fault;
  const bool late = fault && fault->cause < Cause::long_compute && outcome.delay > (fault->deficit < 0.25 ? 120 : 60);
  if (!options.verbose || (outcome.score.false_alarms == 0 && (!fault || (outcome.right_cause && !late))))
    return outcome;
  std::string line =
      fmt::format("{}: {} x {}, load {:.2f}, step {:.1f} s{}{}{}", quirk_names.at(std::to_underlying(scenario.quirk)),
                  scenario.gpus, models.at(scenario.model).name, scenario.load / scenario.limit, scenario.step_seconds,
                  scenario.spins ? "" : ", host wait", scenario.timings ? ", timings" : "",
                  scenario.profiling ? ", profiling" : "");
  if (fault) {
    line += fmt::format("; {}{} {:.0f}% at {} s, {}, cost {:.0f}%, found after {} s", name(fault->cause),
                        fault->variant ? "*" : "", 100 * fault->deficit, fault->onset,
                        shape_names.at(std::to_underlying(fault->shape)), outcome.slowdown_percent, outcome.delay);
  }
  fmt::print(stderr, "{}; {} false; {}\n", line, outcome.score.false_alarms, outcome.remark);
  return outcome;
}

std::pair<double, double> poisson_interval(double count) {
  const auto end = [](double n, double z) { return n * std::pow(1 - 1 / (9 * n) + z / (3 * std::sqrt(n)), 3); };
  return {count > 0 ? end(count, -1.96) : 0, end(count + 1, 1.96)};
}

}  // namespace gpuvigil::bench
