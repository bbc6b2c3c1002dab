#include "nvml/device.hpp"

namespace gpuvigil::nvml {
namespace {

using enum Field;

void read_remapping(DeviceReader& r) {
  unsigned correctable = 0;
  unsigned uncorrectable = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  const Code code = r.call(r.api.nvmlDeviceGetRemappedRows, r.device, &correctable, &uncorrectable, &pending, &failed);
  r.store(remapped_rows_correctable, code, correctable);
  r.store(remapped_rows_uncorrectable, code, uncorrectable);
  r.store(remap_pending, code, pending);
  r.store(remap_failed, code, failed);
}

void read_repairs(DeviceReader& r) {
  RepairStatus repair{.version = struct_version<RepairStatus>(1)};
  Code code = r.call(r.api.nvmlDeviceGetRepairStatus, r.device, &repair);
  r.store(channel_repair_pending, code, repair.channel_pending);
  r.store(tpc_repair_pending, code, repair.tpc_pending);

  UnrepairableMemory unrepairable{};
  code = r.call(r.api.nvmlDeviceGetUnrepairableMemoryFlag_v1, r.device, &unrepairable);
  r.store(unrepairable_memory, code, unrepairable.flag);
}

void count_retired_pages(DeviceReader& r, Field field, unsigned cause) {
  std::array<unsigned long long, 128> addresses{};
  auto count = static_cast<unsigned>(addresses.size());
  const Code code = r.call(r.api.nvmlDeviceGetRetiredPages, r.device, cause, &count, addresses.data());
  r.store(field, code == error_insufficient_size ? success : code, count);
}

}  // namespace

void read_memory_errors(DeviceReader& r) {
  const auto& total = r.api.nvmlDeviceGetTotalEccErrors;
  r.read<unsigned long long>(ecc_corrected_volatile, 1, total, ecc_corrected, ecc_volatile);
  r.read<unsigned long long>(ecc_uncorrected_volatile, 1, total, ecc_uncorrected, ecc_volatile);
  read_remapping(r);
  r.read(retirement_pending, 1, r.api.nvmlDeviceGetRetiredPagesPendingStatus);
}

void read_memory_wear(DeviceReader& r) {
  unsigned current = 0;
  unsigned pending = 0;
  Code code = r.call(r.api.nvmlDeviceGetEccMode, r.device, &current, &pending);
  r.store(ecc_mode, code, current);
  r.store(ecc_mode_pending, code, pending);
  const auto& total = r.api.nvmlDeviceGetTotalEccErrors;
  r.read<unsigned long long>(ecc_corrected_aggregate, 1, total, ecc_corrected, ecc_aggregate);
  r.read<unsigned long long>(ecc_uncorrected_aggregate, 1, total, ecc_uncorrected, ecc_aggregate);

  SramStatus sram{.version = struct_version<SramStatus>(1)};
  code = r.call(r.api.nvmlDeviceGetSramEccErrorStatus, r.device, &sram);
  r.store(sram_threshold_exceeded, code, sram.threshold_exceeded);
  read_repairs(r);
  count_retired_pages(r, retired_pages_single_bit, retired_single_bit);
  count_retired_pages(r, retired_pages_double_bit, retired_double_bit);
}

void read_inforom(DeviceReader& r) { r.store(inforom_valid, r.call(r.api.nvmlDeviceValidateInforom, r.device), 1); }

}  // namespace gpuvigil::nvml
