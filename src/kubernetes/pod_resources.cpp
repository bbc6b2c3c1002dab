#include "kubernetes/pod_resources.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "kubernetes/pod_resources.pb.h"
#include "model/text.hpp"
#include "net/grpc.hpp"

namespace gpuvigil::kubernetes {
namespace {

constexpr double patience = 3;

bool is_gpu_resource(const std::string& name, const Kubelet& kubelet) {
  return name.starts_with("nvidia.com/gpu") || name.starts_with("nvidia.com/mig-") ||
         std::ranges::count(kubelet.resources, name) > 0;
}

// What follows `name` in a device id, if the id is that name with or without a suffix.
std::optional<std::string_view> suffix_after(std::string_view id, std::string_view name) {
  if (name.empty() || !id.starts_with(name)) return std::nullopt;
  id.remove_prefix(name.size());
  return id.empty() || id.find_first_of(":/-_") == 0 ? std::optional(id) : std::nullopt;
}

// Device plugins write GPU-uuid, MIG-uuid, MIG-GPU-uuid/instance/n, nvidia0 or nvidia0/gi1. A share of one has ::2, -2
// or /vgpu2 after it.
std::optional<Holding> match_device(std::string_view id, const Gpu& gpu, Workload workload) {
  auto suffix = suffix_after(id, gpu.id.uuid);
  if (!suffix && gpu.minor_number) suffix = suffix_after(id, fmt::format("nvidia{}", *gpu.minor_number));
  for (const MigInstance& instance : gpu.mig_instances) {
    if (!instance.gpu_instance) continue;
    auto own =
        suffix ? suffix_after(*suffix, fmt::format("/gi{}", *instance.gpu_instance)) : suffix_after(id, instance.uuid);
    if (id.starts_with(fmt::format("MIG-{}/{}/", gpu.id.uuid, *instance.gpu_instance))) own = "";
    if (!own) continue;
    workload.gpu_instance = instance.gpu_instance;
    suffix = own;
    break;
  }
  if (!suffix) return std::nullopt;
  workload.replica = suffix->substr(std::min(suffix->find_first_of("0123456789"), suffix->size()));
  return Holding{gpu.id, std::move(workload)};
}

void add_device(const std::string& id, bool surely_gpu, const Workload& workload, const std::vector<Gpu>& gpus,
                Allocations& result) {
  for (const Gpu& gpu : gpus) {
    auto holding = match_device(id, gpu, workload);
    if (!holding) continue;
    result.seen = true;
    if (std::ranges::count(result.holdings, *holding) == 0) result.holdings.push_back(std::move(*holding));
    return;
  }
  if (!surely_gpu) return;
  result.seen = true;
  result.problem = fmt::format("{} holds the device {}, which matches no GPU", label(workload), id);
}

void add_container(const pb::Container& container, const Workload& workload, const Kubelet& kubelet,
                   const std::vector<Gpu>& gpus, Allocations& result) {
  for (const pb::Devices& devices : container.devices()) {
    for (const std::string& id : devices.ids())
      add_device(id, is_gpu_resource(devices.resource(), kubelet), workload, gpus, result);
  }
  for (const pb::Claim& claim : container.claims()) {
    for (const pb::ClaimedDevice& device : claim.devices()) {
      if (device.driver() != "gpu.nvidia.com") continue;
      // NVIDIA's driver for dynamic resources names a whole GPU by its minor number.
      const auto minor =
          device.name().starts_with("gpu-") ? to_integer<unsigned>(device.name().substr(4)) : std::nullopt;
      add_device(minor ? fmt::format("nvidia{}", *minor) : device.name(), true, workload, gpus, result);
    }
  }
}

// A kubelet without a device plugin has no say over the GPUs.
bool hands_out_gpus(const Kubelet& kubelet, const std::vector<Gpu>& gpus) {
  const auto answer = net::call_grpc(kubelet.socket, "/v1.PodResourcesLister/GetAllocatableResources", patience);
  pb::Allocatable allocatable;
  if (!answer || !allocatable.ParseFromString(*answer)) return kubelet.expected;
  Allocations offered;
  for (const pb::Devices& devices : allocatable.devices()) {
    if (devices.ids_size() > 0)
      add_device(devices.ids(0), is_gpu_resource(devices.resource(), kubelet), {}, gpus, offered);
  }
  return offered.seen;
}

}  // namespace

Allocations match_pods(const std::string& answer, const Kubelet& kubelet, const std::vector<Gpu>& gpus) {
  pb::Pods pods;
  if (!pods.ParseFromString(answer)) return {.seen = true, .problem = "the kubelet's answer cannot be read"};
  Allocations result;
  for (const pb::Pod& pod : pods.pods()) {
    for (const pb::Container& container : pod.containers()) {
      const Workload workload{.kind = Workload::Kind::pod,
                              .name = pod.name(),
                              .name_space = pod.name_space(),
                              .container = container.name()};
      add_container(container, workload, kubelet, gpus, result);
    }
  }
  std::ranges::stable_sort(result.holdings, {}, [](const Holding& holding) {
    return std::tie(holding.workload.name_space, holding.workload.name, holding.workload.container);
  });
  return result;
}

Allocations look(const Kubelet& kubelet, const std::vector<Gpu>& gpus) {
  if (!kubelet.expected && access(kubelet.socket.c_str(), F_OK) != 0 && errno != EACCES) return {};
  const auto answer = net::call_grpc(kubelet.socket, "/v1.PodResourcesLister/List", patience);
  if (!answer)
    return {.seen = true,
            .problem = fmt::format("the kubelet at {} cannot be asked: {}", kubelet.socket, answer.error().message)};
  Allocations result = match_pods(*answer, kubelet, gpus);
  result.seen = result.seen || hands_out_gpus(kubelet, gpus);
  return result;
}

}  // namespace gpuvigil::kubernetes
