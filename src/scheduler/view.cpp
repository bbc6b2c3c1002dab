#include "scheduler/view.hpp"

#include <algorithm>

#include "model/text.hpp"

namespace gpuvigil::scheduler {
namespace {

// What a scheduler hands out as one: a whole GPU, or a MIG device.
struct Device {
  Gpu* gpu = nullptr;
  const MigInstance* instance = nullptr;
  bool named = false;  // The node itself says who holds it.

  std::string profile() const { return instance != nullptr ? instance->profile : ""; }
  std::optional<unsigned> gpu_instance() const { return instance != nullptr ? instance->gpu_instance : std::nullopt; }
};

std::vector<Device> devices_of(Observation& node) {
  std::vector<Device> devices;
  for (Gpu& gpu : node.gpus) {
    if (gpu.mig_instances.empty()) devices.push_back({&gpu, nullptr, !gpu.workloads.empty()});
    for (const MigInstance& instance : gpu.mig_instances) {
      const auto holds = [&](const Workload& each) {
        return !each.gpu_instance || each.gpu_instance == instance.gpu_instance;
      };
      devices.push_back({&gpu, &instance, std::ranges::any_of(gpu.workloads, holds)});
    }
  }
  return devices;
}

// Slurm counts in NVML's order or in that of the device files, and only the node's gres.conf says in which. So its
// numbers hold where it has just these devices, and both orders are the same.
bool is_numbered_alike(const NodeView& view, const Observation& node, const std::vector<Device>& devices) {
  std::map<std::string, unsigned> present;
  for (const Device& device : devices) {
    if (device.instance != nullptr && !device.instance->index) return false;
    ++present[device.profile()];
  }
  for (size_t i = 0; i < node.gpus.size(); ++i) {
    const Gpu& gpu = node.gpus[i];
    const bool rising = gpu.minor_number && (i == 0 || gpu.minor_number > node.gpus[i - 1].minor_number);
    if (gpu.id.index != i || !(rising || view.nvml_order)) return false;
  }
  return present == view.offered;
}

// True if the node names it.
bool complete(const Workload& known, Observation& node) {
  bool named = false;
  for (Gpu& gpu : node.gpus) {
    for (Workload& held : gpu.workloads) {
      if (known.kind != held.kind || known.name != held.name || known.name_space != held.name_space) continue;
      named = true;
      for (const auto member :
           {&Workload::user, &Workload::account, &Workload::partition, &Workload::controller, &Workload::group}) {
        if ((held.*member).empty()) held.*member = known.*member;
      }
    }
  }
  return named;
}

void give(const Device& device, Workload workload) {
  workload.gpu_instance = device.gpu_instance();
  std::vector<Workload>& held = device.gpu->workloads;
  if (!device.named && std::ranges::count(held, workload) == 0) held.push_back(std::move(workload));
}

// One that has all the devices of a profile needs no numbers.
void give_whole_profiles(const NodeView& view, const Allocation& allocation, const std::vector<Device>& devices) {
  for (const auto& [profile, count] : allocation.counts) {
    const auto offered = view.offered.find(profile);
    if (offered == view.offered.end() || offered->second != count ||
        std::ranges::count(devices, profile, &Device::profile) != count)
      continue;
    for (const Device& device : devices) {
      if (device.profile() == profile) give(device, allocation.workload);
    }
  }
}

}  // namespace

void attribute(const NodeView& view, Observation& node) {
  const std::vector<Device> devices = devices_of(node);
  const bool numbered = is_numbered_alike(view, node, devices);
  for (const Allocation& allocation : view.allocations) {
    // An agent that sees every allocation knows of a job's end before the hub does.
    if (complete(allocation.workload, node) || !node.scheduler.empty()) continue;
    give_whole_profiles(view, allocation, devices);
    for (const unsigned index : allocation.indexes) {
      if (numbered && index < devices.size()) give(devices[index], allocation.workload);
    }
  }
}

std::string profile_in(std::string_view name) {
  const size_t middle = name.rfind("g.");
  if (middle == std::string_view::npos || middle == 0 || !is_digit(name[middle - 1])) return "";
  const size_t unit = name.find_first_not_of("0123456789", middle + 2);
  if (unit == std::string_view::npos || unit == middle + 2 || !name.substr(unit).starts_with("gb")) return "";
  std::string profile(name.substr(middle - 1));
  // Kubernetes allows no plus in a name: "1g.10gb.me".
  if (const size_t dot = profile.find("gb."); dot != std::string::npos) profile[dot + 2] = '+';
  return profile;
}

}  // namespace gpuvigil::scheduler
