// PCIe, NVLink and the NVLink fabric.
#include <fmt/core.h>

#include <vector>

#include "nvml/device.hpp"

namespace gpuvigil::nvml {
namespace {

using enum Field;

struct LinkField {
  unsigned id;
  std::optional<double> NvLink::* member;
  double scale = 1;
};

// NVLink 5 dropped the first three counters for the last two.
constexpr std::array link_fields{
    LinkField{field_link_replay, &NvLink::replay_errors},
    LinkField{field_link_recovery, &NvLink::recovery_errors},
    LinkField{field_link_crc, &NvLink::crc_errors},
    LinkField{field_link_failed_recoveries, &NvLink::recovery_errors},
    LinkField{field_link_symbol_errors, &NvLink::crc_errors},
    LinkField{field_link_speed, &NvLink::gigabytes_per_second, 1e-3},
};

void read_link_fields(DeviceReader& r) {
  std::vector<FieldValue> values;
  for (const auto& [number, link] : r.gpu.nvlinks) {
    if (link.active != true) continue;
    for (const LinkField& field : link_fields) values.push_back({.field = field.id, .scope = number});
  }
  if (values.empty()) return;
  r.field_values(values);
  for (size_t i = 0; i < values.size(); ++i) {
    const LinkField& field = link_fields.at(i % link_fields.size());
    auto& target = r.gpu.nvlinks[values[i].scope].*field.member;
    if (values[i].code == success && !target) target = value_of(values[i]) * field.scale;
  }
}

// For drivers without the fields.
void read_link_counters(DeviceReader& r, unsigned number, NvLink& link) {
  const auto add = [&](unsigned counter, std::optional<double>& sum) {
    unsigned long long value = 0;
    if (r.call(r.api.nvmlDeviceGetNvLinkErrorCounter, r.device, number, counter, &value) == success) {
      sum = sum.value_or(0) + static_cast<double>(value);
    }
  };
  add(link_replay, link.replay_errors);
  add(link_recovery, link.recovery_errors);
  add(link_crc_flit, link.crc_errors);
  add(link_crc_data, link.crc_errors);
}

void read_nvlinks(DeviceReader& r) {
  for (unsigned number = 0; number < most_nvlinks; ++number) {
    unsigned active = 0;
    const Code code = r.call(r.api.nvmlDeviceGetNvLinkState, r.device, number, &active);
    if (code == success) {
      r.gpu.nvlinks[number] = {
          .active = active != 0,
          .evidence = nvml_evidence(active != 0 ? "" : fmt::format("NVLink {}: inactive", number))};
    } else if (number == 0) {
      for (const Field field : {nvlinks_active, nvlink_replay_errors, nvlink_recovery_errors, nvlink_crc_errors})
        r.store(field, code, 0);
    }
  }
  read_link_fields(r);
  for (auto& [number, link] : r.gpu.nvlinks) {
    if (link.active == true && !link.recovery_errors) read_link_counters(r, number, link);
  }
}

Code get_fabric_info(DeviceReader& r, FabricInfo& info) {
  for (const unsigned version : {struct_version<FabricInfo>(3), fabric_info_v2}) {
    info = {.version = version};
    const Code code = r.call(r.api.nvmlDeviceGetGpuFabricInfoV, r.device, &info);
    if (code == success || missing_for(code) != Missing::unsupported) return code;
  }
  FabricInfoV1 old{};
  const Code code = r.call(r.api.nvmlDeviceGetGpuFabricInfo, r.device, &old);
  info = {.status = old.status, .state = old.state};
  return code;
}

void read_fabric(DeviceReader& r) {
  FabricInfo info{};
  const Code code = get_fabric_info(r, info);
  // In each of these fields zero means "not supported".
  const auto store = [&](Field field, unsigned raw, double value) {
    r.store(field, code == success && raw == 0 ? error_not_supported : code, value);
  };
  const auto store_flag = [&](Field field, unsigned shift) {
    const unsigned raw = (info.health_mask >> shift) & health_flag_mask;
    store(field, raw, raw == health_true ? 1 : 0);
  };
  store(fabric_state, info.state, info.state);
  store(fabric_status, info.state == fabric_completed ? 1 : 0, info.status == success ? 0 : 1);
  if (r.gpu.is_set(fabric_status))
    r.gpu.readings[fabric_status].evidence.text = describe("Registration with the fabric", info.status);
  store(fabric_health, info.health_summary, info.health_summary);
  store_flag(fabric_bandwidth, health_shift_bandwidth);
  store_flag(fabric_route_recovery, health_shift_route_recovery);
  store_flag(fabric_route_unhealthy, health_shift_route_unhealthy);
  store_flag(fabric_access_timeout_recovery, health_shift_access_timeout);
  const unsigned configuration = (info.health_mask >> health_shift_configuration) & health_configuration_mask;
  store(fabric_configuration, configuration, configuration == health_configuration_correct ? 0 : 1);
}

}  // namespace

void read_pcie(DeviceReader& r) {
  r.read(pcie_generation, 1, r.api.nvmlDeviceGetCurrPcieLinkGeneration);
  r.read(pcie_generation_max, 1, r.api.nvmlDeviceGetMaxPcieLinkGeneration);
  r.read(pcie_width, 1, r.api.nvmlDeviceGetCurrPcieLinkWidth);
  r.read(pcie_width_max, 1, r.api.nvmlDeviceGetMaxPcieLinkWidth);
  r.read(pcie_replays, 1, r.api.nvmlDeviceGetPcieReplayCounter);
}

void read_nvlink(DeviceReader& r) {
  r.gpu.nvlinks.clear();
  read_nvlinks(r);
  read_fabric(r);
}

}  // namespace gpuvigil::nvml
