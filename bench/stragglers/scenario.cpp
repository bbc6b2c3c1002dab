#include "scenario.hpp"

#include <algorithm>
#include <cmath>

namespace gpuvigil::bench {
namespace {

// A power of two. Small jobs are the more common, and large ones hold most of the GPUs.
size_t draw_size(Dice& dice, size_t least, size_t most) {
  const double doublings = std::log2(static_cast<double>(most) / static_cast<double>(least)) + 1;
  return least << static_cast<unsigned>(doublings * std::pow(dice.between(0, 1), 1.6));
}

// An A100 then runs 5 to 18% below its full clock.
double capped_load(Dice& dice) { return dice.between(1.1, 1.5); }

}  // namespace

Scenario draw_healthy(Dice& dice, Quirk quirk, size_t most_gpus) {
  constexpr std::array<size_t, 10> common_models{0, 0, 0, 0, 1, 1, 1, 2, 3, 4};
  Scenario job{.seed = dice.next(), .quirk = quirk, .model = common_models.at(below(dice, common_models.size()))};
  const size_t per_node = models.at(job.model).per_node;
  job.gpus = draw_size(dice, quirk == Quirk::pipeline || quirk == Quirk::mixed_models ? 4 : 2, most_gpus);
  job.step_seconds = 0.2 * std::pow(40, dice.between(0, 1));
  const bool capped = quirk == Quirk::power_cap || (quirk != Quirk::none && chance(dice, 0.5));
  job.load = capped ? capped_load(dice) : dice.between(0.5, 0.9);
  if (quirk == Quirk::power_cap && chance(dice, 0.4)) job.limit = dice.between(0.6, 0.9);
  job.spins = chance(dice, 0.75);
  job.timings = chance(dice, 0.33);
  job.profiling = chance(dice, 0.5);
  job.counters = chance(dice, 0.5);
  if (quirk == Quirk::offload) job.step_seconds = dice.between(8, 30);
  if (!job.one_job()) {
    job.gpus = per_node;
    job.timings = false;
  }
  return job;
}

Scenario draw_faulty(Dice& dice, Cause cause, Shape shape, double deficit, size_t most_gpus) {
  const auto fits = [&](const Scenario& job) {
    const Model& model = models.at(job.model);
    // A GPU that is the only one of its model has no peer.
    if (job.quirk == Quirk::mixed_models && job.gpus < 4 * model.per_node) return false;
    if (cause == Cause::nvlink && (model.nvlinks == 0 || job.quirk == Quirk::mixed_models)) return false;
    if (cause == Cause::power_cap && job.load < 1) return false;
    if (shape == Shape::two_gpus) return job.gpus == 2;
    if (shape == Shape::whole_node || cause == Cause::infiniband) return job.gpus >= 2 * model.per_node;
    return job.gpus >= (shape == Shape::several ? 8 : 4);
  };
  Scenario job;
  do {
    // Half are in plain jobs, and half on top of something that makes sound GPUs differ.
    const size_t quirks = chance(dice, 0.5) ? 2 : static_cast<size_t>(Quirk::offload);
    job = draw_healthy(dice, static_cast<Quirk>(below(dice, quirks)), most_gpus);
  } while (!fits(job));
  job.starts = shape != Shape::from_the_start;
  const double onset = job.starts ? std::floor(dice.between(120, 240)) + (job.quirk == Quirk::warm_up ? 240 : 0) : 0;
  job.fault = Fault{.cause = cause, .shape = shape, .deficit = deficit, .onset = onset, .variant = chance(dice, 0.5)};
  job.seconds = onset + 600;
  return job;
}

}  // namespace gpuvigil::bench
