#include "sim/steps.hpp"

#include <algorithm>

#include "sim/dice.hpp"

namespace gpuvigil::sim {
namespace {

constexpr double seconds_between_steps = 2;
constexpr double earliest_seconds = -86400;

// As shares of a step's compute.
constexpr double collective_share = 0.1;
constexpr double jitter = 0.01;

uint64_t step_at(double seconds) { return static_cast<uint64_t>((seconds - earliest_seconds) / seconds_between_steps); }

}  // namespace

std::vector<StepTiming> steps_between(double from, double to, const Job& job, unsigned rank, const Hindrance& own,
                                      double job_speed) {
  std::vector<StepTiming> steps;
  if (job_speed == 0) return steps;
  const double usual = Dice({job.id}).between(0.2, 0.4);
  const double lasting = Dice({job.id, rank}).between(0.985, 1.015);
  const double whole = usual / job_speed + usual * collective_share;
  for (uint64_t step = step_at(from) + 1; step <= step_at(to); ++step) {
    const double compute = usual * lasting * (1 + jitter * Dice({job.id, rank, step}).normal()) / own.clock_share;
    // A rank whose input is late comes last to the collective, though it computes no longer.
    steps.push_back({step, compute, own.late ? usual * collective_share : std::max(0.0, whole - compute)});
  }
  return steps;
}

}  // namespace gpuvigil::sim
