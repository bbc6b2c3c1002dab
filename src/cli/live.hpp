#pragma once

#include "cli/commands.hpp"
#include "engine/verdict.hpp"

namespace gpuvigil::cli {

// This machine: NVML, the kernel log and sysfs, and what its agent knows if it has one.
engine::Report check_machine(const CheckOptions& options, const config::Config& config);

}  // namespace gpuvigil::cli
