#pragma once

#include <string>
#include <vector>

#include "model/allocations.hpp"

namespace gpuvigil::kubernetes {

inline constexpr const char* usual_socket = "var/lib/kubelet/pod-resources/kubelet.sock";

struct Kubelet {
  std::string socket;
  bool expected = false;               // The operator says that it is there, so its absence is a problem.
  std::vector<std::string> resources;  // Names that stand for GPUs, beside those under nvidia.com/.
};

// Asks the kubelet which pods hold these GPUs. It blocks for at most a few seconds.
Allocations look(const Kubelet& kubelet, const std::vector<Gpu>& gpus);

// The same, from the bytes of an answer to List.
Allocations match_pods(const std::string& answer, const Kubelet& kubelet, const std::vector<Gpu>& gpus);

}  // namespace gpuvigil::kubernetes
