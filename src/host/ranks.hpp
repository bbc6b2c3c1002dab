#pragma once

#include <filesystem>
#include <vector>

#include "model/gpu.hpp"

namespace gpuvigil::host {

// Gives these GPUs' processes their rank, world size and far CPUs, the last by each GPU's NUMA node. Reading a process
// that is stuck in a driver can block, so call it on an errand. `root` is where the host's / is.
void place_processes(std::vector<Gpu>& gpus, const std::filesystem::path& root);

}  // namespace gpuvigil::host
