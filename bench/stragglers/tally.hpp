#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "parts.hpp"
#include "trial.hpp"

namespace gpuvigil::bench {

// The outcomes of some jobs, which must outlive it.
class Tally {
 public:
  using Test = std::function<bool(const Outcome&)>;
  using Measure = std::function<double(const Outcome&)>;

  explicit Tally(std::span<const Outcome> outcomes);

  Tally where(const Test& test) const;
  size_t size() const { return outcomes_.size(); }
  double sum(const Measure& measure) const;
  double mean(const Measure& measure) const { return sum(measure) / static_cast<double>(std::max<size_t>(1, size())); }
  double quantile(const Measure& measure, double share) const;

 private:
  Tally() = default;

  std::vector<const Outcome*> outcomes_;
};

inline bool was_found(const Outcome& outcome) { return outcome.score.found; }

// Those that lower a clock.
inline constexpr size_t clock_causes = static_cast<size_t>(Cause::power_cap) + 1;

// run_trial(), with a line on standard error for a verbose run's mistakes.
Outcome examine(const Scenario& scenario, const Options& options);

// The ends of the 95% interval of a Poisson count's mean, by Byar's approximation.
std::pair<double, double> poisson_interval(double count);

}  // namespace gpuvigil::bench
