#include "prometheus/dcgm_health.hpp"

#include <algorithm>
#include <array>

namespace gpuvigil::prometheus {
namespace {

struct Translation {
  std::string_view rule;
  std::string_view code;  // Empty for any.
  std::string_view watch;
  std::string_view error;
};

// The first that fits counts. A rule that is not here is about no fault of the hardware.
constexpr std::array translations{
    Translation{"xid", "79", "PCIE", "DCGM_FR_FALLEN_OFF_BUS"},
    Translation{"xid", "48", "MEM", "DCGM_FR_VOLATILE_DBE_DETECTED"},
    Translation{"xid", "63", "MEM", "DCGM_FR_PENDING_ROW_REMAP"},
    Translation{"xid", "64", "MEM", "DCGM_FR_ROW_REMAP_FAILURE"},
    Translation{"xid", "95", "MEM", "DCGM_FR_UNCONTAINED_ERROR"},
    Translation{"xid", "74", "NVLINK", "DCGM_FR_NVLINK_ERROR_CRITICAL"},
    Translation{"xid", "", "DRIVER", "DCGM_FR_XID_ERROR"},
    Translation{"gpu-lost", "", "PCIE", "DCGM_FR_FALLEN_OFF_BUS"},
    Translation{"gpu-init", "", "DRIVER", "DCGM_FR_NVML_API"},
    Translation{"unreadable", "", "DRIVER", "DCGM_FR_FIELD_QUERY"},
    Translation{"driver", "", "DRIVER", "DCGM_FR_NVML_API"},
    Translation{"recovery-action", "reboot", "DRIVER", "DCGM_FR_GPU_RECOVERY_REBOOT"},
    Translation{"recovery-action", "", "DRIVER", "DCGM_FR_GPU_RECOVERY_RESET"},
    Translation{"sxid", "", "NVLINK", "DCGM_FR_SXID_ERROR"},
    Translation{"pcie-aer", "", "PCIE", "DCGM_FR_TOO_MANY_ERRORS"},
    Translation{"pcie-link", "width", "PCIE", "DCGM_FR_PCIE_WIDTH"},
    Translation{"pcie-link", "", "PCIE", "DCGM_FR_PCIE_GENERATION"},
    Translation{"ecc", "", "MEM", "DCGM_FR_VOLATILE_DBE_DETECTED"},
    Translation{"row-remap", "failed", "MEM", "DCGM_FR_ROW_REMAP_FAILURE"},
    Translation{"row-remap", "unrepairable", "MEM", "DCGM_FR_FAULTY_MEMORY"},
    Translation{"row-remap", "", "MEM", "DCGM_FR_PENDING_ROW_REMAP"},
    Translation{"retired-pages", "pending", "MEM", "DCGM_FR_PENDING_PAGE_RETIREMENTS"},
    Translation{"retired-pages", "", "MEM", "DCGM_FR_RETIRED_PAGES_LIMIT"},
    Translation{"sram-threshold", "", "MEM", "DCGM_FR_SRAM_THRESHOLD"},
    Translation{"hw-slowdown", "", "THERMAL", "DCGM_FR_CLOCK_THROTTLE_THERMAL"},
    Translation{"thermal-slowdown", "", "THERMAL", "DCGM_FR_CLOCK_THROTTLE_THERMAL"},
    Translation{"temperature", "", "THERMAL", "DCGM_FR_TEMP_VIOLATION"},
    Translation{"power-brake", "", "POWER", "DCGM_FR_CLOCK_THROTTLE_POWER"},
    Translation{"power-limit", "", "POWER", "DCGM_FR_ENFORCED_POWER_LIMIT"},
    Translation{"nvlink", "", "NVLINK", "DCGM_FR_NVLINK_DOWN"},
    Translation{"fabric", "", "NVLINK", "DCGM_FR_FABRIC_PROBE_STATE"},
    Translation{"inforom", "", "INFOROM", "DCGM_FR_CORRUPT_INFOROM"},
    Translation{"error-growth", "ecc", "MEM", "DCGM_FR_SBE_THRESHOLD_VIOLATION"},
    Translation{"error-growth", "nvlink", "NVLINK", "DCGM_FR_NVLINK_ERROR_THRESHOLD"},
    Translation{"error-growth", "", "PCIE", "DCGM_FR_PCI_REPLAY_RATE"},
    Translation{"recurrence", "", "ALL", "DCGM_FR_TOO_MANY_ERRORS"},
    Translation{"gpu-count", "", "ALL", "DCGM_FR_DEVICE_COUNT_MISMATCH"},
};

}  // namespace

std::vector<HealthWatch> health_watches(const GpuId& gpu, const std::vector<Finding>& findings) {
  std::vector<HealthWatch> watches{{"PCIE"},    {"NVLINK"},  {"PMU"},   {"MCU"},    {"MEM"}, {"SM"},
                                   {"INFOROM"}, {"THERMAL"}, {"POWER"}, {"DRIVER"}, {"ALL"}};
  for (const Finding& finding : findings) {
    const auto* found = std::ranges::find_if(translations, [&](const Translation& row) {
      return row.rule == finding.rule && (row.code.empty() || row.code == finding.code);
    });
    if (found == translations.end() || (finding.gpu && finding.gpu != gpu)) continue;
    const int result = 10 * static_cast<int>(finding.severity);
    for (HealthWatch& watch : watches) {
      if ((watch.name == found->watch || watch.name == "ALL") && result > watch.result)
        watch = {watch.name, found->error, result};
    }
  }
  return watches;
}

}  // namespace gpuvigil::prometheus
