#include "scheduler/view.hpp"

namespace gpuvigil::scheduler {

void attribute(const NodeView& view, Observation& node) {
  for (Gpu& gpu : node.gpus) {
    for (Workload& held : gpu.workloads) {
      for (const Allocation& allocation : view.allocations) {
        const Workload& known = allocation.workload;
        if (known.name == held.name && known.name_space == held.name_space) held.controller = known.controller;
      }
    }
  }
}

}  // namespace gpuvigil::scheduler
