#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/error.hpp"
#include "model/gpu.hpp"

namespace gpuvigil::host {

// An NVIDIA GPU as sysfs shows it.
struct BusGpu {
  PciAddress address;
  std::filesystem::path folder;
  std::string driver;  // Empty if none is bound.
  Gpu details;         // Its bridges, NUMA node and AER counters.
};

// In the order of their addresses. Virtual functions are left out. `root` is where the host's / is.
Result<std::vector<BusGpu>> scan_bus(const std::filesystem::path& root);

// False if the device's configuration space reads as all ones. Reading it wakes a sleeping device.
bool answers_on_bus(const BusGpu& gpu);

}  // namespace gpuvigil::host
