#pragma once

#include <vector>

#include "cli/commands.hpp"
#include "model/input_problem.hpp"
#include "model/observation.hpp"

namespace gpuvigil::cli {

// This machine: NVML, the kernel log and sysfs. Trouble with a --kernel-log file is added to `problems`.
Observation observe_machine(const CheckOptions& options, const config::Config& config,
                            std::vector<InputProblem>& problems);

}  // namespace gpuvigil::cli
