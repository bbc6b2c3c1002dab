#include "model/gpu.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/text.hpp"

namespace gpuvigil {
namespace {

template <typename T>
void update(std::optional<T>& field, const std::optional<T>& newer) {
  if (newer) field = newer;
}

void update(std::string& field, const std::string& newer) {
  if (!newer.empty()) field = newer;
}

void expand_clock_reasons(Gpu& gpu) {
  const Reading mask = gpu.reading(Field::clock_event_reasons);
  if (!mask.value && mask.missing == Missing::not_reported) return;
  for (const FieldInfo& row : all_fields()) {
    if (row.reason_bit == 0 || gpu.value(row.field)) continue;
    Reading& flag = gpu.readings[row.field] = mask;
    if (mask.value) flag.value = (static_cast<uint64_t>(std::clamp(*mask.value, 0.0, 0x1p62)) & row.reason_bit) != 0;
  }
}

template <typename T>
void sum_links(Gpu& gpu, Field total, std::optional<T> NvLink::* counter) {
  Reading sum;
  std::vector<std::string> counted_links;
  for (const auto& [number, link] : gpu.nvlinks) {
    const auto& value = link.*counter;
    if (!value) continue;
    if (!sum.value || (counted_links.empty() && *value != 0)) sum.evidence = link.evidence;
    if (*value != 0) counted_links.push_back(std::to_string(number));
    sum.value = sum.value.value_or(0) + *value;
  }
  if (!sum.value) return;
  sum.evidence.text = fmt::format("{}: {}", info(total).name, format_value(total, *sum.value));
  if (!counted_links.empty()) sum.evidence.text += fmt::format(" (on link {})", join(counted_links, ", "));
  gpu.readings[total] = std::move(sum);
}

void merge_instances(std::vector<MigInstance>& instances, std::vector<MigInstance> newer) {
  for (MigInstance& instance : newer) {
    const auto known = std::ranges::find_if(instances, [&](const MigInstance& other) {
      if (other.index && instance.index) return other.index == instance.index;
      return other.gpu_instance && other.gpu_instance == instance.gpu_instance;
    });
    if (known == instances.end()) {
      instances.push_back(std::move(instance));
      continue;
    }
    update(known->index, instance.index);
    update(known->gpu_instance, instance.gpu_instance);
    update(known->compute_instance, instance.compute_instance);
    update(known->profile, instance.profile);
    update(known->uuid, instance.uuid);
    update(known->memory_used_mib, instance.memory_used_mib);
    update(known->memory_total_mib, instance.memory_total_mib);
    for (const auto& [field, value] : instance.activity) known->activity[field] = value;
  }
}

void merge_link(NvLink& link, const NvLink& newer) {
  if (newer.active || !link.active) link.evidence = newer.evidence;
  update(link.active, newer.active);
  update(link.gigabytes_per_second, newer.gigabytes_per_second);
  update(link.replay_errors, newer.replay_errors);
  update(link.recovery_errors, newer.recovery_errors);
  update(link.crc_errors, newer.crc_errors);
}

}  // namespace

bool same_gpu(const GpuId& a, const GpuId& b) {
  if (a.pci && b.pci) return a.pci == b.pci;
  if (!a.uuid.empty() && !b.uuid.empty()) return a.uuid == b.uuid && (!a.index || !b.index || a.index == b.index);
  if (a.index && b.index) return a.index == b.index;
  return a.anonymous() && b.anonymous() && a.position == b.position;
}

std::string label(const GpuId& id) {
  if (id.index) return fmt::format("GPU {}", *id.index);
  if (id.pci) return "GPU " + to_string(*id.pci);
  if (!id.uuid.empty()) return id.uuid;
  return id.position == 0 ? "An unnamed GPU" : fmt::format("Unnamed GPU number {} of the input", id.position + 1);
}

std::string parse_uuid(std::string_view text) {
  const bool valid = (text.starts_with("GPU-") || text.starts_with("MIG-")) && text.size() > 4 && text.size() < 96 &&
                     std::ranges::all_of(text, [](char c) { return is_digit(c) || is_letter(c) || c == '-'; });
  return valid ? std::string(text.substr(0, 4)) + lower(text.substr(4)) : std::string();
}

const Reading& Gpu::reading(Field field) const {
  static const Reading not_reported;
  const Reading* found = readings.find(field);
  return found != nullptr ? *found : not_reported;
}

Evidence Gpu::evidence(Field field) const {
  Evidence result = reading(field).evidence;
  if (!value(field) || !result.text.empty() || result.source != nvml_source) return result;
  const auto mask = value(Field::clock_event_reasons);
  result.text = mask && (field == Field::clock_event_reasons || info(field).reason_bit != 0)
                    ? fmt::format("clock_event_reasons: {:#x}", static_cast<uint64_t>(std::clamp(*mask, 0.0, 0x1p62)))
                    : fmt::format("{}: {}", info(field).name, format_value(field, *value(field)));
  return result;
}

void describe_as(Process& process, const Process& known) {
  if (process.name.empty()) process.name = known.name;
  process.user = known.user;
  process.command = known.command;
  process.container = known.container;
  process.rank = known.rank;
  process.world_size = known.world_size;
}

const Process* ranked_process(const Gpu& gpu) {
  const Process* largest = nullptr;
  for (const Process& process : gpu.processes) {
    if (process.rank && (largest == nullptr || process.memory_mib > largest->memory_mib)) largest = &process;
  }
  return largest;
}

bool is_accounted_for(const Process& process, const Gpu& gpu) {
  return std::ranges::any_of(gpu.workloads, [&](const Workload& workload) {
    return workload.gpu_instance == process.gpu_instance &&
           (workload.user.empty() || process.user.empty() || workload.user == process.user);
  });
}

void withhold_readings(Gpu& gpu) {
  gpu.stale = true;
  for (auto& [field, reading] : gpu.readings) {
    if (reading.value || reading.broken()) reading = {.missing = Missing::stale};
  }
  for (MigInstance& instance : gpu.mig_instances) {
    instance.memory_used_mib.reset();
    instance.activity.clear();
  }
  gpu.nvlinks.clear();
}

void derive_readings(Gpu& gpu) {
  expand_clock_reasons(gpu);
  sum_links(gpu, Field::nvlinks_active, &NvLink::active);
  sum_links(gpu, Field::nvlink_replay_errors, &NvLink::replay_errors);
  sum_links(gpu, Field::nvlink_recovery_errors, &NvLink::recovery_errors);
  sum_links(gpu, Field::nvlink_crc_errors, &NvLink::crc_errors);
}

void merge(Gpu& gpu, Gpu newer) {
  update(gpu.id.index, newer.id.index);
  update(gpu.id.uuid, newer.id.uuid);
  update(gpu.id.pci, newer.id.pci);
  if (gpu.model.empty() || !newer.model.ends_with("...")) update(gpu.model, newer.model);
  update(gpu.serial, newer.serial);
  update(gpu.vbios, newer.vbios);
  update(gpu.minor_number, newer.minor_number);
  update(gpu.outage, newer.outage);
  update(gpu.numa_node, newer.numa_node);
  for (auto& [field, reading] : newer.readings) {
    Reading& known = gpu.readings[field];
    if (reading.value || reading.broken() || (!known.value && !known.broken())) known = std::move(reading);
  }
  if (!newer.processes.empty()) gpu.processes = std::move(newer.processes);
  if (!newer.bridges.empty()) gpu.bridges = std::move(newer.bridges);
  merge_instances(gpu.mig_instances, std::move(newer.mig_instances));
  for (const auto& [number, link] : newer.nvlinks) merge_link(gpu.nvlinks[number], link);
}

}  // namespace gpuvigil
