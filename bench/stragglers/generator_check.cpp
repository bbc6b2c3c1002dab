#include <fmt/format.h>

#include <algorithm>

#include "baselines.hpp"
#include "gatherer.hpp"
#include "parts.hpp"

namespace gpuvigil::bench {
namespace {

constexpr size_t gpus = 8;
constexpr size_t log_seconds = 270;

using Series = std::array<std::vector<double>, gpus>;

std::array<double, gpus> medians(const Series& series, size_t from, size_t seconds) {
  std::array<double, gpus> result{};
  for (size_t i = 0; i < gpus; ++i) {
    const auto window = std::span(series.at(i)).subspan(from, seconds);
    result.at(i) = quantile({window.begin(), window.end()}, 0.5);
  }
  return result;
}

// In percent, of the lowest beside the median of the others.
double worst_deficit(std::array<double, gpus> clocks) {
  std::ranges::sort(clocks);
  return 100 * (1 - clocks[0] / clocks[gpus / 2]);
}

double range(const Series& series) {
  const auto [lowest, highest] = std::ranges::minmax(medians(series, 0, log_seconds));
  return highest - lowest;
}

struct Figure {
  std::string_view what;
  double real = 0;
  std::vector<double> simulated;
};

// Of a public log of 8 A100s that trained at their cap for 270 s.
bool noise_matches(Dice& dice) {
  std::array figures{Figure{"Worst clock deficit of one sample, %", 10.2},
                     Figure{"Of a 10 s median, %", 6.7},
                     Figure{"Of a 30 s median, %", 3.5},
                     Figure{"Of a 60 s median, %", 2.9},
                     Figure{"Seconds with a deficit over 5%", 70},
                     Figure{"Range of the GPUs' clocks, MHz", 45},
                     Figure{"Range of their temperatures, C", 15}};
  for (int run = 0; run < 100; ++run) {
    Job job({.seed = dice.next(), .model = 1, .gpus = gpus, .step_seconds = 0.5, .load = 1.22, .starts = false});
    Series clocks;
    Series temperatures;
    for (size_t second = 0; second < log_seconds; ++second) {
      job.advance();
      for (size_t i = 0; i < gpus; ++i) {
        clocks.at(i).push_back(job.ranks()[i].sample.gauges[Sample::mhz]);
        temperatures.at(i).push_back(job.ranks()[i].sample.gauges[Sample::celsius]);
      }
    }
    auto figure = figures.begin();
    double over = 0;
    for (const size_t seconds : {1U, 10U, 30U, 60U}) {
      double worst = 0;
      for (size_t from = 0; from + seconds <= log_seconds; from += seconds) {
        const double deficit = worst_deficit(medians(clocks, from, seconds));
        worst = std::max(worst, deficit);
        over += seconds == 1 && deficit > 5 ? 1 : 0;
      }
      figure++->simulated.push_back(worst);
    }
    for (const double value : {over, range(clocks), range(temperatures)}) figure++->simulated.push_back(value);
  }
  fmt::print("\n| 8 A100s at their cap | A real log | Simulated: median | p5 to p95 |\n|---|---|---|---|\n");
  bool noisy_enough = true;
  for (const auto& [what, real, simulated] : figures) {
    fmt::print("| {} | {} | {:.1f} | {:.1f} to {:.1f} |\n", what, real, quantile(simulated, 0.5),
               quantile(simulated, 0.05), quantile(simulated, 0.95));
    noisy_enough &= quantile(simulated, 0.95) >= real;
  }
  return noisy_enough;
}

}  // namespace

bool check_generator(const Options& options) {
  Dice dice({options.seed}, "generator");
  const bool noisy_enough = noise_matches(dice);
  size_t jobs = 0;
  size_t agreed = 0;
  for (auto cause = Cause{}; cause <= Cause::hung; cause = static_cast<Cause>(std::to_underlying(cause) + 1)) {
    for (const int period : {1, 1, 10}) {
      Scenario scenario = draw_faulty(dice, cause, Shape::one_gpu, 0.3, 16);
      scenario.period = period;
      scenario.seconds = scenario.fault->onset + 100;
      ++jobs;
      agreed += agrees_with_agent(scenario) ? 1 : 0;
    }
  }
  fmt::print("\nThe summaries are the same as the agent's own in {} of {} jobs.\n", agreed, jobs);
  return noisy_enough && agreed == jobs;
}

}  // namespace gpuvigil::bench
