#include "sim/sensors.hpp"

#include <algorithm>
#include <cmath>

#include "uplink/summariser.hpp"

namespace gpuvigil::sim {
namespace {

using enum Field;

constexpr size_t samples = 10;
constexpr double idle_temperature = 33;
constexpr double clock_step_mhz = 15;

constexpr size_t place_of(Field field) {
  return static_cast<size_t>(std::ranges::find(summary_fields, field, &SummaryField::field) - summary_fields.begin());
}

}  // namespace

// A board's two rows of four differ by 13 degrees, and one GPU in 16 runs hotter. Clocks at the cap span 3.5%, and
// power below it about 10%.
Sensors::Sensors(uint64_t seed, unsigned index)
    : dice_({seed, index}),
      loaded_temperature_((index % 2 == 0 ? 56 : 69) + dice_.between(-3, 3)),
      clock_share_(dice_.between(0.9825, 1.0175)),
      power_share_(dice_.between(0.95, 1.05)) {
  if (dice_.next() % 16 == 0) loaded_temperature_ += 10;
}

GpuSummary Sensors::sample(const GpuKind& kind, const std::optional<Job>& job,
                           std::span<const FaultKind* const> faults) {
  const Job load = job.value_or(Job{.power_share = kind.idle_power / kind.power_limit});
  double speed = 1;
  double settles_at =
      job ? idle_temperature + (loaded_temperature_ - idle_temperature) * load.power_share : idle_temperature;
  GpuSummary summary{.reasons = !job ? 0x1U : load.at_cap ? 0x4U : 0U};
  for (const FaultKind* fault : faults) {
    speed = std::min(speed, fault->clock_share);
    settles_at = std::max(settles_at, fault->temperature);
    *summary.reasons |= fault->reasons;
  }
  const bool capped = load.at_cap && speed == 1;
  const double clock =
      !job ? kind.idle_clock : (load.at_cap ? kind.capped_clock * clock_share_ : kind.top_clock) * speed;
  const double power = kind.power_limit * load.power_share * (capped ? 1 : power_share_ * (job ? std::sqrt(speed) : 1));
  // It wanders, and takes about half a minute to follow the load.
  temperature_ = temperature_.value_or(settles_at) * 0.7 + settles_at * 0.3 + 0.5 * dice_.normal();

  const auto measure = [&](Field field, double mean, double deviation, double highest, double grain = 0) {
    std::array<int32_t, samples> values{};
    for (int32_t& value : values) {
      const double read = std::clamp(deviation > 0 ? mean + deviation * dice_.normal() : mean, 0.0, highest);
      value = uplink::steps_of(place_of(field), grain > 0 ? std::round(read / grain) * grain : read);
    }
    summary.spreads.at(place_of(field)) = uplink::spread_of(values);
  };
  measure(temperature_celsius, *temperature_, job ? 0.7 : 0.2, 110);
  measure(memory_temperature_celsius, *temperature_ + 6, job ? 0.5 : 0.2, 110);
  measure(power_watts, power, power * (capped ? 0.02 : job ? 0.08 : 0.005), kind.power_limit * 1.1);
  // At the cap it also drifts from one summary to the next, so that medians do not smooth it all away.
  const double waver = load.at_cap ? clock * 0.01 : 0;
  measure(sm_clock_mhz, clock + 1.2 * waver * dice_.normal(), 2.2 * waver, kind.top_clock, clock_step_mhz);
  measure(memory_clock_mhz, kind.memory_clock, 0, kind.memory_clock);
  measure(utilization_percent, load.utilization, job && !load.at_cap ? 6 : 0, 100);
  measure(memory_used_mib, kind.memory_mib * load.memory_share, 0, kind.memory_mib);
  if (!kind.profiles) return summary;
  const double busy = load.utilization / 100;
  measure(sm_activity_ratio, 0.88 * busy, 0.04 * busy, 1);
  measure(sm_occupancy_ratio, 0.31 * busy, 0.02 * busy, 1);
  measure(tensor_activity_ratio, load.tensor_activity, 0.05 * busy, 1);
  measure(dram_activity_ratio, 0.41 * busy * speed, 0.04 * busy, 1);
  return summary;
}

}  // namespace gpuvigil::sim
