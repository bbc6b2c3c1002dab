#pragma once

#include <string_view>

#include "model/gpu.hpp"

namespace gpuvigil::formats {

struct GpuInformation {
  Gpu gpu;
  bool excluded = false;  // An administrator told the driver to leave it alone.
};

// The text of /proc/driver/nvidia/gpus/*/information.
GpuInformation parse_gpu_information(std::string_view text);

// The version in "... Kernel Module  535.154.05  Thu Dec 28 ...". Empty if there is none.
std::string_view version_in_banner(std::string_view text);

}  // namespace gpuvigil::formats
