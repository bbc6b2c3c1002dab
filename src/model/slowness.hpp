#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuvigil {

// Why a job waits. The numbers are stored: add at the end.
enum class Cause : uint8_t {
  unexplained_clock,
  sw_thermal,
  hw_thermal,
  power_brake,
  hw_slowdown,
  power_limit,
  applications_clock,
  power_cap,
  pcie_link,
  nvlink,
  infiniband,
  long_compute,
  // From here on no hardware is at fault.
  host,
  hung,
  heavy_stage,
  uneven_steps,
  heavy_work,
};

// By Cause. They are in the JSON.
inline constexpr std::array<std::string_view, 17> cause_names{"clock-deficit",
                                                              "thermal-software",
                                                              "thermal-hardware",
                                                              "power-brake",
                                                              "hw-slowdown",
                                                              "power-limit",
                                                              "applications-clock",
                                                              "power-cap",
                                                              "pcie-link",
                                                              "nvlink",
                                                              "infiniband",
                                                              "long-compute",
                                                              "host",
                                                              "hung",
                                                              "heavy-stage",
                                                              "uneven-steps",
                                                              "heavy-work"};

constexpr std::string_view name(Cause cause) { return cause_names.at(static_cast<size_t>(cause)); }

// A reading beside the same one of the peers.
struct Contrast {
  std::string what;  // With its unit, as a field's name has it: "sm_clock_mhz", "compute_seconds".
  double value = 0;
  double peers = 0;
};

// What a finding about a job's speed says beyond its words.
struct Slowness {
  Cause cause{};
  std::string job;  // "job 7 (alice)", "JobSet ml/train". Empty where the input names none.
  std::optional<unsigned> rank;
  std::optional<unsigned> world_size;
  std::optional<unsigned> stage;
  std::string since;  // A time, or "step 16". Empty if the input does not say.
  std::optional<double> seconds;
  unsigned peers = 0;
  unsigned signals = 1;  // Independent ones.
  std::vector<Contrast> contrasts;

  // Estimates for the whole job, so those of its stragglers do not add up.
  std::optional<double> slowdown_percent;  // Of its throughput.
  std::optional<double> gpu_hours_lost;
};

}  // namespace gpuvigil
