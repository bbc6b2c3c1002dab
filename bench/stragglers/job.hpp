#pragma once

#include <span>
#include <vector>

#include "model/port.hpp"
#include "model/timings.hpp"
#include "scenario.hpp"

namespace gpuvigil::bench {

// The bits of clock_event_reasons.
namespace reason {
inline constexpr uint32_t idle = 0x1, set_clocks = 0x2, power_cap = 0x4, hw_slowdown = 0x8, sw_thermal = 0x20,
                          hw_thermal = 0x40, power_brake = 0x80;
// Those whose time a driver counts.
inline constexpr std::array counted{power_cap, sw_thermal, hw_thermal, power_brake};
}  // namespace reason

// What NVML says of a GPU. Activities are in thousandths.
struct Sample {
  enum Gauge : uint8_t { celsius, watts, mhz, utilization, memory_mib, sm_activity, tensor_activity, dram_activity };

  std::array<int32_t, 8> gauges{};
  uint32_t reasons = 0;
  std::array<int32_t, reason::counted.size()> seconds_held{};
  int32_t limit_watts = 0;
  int32_t applications_mhz = 0;  // Zero where there is none.
  int32_t pcie_generation = 0;
  int32_t pcie_width = 16;
  int32_t pcie_replays = 0;
  int32_t nvlinks = 0;
  int32_t nvlink_errors = 0;
  int32_t nvlink_recoveries = 0;
};

// By Sample::Gauge: its place in summary_fields.
inline constexpr std::array<size_t, 8> gauge_places{0, 2, 3, 5, 6, 7, 9, 10};

// A synchronous job, second by second. In each step a rank is late on its host, computes, and then waits for the
// slowest. Power goes with the clock to the power of 2.4, and a GPU that would draw more than its limit lowers its
// clock for as long as it computes.
class Job {
 public:
  struct Rank {
    const Model* model = nullptr;
    size_t node = 0;
    bool faulty = false;
    Sample sample;
    RankSteps timings;  // Whoever reads the steps clears them.

    // What it is.
    double work = 1;       // For each step, beside a usual rank's.
    double intensity = 1;  // Of that work.
    double leakage = 1;    // Its power for the same work, beside a usual chip's.
    double boost_mhz = 0;
    double slowness = 1;  // Its time for the same work at the same clock.
    double warmth = 0;    // In degrees above a usual slot.
    double dips = 0;
    double starts = 0;
    double ends = never;
    std::optional<double> own_share;  // It is in another job, and computes for this share of the time.
    bool warm = false;

    // What its load and its fault make of that.
    double usual_mhz = 0;    // Of a usual chip with its work.
    double cap_mhz = 0;      // At which it would draw its limit.
    double ceiling_mhz = 0;  // Above which it does not go.
    double ceiling_watts = 0;
    double drag = 1;  // On its compute time.
    uint32_t held_by = 0;
    double pulses = 0;  // The share of the time at half its clock.

    // In this step. The shares are of the step.
    double late = 0;
    double busy = 0;
    double compute_seconds = 0;
    double mhz = 0;
    double watts = 0;
    double tensor = 0;

    double jitter = 0;
    double celsius = 35;
    bool pulsing = false;
  };

  struct Node {
    size_t first = 0;
    size_t count = 0;
    double offset = 0;  // Of its samples within a second.
    double silent_until = 0;
    std::vector<Port> ports;
  };

  explicit Job(const Scenario& scenario);

  // Moves every rank's sample on by a second.
  void advance();

  std::span<Rank> ranks() { return ranks_; }
  std::span<const Node> nodes() const { return nodes_; }

  // The share of its throughput that the fault has cost in the steps since its onset.
  double slowdown() const { return slowed_seconds_ > 0 ? 1 - sound_seconds_ / slowed_seconds_ : 0; }

 private:
  // Where the last second lies among the turns of computing and waiting.
  struct Window {
    double turns = 0;
    double whole = 0;
    double from = 0;
    double to = 0;

    double share(double start, double length) const;
  };

  // Of the last second.
  struct Activity {
    double computing = 0;
    double spinning = 0;
    bool computes_now = false;
    bool loaded = true;
  };

  // job_layout.cpp
  void lay_out();
  void divide_into_stages();
  void stagger_starts();
  void vary_silicon();
  void add_quirk();
  void choose_culprits();

  // job.cpp
  bool suffers(Cause cause) const { return faulting_ && scenario_.fault->cause == cause; }
  void settle(Rank& rank) const;
  void apply_fault(Rank& rank, double usual_mhz, double& demand) const;
  void follow_the_script();
  void begin_step();
  void end_step();
  Activity activity(const Rank& rank, const Window& window) const;
  void read_clock(Rank& rank, const Activity& activity);
  void read_load(Rank& rank, const Activity& activity);
  void read_links(Rank& rank, const Activity& activity);
  void read_ports(Node& node);
  bool flaps_now() const;

  Scenario scenario_;
  Dice dice_;
  std::vector<Rank> ranks_;
  std::vector<Node> nodes_;

  double clock_bound_ = 0;  // The share of compute time that follows the clock.
  double collective_ = 0;   // These two are shares of a usual rank's compute time.
  double input_ = 0;
  double step_noise_ = 0.01;
  double turns_per_step_ = 1;  // Microbatches.
  double training_from_ = 0;
  double training_until_ = never;
  double checkpoint_seconds_ = 0;
  double cycle_seconds_ = never;  // Between checkpoints, or evaluations.
  double flap_seconds_ = 30;

  double time_ = 0;
  bool faulting_ = false;
  bool evaluating_ = false;
  bool saving_ = false;
  double steps_ = 0;
  double step_seconds_ = 1;
  double stood_seconds_ = 0;  // In this step.
  double sound_seconds_ = 0;
  double slowed_seconds_ = 0;
  double sound_step_seconds_ = 0;
};

}  // namespace gpuvigil::bench
