#pragma once

#include <string_view>
#include <vector>

#include "model/finding.hpp"

namespace gpuvigil::prometheus {

struct HealthWatch {
  std::string_view name;
  std::string_view error = "DCGM_FR_OK";
  int result = 0;  // 0 pass, 10 warn, 20 fail.
};

// Our findings about a GPU, and those about its whole node, in the terms of DCGM's health watches.
std::vector<HealthWatch> health_watches(const GpuId& gpu, const std::vector<Finding>& findings);

}  // namespace gpuvigil::prometheus
