// Who a GPU is, and what it is doing now.
#include <algorithm>
#include <vector>

#include "nvml/device.hpp"

namespace gpuvigil::nvml {
namespace {

using enum Field;

constexpr double per_thousand = 1e-3;

bool try_another(Code code) { return code != success && missing_for(code) == Missing::unsupported; }

void read_temperatures(DeviceReader& r) {
  if (try_another(r.read(temperature_celsius, 1, r.api.nvmlDeviceGetTemperature, sensor_gpu))) {
    Temperature temperature{.version = struct_version<Temperature>(1), .sensor = sensor_gpu};
    const Code code = r.call(r.api.nvmlDeviceGetTemperatureV, r.device, &temperature);
    r.store(temperature_celsius, code, temperature.celsius);
  }
  MarginTemperature margin{.version = struct_version<MarginTemperature>(1)};
  const Code code = r.call(r.api.nvmlDeviceGetMarginTemperature, r.device, &margin);
  r.store(temperature_margin_celsius, code, margin.celsius);
}

void read_load(DeviceReader& r) {
  Utilization rates{};
  Code code = r.call(r.api.nvmlDeviceGetUtilizationRates, r.device, &rates);
  r.store(utilization_percent, code, rates.gpu);
  r.store(memory_utilization_percent, code, rates.memory);

  // Version 2 keeps the driver's reserve out of `used`, as nvidia-smi does.
  MemoryV2 memory{.version = struct_version<MemoryV2>(2)};
  code = r.call(r.api.nvmlDeviceGetMemoryInfo_v2, r.device, &memory);
  const auto store_mib = [&](Field field, unsigned long long bytes) {
    r.store(field, code, static_cast<double>(bytes >> 20U));
  };
  store_mib(memory_reserved_mib, memory.reserved);
  if (try_another(code)) {
    Memory old{};
    code = r.call(r.api.nvmlDeviceGetMemoryInfo, r.device, &old);
    memory = {.total = old.total, .free = old.free, .used = old.used};
  }
  store_mib(memory_total_mib, memory.total);
  store_mib(memory_used_mib, memory.used);
  store_mib(memory_free_mib, memory.free);
}

void read_numbered_fields(DeviceReader& r, bool changes_fast) {
  std::vector<FieldValue> values;
  std::vector<const FieldInfo*> rows;
  for (const FieldInfo& row : all_fields()) {
    if (row.nvml_field == 0 ||
        changes_fast != (row.field == memory_temperature_celsius || row.field == recovery_action))
      continue;
    values.push_back({.field = row.nvml_field});
    rows.push_back(&row);
  }
  r.field_values(values);
  for (size_t i = 0; i < values.size(); ++i) {
    double value = value_of(values[i]) * rows[i]->nvml_scale;
    // A margin below zero may come typed as unsigned.
    if (rows[i]->unit == "C" && value >= 0x1p31 && value < 0x1p32) value -= 0x1p32;
    r.store(rows[i]->field, values[i].code, value);
  }
  if (r.gpu.value(memory_temperature_celsius) == 0) r.store(memory_temperature_celsius, error_not_supported, 0);
}

void read_licence(DeviceReader& r) {
  Licences all{};
  const Code code = r.call(r.api.nvmlDeviceGetGridLicensableFeatures_v4, r.device, &all);
  const auto listed =
      std::span(all.licences).first(std::min<size_t>(all.supported != 0 ? all.count : 0, all.licences.size()));
  const auto held = [](const Licence& licence) { return licence.feature == licence_vgpu && licence.state != 0; };
  r.store(vgpu_licensed, code, std::ranges::any_of(listed, held) ? 1 : 0);
}

}  // namespace

void read_identity(DeviceReader& r) {
  PciInfo pci{};
  // Version 2 of the struct is a prefix of version 3.
  const auto& get_pci =
      r.api.nvmlDeviceGetPciInfo_v3.pointer != nullptr ? r.api.nvmlDeviceGetPciInfo_v3 : r.api.nvmlDeviceGetPciInfo_v2;
  if (r.call(get_pci, r.device, &pci) == success) {
    pci.bus_id.back() = '\0';
    const PciAddress numbers{pci.domain, static_cast<uint8_t>(pci.bus), static_cast<uint8_t>(pci.device)};
    r.gpu.id.pci = parse_pci(pci.bus_id.data()).value_or(numbers);
  }
  // A GPU that fails keeps the names that it had.
  const auto update = [](std::string& known, std::string now) {
    if (!now.empty()) known = std::move(now);
  };
  update(r.gpu.id.uuid, parse_uuid(r.text(r.api.nvmlDeviceGetUUID, r.device)));
  update(r.gpu.model, r.text(r.api.nvmlDeviceGetName, r.device));
  update(r.gpu.serial, r.text(r.api.nvmlDeviceGetSerial, r.device));
  update(r.gpu.vbios, r.text(r.api.nvmlDeviceGetVbiosVersion, r.device));
  unsigned minor = 0;
  if (r.call(r.api.nvmlDeviceGetMinorNumber, r.device, &minor) == success) r.gpu.minor_number = minor;
}

void read_activity(DeviceReader& r) {
  read_temperatures(r);
  r.read(power_watts, per_thousand, r.api.nvmlDeviceGetPowerUsage);
  r.read<unsigned long long>(energy_joules, per_thousand, r.api.nvmlDeviceGetTotalEnergyConsumption);
  r.read(sm_clock_mhz, 1, r.api.nvmlDeviceGetClockInfo, clock_sm);
  if (try_another(r.read<unsigned long long>(clock_event_reasons, 1, r.api.nvmlDeviceGetCurrentClocksEventReasons))) {
    r.read<unsigned long long>(clock_event_reasons, 1, r.api.nvmlDeviceGetCurrentClocksThrottleReasons);
  }
  read_load(r);
  read_numbered_fields(r, true);
}

void read_settings(DeviceReader& r) {
  r.read(power_requested_limit_watts, per_thousand, r.api.nvmlDeviceGetPowerManagementLimit);
  if (try_another(r.read(power_limit_watts, per_thousand, r.api.nvmlDeviceGetEnforcedPowerLimit)))
    r.gpu.readings[power_limit_watts] = Reading(r.gpu.reading(power_requested_limit_watts));
  r.read(fan_percent, 1, r.api.nvmlDeviceGetFanSpeed);
  r.read(graphics_clock_mhz, 1, r.api.nvmlDeviceGetClockInfo, clock_graphics);
  r.read(memory_clock_mhz, 1, r.api.nvmlDeviceGetClockInfo, clock_memory);
  r.read(performance_state, 1, r.api.nvmlDeviceGetPerformanceState);
  if (r.gpu.value(performance_state) == pstate_unknown) r.store(performance_state, error_not_supported, 0);
  for (const auto& [field, function] :
       {std::pair(encoder_utilization_percent, r.api.nvmlDeviceGetEncoderUtilization),
        std::pair(decoder_utilization_percent, r.api.nvmlDeviceGetDecoderUtilization)}) {
    unsigned percent = 0;
    unsigned period = 0;
    const Code code = r.call(function, r.device, &percent, &period);
    r.store(field, code, percent);
  }
  read_numbered_fields(r, false);
}

void read_set_clock(DeviceReader& r) {
  r.read(applications_clock_mhz, 1, r.api.nvmlDeviceGetApplicationsClock, clock_graphics);
}

void read_ratings(DeviceReader& r) {
  r.read(temperature_max_operating_celsius, 1, r.api.nvmlDeviceGetTemperatureThreshold, threshold_gpu_max);
  r.read(temperature_slowdown_celsius, 1, r.api.nvmlDeviceGetTemperatureThreshold, threshold_slowdown);
  r.read(temperature_shutdown_celsius, 1, r.api.nvmlDeviceGetTemperatureThreshold, threshold_shutdown);
  r.read(memory_temperature_max_operating_celsius, 1, r.api.nvmlDeviceGetTemperatureThreshold, threshold_memory_max);
  r.read(power_default_limit_watts, per_thousand, r.api.nvmlDeviceGetPowerManagementDefaultLimit);
  unsigned lowest = 0;
  unsigned highest = 0;
  const Code code = r.call(r.api.nvmlDeviceGetPowerManagementLimitConstraints, r.device, &lowest, &highest);
  r.store(power_min_limit_watts, code, lowest * per_thousand);
  r.store(power_max_limit_watts, code, highest * per_thousand);
  r.read(sm_clock_max_mhz, 1, r.api.nvmlDeviceGetMaxClockInfo, clock_sm);
  r.read(graphics_clock_max_mhz, 1, r.api.nvmlDeviceGetMaxClockInfo, clock_graphics);
  r.read(memory_clock_max_mhz, 1, r.api.nvmlDeviceGetMaxClockInfo, clock_memory);
  r.read(compute_mode, 1, r.api.nvmlDeviceGetComputeMode);
  r.read(persistence_mode, 1, r.api.nvmlDeviceGetPersistenceMode);
  read_licence(r);
}

}  // namespace gpuvigil::nvml
