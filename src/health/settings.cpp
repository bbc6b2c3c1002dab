#include "health/settings.hpp"

#include <array>

namespace gpuvigil::health {

std::span<const Threshold> all_thresholds() {
  static constexpr std::array thresholds{
      Threshold{"busy_percent", &Settings::busy_percent, 1, 100, "straggler pcie-link",
                "The utilization from which a GPU counts as busy."},
      Threshold{"straggler_clock_percent", &Settings::straggler_clock_percent, 1, 100, "straggler",
                "How far below its busy siblings' median a clock must be."},
      Threshold{"temperature_margin_celsius", &Settings::temperature_margin_celsius, -50, 100, "temperature",
                "Warn when no more than this is left to the GPU's operating limit."},
      Threshold{"temperature_celsius", &Settings::temperature_celsius, 0, 200, "temperature",
                "Warn from this temperature where the input gives no limit."},
      Threshold{"power_limit_percent", &Settings::power_limit_percent, 0, 100, "power-limit",
                "How far a power limit may differ from its siblings'."},
      Threshold{"uncorrectable_errors", &Settings::uncorrectable_errors, 1, 1e9, "ecc",
                "The uncorrectable errors since the driver loaded that call for a reset."},
      Threshold{"retired_pages", &Settings::retired_pages, 1, 1e9, "retired-pages",
                "The retired pages that call for a new GPU."},
      Threshold{"aer_corrected_errors", &Settings::aer_corrected_errors, 1, 1e9, "pcie-aer",
                "The corrected errors in a log, and in each day that they span, that call for a look."},
      Threshold{"incident_seconds", &Settings::incident_seconds, 0, 86400, "xid sxid",
                "Log lines about one GPU that are this close are one incident."},
      Threshold{"lasting_samples", &Settings::lasting_samples, 1, 1e9,
                "hw-slowdown thermal-slowdown temperature straggler pcie-link",
                "In looped output, the samples in a row that keep a condition active after it has passed."},
  };
  return thresholds;
}

}  // namespace gpuvigil::health
