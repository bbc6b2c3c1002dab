#pragma once

#include <algorithm>
#include <string_view>

#include "hub/node.hpp"

namespace gpuvigil::hub {

// What a scheduler hands out: a whole GPU, or one of its slices. It points into the node.
struct Slot {
  const Node& node;
  const GpuEntry& gpu;
  const Slice* slice = nullptr;

  Seat& seat() const { return slice != nullptr ? slice->seat : gpu.seat; }
  const pools::Pool* pool() const { return seat().pool.get(); }
  const GpuSummary& latest() const { return slice != nullptr ? slice->latest : gpu.latest; }

  // A whole GPU's is its model.
  const std::string& profile() const { return slice != nullptr ? slice->profile : gpu.model; }

  bool is_held_by(const Workload& workload) const {
    return slice == nullptr || !workload.gpu_instance || workload.gpu_instance == slice->gpu_instance;
  }

  // Each once, though a pod is listed for each of its containers.
  template <typename Visit>
  void each_known_workload(Visit visit) const {
    for (auto at = gpu.workloads.begin(); at != gpu.workloads.end(); ++at) {
      const auto same = [&](const Workload& earlier) { return is_held_by(earlier) && same_workload(earlier, *at); };
      if (is_held_by(*at) && std::none_of(gpu.workloads.begin(), at, same)) visit(*at);
    }
  }

  // Its guest counts too.
  template <typename Test>
  bool has_workload(Test test) const {
    return (seat().guest && test(*seat().guest)) ||
           std::ranges::any_of(gpu.workloads, [&](const Workload& each) { return is_held_by(each) && test(each); });
  }

  bool in_use() const {
    return has_workload([](const Workload&) { return true; });
  }

  // Empty if it can be used.
  std::string_view why_unavailable() const;

  // None where its readings do not tell.
  std::optional<bool> idle(double idle_percent) const;

  // The slices of memory that it spans, of its GPU's positions().
  unsigned size() const;
};

// 8, or 4 for a GPU that has no more. A whole GPU has 1.
unsigned positions(const GpuEntry& gpu);

template <typename Visit>
void each_slot(const Node& node, const GpuEntry& gpu, Visit visit) {
  if (!gpu.mig) visit(Slot{node, gpu});
  for (const Slice& slice : gpu.slices) visit(Slot{node, gpu, &slice});
}

template <typename Visit>
void each_slot(const Node& node, Visit visit) {
  for (const GpuEntry& gpu : node.gpus) each_slot(node, gpu, std::ref(visit));
}

// What its history goes by.
inline std::string history_name(const std::string& uuid, int64_t gpu_instance) {
  return uuid + '/' + std::to_string(gpu_instance);
}

// One for each GPU instance. `position` counts the node's MIG instances, and is moved past this GPU's.
std::vector<Slice> slices_of(const Gpu& gpu, size_t& position);

}  // namespace gpuvigil::hub
