#include "health/settings.hpp"

#include <array>

namespace gpuvigil::health {

std::span<const Threshold> all_thresholds() {
  static constexpr std::array thresholds{
      Threshold{"busy_percent", &Settings::busy_percent, 1, 100, "straggler pcie-link busy-without-job",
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
      Threshold{"lasting_seconds", &Settings::lasting_seconds, 0, 1e9,
                "thermal-slowdown hw-slowdown temperature straggler pcie-link fabric nvlink power-limit fan "
                "scheduler-count",
                "How long the agent must see the condition before it warns."},
      Threshold{"confirm_seconds", &Settings::confirm_seconds, 0, 1e9,
                "hw-slowdown power-brake temperature fabric unreadable gpu-count",
                "How long the agent must see a condition that can be a blip before it calls it critical."},
      Threshold{"clear_seconds", &Settings::clear_seconds, 0, 1e9, "",
                "How long a condition must be gone before the agent closes its finding."},
      Threshold{"quiet_seconds", &Settings::quiet_seconds, 0, 1e9, "xid sxid pcie-aer",
                "How long after its last line the agent closes a logged event that is no warning."},
      Threshold{"ecc_errors_per_minute", &Settings::ecc_errors_per_minute, 1, 1e9, "error-growth",
                "The corrected memory errors in a minute that call for a look."},
      Threshold{"pcie_replays_per_minute", &Settings::pcie_replays_per_minute, 1, 1e9, "error-growth",
                "The PCIe replays in a minute that call for a look."},
      Threshold{"nvlink_errors_per_minute", &Settings::nvlink_errors_per_minute, 1, 1e9, "error-growth",
                "The NVLink CRC errors, or replays, in a minute that call for a look."},
      Threshold{"nvlink_recoveries_per_minute", &Settings::nvlink_recoveries_per_minute, 1, 1e9, "error-growth",
                "The NVLink recoveries in a minute that call for a look."},
      Threshold{"recurrence_resets", &Settings::recurrence_resets, 1, 1e9, "recurrence",
                "The resets or reboots after which the same fault calls for a new GPU."},
      Threshold{"recurrence_days", &Settings::recurrence_days, 1, 36500, "recurrence",
                "How long a fault that a reset ended is remembered."},
      Threshold{"no_job_seconds", &Settings::no_job_seconds, 0, 1e9, "busy-without-job",
                "How long a GPU must be in use with no job."},
      Threshold{"held_memory_mib", &Settings::held_memory_mib, 1, 1e9, "busy-without-job idle-allocation",
                "The memory from which a process counts as using a GPU or a MIG instance."},
      Threshold{"idle_seconds", &Settings::idle_seconds, 0, 1e9, "idle-allocation",
                "How long a job must leave its GPU idle."},
      Threshold{"idle_percent", &Settings::idle_percent, 0, 100, "idle-allocation",
                "The utilization below which a GPU is idle."},
      Threshold{"idle_power_percent", &Settings::idle_power_percent, 0, 100, "busy-without-job idle-allocation",
                "Under MIG, the share of its power limit up to which a GPU is idle."},
  };
  return thresholds;
}

}  // namespace gpuvigil::health
