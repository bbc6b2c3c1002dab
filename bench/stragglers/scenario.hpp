#pragma once

#include <array>
#include <limits>
#include <optional>
#include <string_view>

#include "model/slowness.hpp"
#include "sim/dice.hpp"

// What a simulated job is, and what goes wrong in it.
namespace gpuvigil::bench {

using sim::Dice;

inline constexpr double never = std::numeric_limits<double>::infinity();

inline bool chance(Dice& dice, double share) { return dice.between(0, 1) < share; }
inline size_t below(Dice& dice, size_t count) { return dice.next() % count; }

struct Model {
  std::string_view name;
  double speed = 1;  // Beside an H100's.
  double boost_mhz = 0;
  double boost_spread = 0;  // Between cards, as a standard deviation.
  double applications_mhz = 0;
  double dips = 0;  // The share of samples at the applications clock.
  double limit_watts = 0;
  double idle_watts = 0;  // With a program loaded.
  double spin_watts = 0;  // While it waits in a collective.
  int pcie_generation = 0;
  int nvlinks = 0;
  size_t per_node = 8;
};

inline constexpr std::array models{Model{"NVIDIA H100 80GB HBM3", 1, 1980, 0, 1980, 0, 700, 120, 150, 5, 18, 8},
                                   Model{"NVIDIA A100-SXM4-80GB", 0.45, 1410, 0, 1275, 0, 400, 70, 95, 4, 12, 8},
                                   Model{"Tesla V100-SXM2-16GB", 0.15, 1530, 0, 1312, 0.1, 300, 55, 70, 3, 6, 4},
                                   Model{"NVIDIA L40S", 0.4, 2520, 0, 2520, 0, 350, 80, 100, 4, 0, 4},
                                   Model{"NVIDIA GeForce RTX 4090", 0.3, 2730, 0.015, 0, 0, 450, 60, 95, 4, 0, 4}};

// What makes sound GPUs differ.
enum class Quirk : uint8_t {
  none,
  power_cap,
  pipeline,
  sequence_length,
  checkpoints,
  experts,
  warm_up,
  mixed_models,
  silicon,
  warm_gpu,
  phases,
  gaps,
  // No fault is drawn on top of those from here on.
  offload,
  idle_neighbour,
  busy_neighbour,
};

inline constexpr std::array<std::string_view, 15> quirk_names{"None, below the power cap",
                                                              "A uniform power cap",
                                                              "Pipeline stages",
                                                              "Sequence lengths",
                                                              "Checkpoints on rank 0",
                                                              "Mixture of experts",
                                                              "Staggered warm-up and end",
                                                              "Mixed models",
                                                              "Silicon",
                                                              "A warm GPU",
                                                              "Training and evaluation in turn",
                                                              "Gaps in the reports",
                                                              "CPU offload",
                                                              "Two jobs on a node, one near idle",
                                                              "Two busy jobs on a node"};

enum class Shape : uint8_t { one_gpu, from_the_start, two_gpus, whole_node, several };

inline constexpr std::array<std::string_view, 5> shape_names{"One GPU, in mid-run", "From the first sample",
                                                             "In a job of two GPUs", "A whole node", "Several at once"};

struct Fault {
  Cause cause{};  // `long_compute` has no flag and leaves the clock alone.
  Shape shape{};
  // The share lost: of the clock, of a rank's speed for `long_compute`, and of the job's for a link or the host.
  double deficit = 0;
  double onset = 0;
  double seconds = never;
  // A hardware slowdown pulses, a link flaps, a clock is locked, a late host shows in `compute_s`, a hung rank idles.
  bool variant = false;
};

struct Scenario {
  uint64_t seed = 0;
  Quirk quirk{};
  size_t model = 0;
  size_t gpus = 8;
  double seconds = 3600;
  int period = 1;  // Between samples.
  double step_seconds = 1;
  double load = 0.8;  // The power that it would draw at full clock, over the default limit.
  double limit = 1;   // Of all its GPUs, over the default.
  bool spins = true;  // Otherwise it waits on the host, where utilization falls.
  bool timings = false;
  bool profiling = false;
  bool counters = false;  // Of the time throttled.
  bool starts = true;     // Otherwise it is already running at the first sample.
  std::optional<Fault> fault;

  // Otherwise it is a node's saved file, which names no job.
  bool one_job() const { return quirk < Quirk::idle_neighbour; }
};

// An hour of a job of 2 to `most_gpus` GPUs.
Scenario draw_healthy(Dice& dice, Quirk quirk, size_t most_gpus = 1024);

// It ends ten minutes after the onset.
Scenario draw_faulty(Dice& dice, Cause cause, Shape shape, double deficit, size_t most_gpus = 1024);

}  // namespace gpuvigil::bench
