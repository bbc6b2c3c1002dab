#include "prometheus/dcgm_names.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "model/text.hpp"

namespace gpuvigil::prometheus {
namespace {

using enum DcgmSource::Kind;

constexpr std::string_view field_prefix = "DCGM_FI_";

struct Special {
  DcgmSource::Kind kind;
  std::string_view names;  // Without DCGM_.
};

constexpr std::array specials{
    Special{last_xid, "FI_DEV_XID_ERRORS|FI_DEV_XID_ERROR"},
    Special{used_ratio, "FI_DEV_FB_USED_PERCENT|FI_DEV_FB_USED_RATIO"},
    Special{gpu_count, "FI_DEV_COUNT|FI_SYSTEM_GPU_QUANTITY"},
    Special{index, "FI_DEV_NVML_INDEX"},
    Special{minor_number, "FI_DEV_MINOR_NUMBER|FI_DEV_GPU_MINOR_NUMBER"},
    Special{xid_count, "EXP_XID_ERRORS_COUNT"},
    Special{xid_total, "EXP_XID_ERRORS_TOTAL"},
    Special{clock_count, "EXP_CLOCK_EVENTS_COUNT|FI_EXP_CLOCK_THROTTLE_REASONS_COUNT"},
    Special{clock_total, "EXP_CLOCK_EVENTS_TOTAL"},
    Special{health, "EXP_GPU_HEALTH_STATUS"},
    Special{peers, "EXP_P2P_STATUS"},
    Special{driver, "FI_DRIVER_VERSION|FI_SYSTEM_DRIVER_VERSION"},
    Special{model, "FI_DEV_NAME|FI_DEV_GPU_NAME"},
    Special{uuid, "FI_DEV_UUID|FI_DEV_GPU_UUID"},
    Special{pci, "FI_DEV_PCI_BUSID|FI_DEV_PCI_BUS_ID"},
    Special{serial, "FI_DEV_SERIAL|FI_DEV_BOARD_SERIAL"},
    Special{vbios, "FI_DEV_VBIOS_VERSION"},
};

// Where a 1.x name is not the lower case of today's, without DEV_.
constexpr std::string_view renamed_since_1x =
    "memory_clock=MEM_CLOCK gpu_utilization=GPU_UTIL mem_copy_utilization=MEM_COPY_UTIL enc_utilization=ENC_UTIL "
    "dec_utilization=DEC_UTIL ecc_sbe_volatile_total=ECC_SBE_VOL_TOTAL ecc_dbe_volatile_total=ECC_DBE_VOL_TOTAL "
    "ecc_sbe_aggregate_total=ECC_SBE_AGG_TOTAL ecc_dbe_aggregate_total=ECC_DBE_AGG_TOTAL retired_pages_sbe=RETIRED_SBE "
    "retired_pages_dbe=RETIRED_DBE retired_pages_pending=RETIRED_PENDING "
    "nvlink_flit_crc_error_count_total=NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL "
    "nvlink_data_crc_error_count_total=NVLINK_CRC_DATA_ERROR_COUNT_TOTAL";

// How the names of DCGM 4.6 that we do not serve begin, after DCGM_FI_ and then after DEV_.
constexpr std::string_view unserved = "BIND_ CUDA_ GPU_TOPOLOGY_ IMEX_ NVML_VERSION PROCESS_NAME SYNC_BOOST SYSTEM_";
constexpr std::string_view unserved_of_profiling =
    "C2C_ DFMA_ DMMA_ FP16_ FP32_ FP64_ HMMA_ HOSTMEM_ IMMA_ INT_ MMA_ NVDEC NVJPG NVLINK_ NVOFA PCIE_ PEERMEM_ PIPE_ "
    "SM_CYCLES_";
constexpr std::string_view unserved_of_devices =
    "ACCOUNTING_ APP_ AUTOBOOST BANK BAR1_ BOARD_POWER_PROFILE_ BRAND C2C_ CC_MODE CLOCKS_ CONNECTX_ CPU_ CREATABLE_ "
    "CUDA_ DIAG_ ECC_ ENC_STATS ENFORCED_POWER_PROFILE_ FABRIC_ FBC_ GPM_ GPU_BRAND GPU_NVLINK_ GPU_VIRTUAL_ INFOROM_ "
    "MAX_VIDEO_ MEMORY_AFFINITY_ MEM_AFFINITY_ MIG_ MODULE_ NVLINK_ NVSWITCH_ OEM_ P2P_ PCI_ PCIE_ PLATFORM_ "
    "POWER_INFOROM_ PROCESS_ PWR_ REQUESTED_ SUPPORTED_ SXID_ SYSIO_ TOTAL_APP_ TOTAL_BASE_ VALID_ VGPU_ VIDEO_CLOCK "
    "VIRTUAL_MODE";

std::string modern_name(std::string_view old) {
  old.remove_prefix(sizeof "dcgm");
  for (const std::string_view pair : words(renamed_since_1x)) {
    if (const auto sides = split(pair, '='); sides.front() == old) return "DCGM_FI_DEV_" + std::string(sides.back());
  }
  return (old.starts_with("fi_") ? "DCGM_" : "DCGM_FI_DEV_") + upper(old);
}

bool lists(std::string_view names, std::string_view name) { return std::ranges::count(split(names, '|'), name) > 0; }

// One letter dropped, added or changed, or two swapped.
bool is_one_slip_from(std::string_view a, std::string_view b) {
  for (; !a.empty() && !b.empty() && a.front() == b.front(); a.remove_prefix(1)) b.remove_prefix(1);
  for (; !a.empty() && !b.empty() && a.back() == b.back(); a.remove_suffix(1)) b.remove_suffix(1);
  return (a.size() <= 1 && b.size() <= 1) || (a.size() == 2 && b.size() == 2 && a[0] == b[1] && a[1] == b[0]);
}

}  // namespace

std::optional<DcgmSource> find_dcgm_name(std::string_view name) {
  if (name.starts_with("dcgm_") && name == lower(name)) return find_dcgm_name(modern_name(name));
  for (const Special& special : specials) {
    if (name.starts_with("DCGM_") && lists(special.names, name.substr(sizeof "DCGM"))) return DcgmSource{special.kind};
  }
  if (!name.starts_with("DCGM_FI_DEV_") && !name.starts_with("DCGM_FI_PROF_")) return std::nullopt;
  for (const FieldInfo& row : all_fields() | std::views::reverse) {
    if (lists(row.dcgm, name.substr(field_prefix.size()))) return DcgmSource{field, row.field};
  }
  return std::nullopt;
}

bool is_known_to_dcgm(std::string_view name) {
  const std::string_view own = name.substr(std::min(name.size(), field_prefix.size()));
  const auto misspells = [&](std::string_view served) {
    return !served.starts_with('~') && is_one_slip_from(own, served);
  };
  for (const FieldInfo& row : all_fields()) {
    if (std::ranges::any_of(split(row.dcgm, '|'), misspells)) return false;
  }
  const auto begins = [&](std::string_view prefix, std::string_view starts) {
    return name.starts_with(prefix) && std::ranges::any_of(words(starts), [&](auto start) {
             return name.substr(prefix.size()).starts_with(start);
           });
  };
  return begins(field_prefix, unserved) || begins("DCGM_FI_PROF_", unserved_of_profiling) ||
         begins("DCGM_FI_DEV_", unserved_of_devices);
}

}  // namespace gpuvigil::prometheus
