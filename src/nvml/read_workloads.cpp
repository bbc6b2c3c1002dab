// Processes and MIG instances.
#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "nvml/device.hpp"

namespace gpuvigil::nvml {
namespace {

constexpr unsigned most_processes = 1U << 16U;
constexpr unsigned most_instances = 64;

template <typename Info>
using ListProcesses = Function<Code(Device, unsigned*, Info*)>;

template <typename Info>
void add_process(DeviceReader& r, const Info& info) {
  if (std::ranges::find(r.gpu.processes, info.pid, &Process::pid) != r.gpu.processes.end()) return;
  Process process{.pid = info.pid};
  std::array<char, 257> name{};
  if (r.call(r.api.nvmlSystemGetProcessName, info.pid, name.data(), 256U) == success) process.name = name.data();
  if (info.memory != ~0ULL) process.memory_mib = static_cast<double>(info.memory >> 20U);
  if constexpr (requires { info.gpu_instance; }) {
    if (info.gpu_instance != ~0U && r.gpu.is_set(Field::mig_mode)) process.gpu_instance = info.gpu_instance;
  }
  r.gpu.processes.push_back(std::move(process));
}

// False if the driver lacks this version of the function.
template <typename Info>
bool list_processes(DeviceReader& r, const ListProcesses<Info>& list) {
  // The list can grow between the call that tells its size and the next.
  for (std::vector<Info> infos(64); infos.size() <= most_processes;) {
    auto count = static_cast<unsigned>(infos.size());
    const Code code = r.call(list, r.device, &count, infos.data());
    if (code != error_insufficient_size) {
      infos.resize(code == success ? std::min<size_t>(count, infos.size()) : 0);
      for (const Info& info : infos) add_process(r, info);
      return code != error_function_not_found;
    }
    infos.resize(2 * std::max<size_t>(std::min(count, most_processes), infos.size()));
  }
  return true;
}

MigInstance read_instance(DeviceReader& r, Device handle, unsigned index) {
  MigInstance instance{.index = index, .uuid = parse_uuid(r.text(r.api.nvmlDeviceGetUUID, handle))};
  unsigned id = 0;
  if (r.call(r.api.nvmlDeviceGetGpuInstanceId, handle, &id) == success) instance.gpu_instance = id;
  if (r.call(r.api.nvmlDeviceGetComputeInstanceId, handle, &id) == success) instance.compute_instance = id;
  // "NVIDIA A100-SXM4-40GB MIG 1g.5gb".
  const std::string name = r.text(r.api.nvmlDeviceGetName, handle);
  if (const size_t at = name.find("MIG "); at != std::string::npos) instance.profile = name.substr(at + 4);
  return instance;
}

void read_mig(DeviceReader& r) {
  unsigned current = 0;
  unsigned pending = 0;
  const Code code = r.call(r.api.nvmlDeviceGetMigMode, r.device, &current, &pending);
  r.store(Field::mig_mode, code, current);
  unsigned count = 0;
  if (!r.gpu.is_set(Field::mig_mode) || r.call(r.api.nvmlDeviceGetMaxMigDeviceCount, r.device, &count) != success)
    return;
  for (unsigned index = 0; index < std::min(count, most_instances); ++index) {
    Device handle = nullptr;
    if (r.call(r.api.nvmlDeviceGetMigDeviceHandleByIndex, r.device, index, &handle) == success) {
      r.gpu.mig_instances.push_back(read_instance(r, handle, index));
      r.instances.push_back(handle);
    }
  }
}

// An instance never moves. False if one is new.
bool keep_placements(std::vector<MigInstance>& instances, const std::vector<MigInstance>& before) {
  const auto identity = [](const MigInstance& each) { return std::tie(each.gpu_instance, each.uuid, each.profile); };
  bool all_known = true;
  for (MigInstance& instance : instances) {
    const auto known = std::ranges::find(before, identity(instance), identity);
    if (known != before.end()) instance.placement = known->placement;
    all_known &= known != before.end();
  }
  return all_known;
}

}  // namespace

void read_placements(DeviceReader& r) {
  for (MigInstance& instance : r.gpu.mig_instances) {
    if (instance.placement || !instance.gpu_instance) continue;
    GpuInstance handle = nullptr;
    GpuInstanceInfo info{};
    if (r.call(r.api.nvmlDeviceGetGpuInstanceById, r.device, *instance.gpu_instance, &handle) == success &&
        r.call(r.api.nvmlGpuInstanceGetInfo, handle, &info) == success)
      instance.placement = {info.start, info.size};
  }
}

void read_instance_memory(DeviceReader& r) {
  for (size_t i = 0; i < r.instances.size(); ++i) {
    MigInstance& instance = r.gpu.mig_instances[i];
    Memory memory{};
    instance.memory_used_mib.reset();
    if (r.call(r.api.nvmlDeviceGetMemoryInfo, r.instances[i], &memory) != success) continue;
    instance.memory_used_mib = static_cast<double>(memory.used >> 20U);
    instance.memory_total_mib = static_cast<double>(memory.total >> 20U);
  }
}

void read_workloads(DeviceReader& r) {
  r.gpu.processes.clear();
  const std::vector<MigInstance> before = std::exchange(r.gpu.mig_instances, {});
  r.instances.clear();
  read_mig(r);
  if (!keep_placements(r.gpu.mig_instances, before)) read_placements(r);
  read_instance_memory(r);
  const Library& api = r.api;
  if (!list_processes(r, api.nvmlDeviceGetComputeRunningProcesses_v3) &&
      !list_processes(r, api.nvmlDeviceGetComputeRunningProcesses_v2)) {
    list_processes(r, api.nvmlDeviceGetComputeRunningProcesses);
  }
  if (!list_processes(r, api.nvmlDeviceGetGraphicsRunningProcesses_v3) &&
      !list_processes(r, api.nvmlDeviceGetGraphicsRunningProcesses_v2)) {
    list_processes(r, api.nvmlDeviceGetGraphicsRunningProcesses);
  }
}

}  // namespace gpuvigil::nvml
