#pragma once

#include <filesystem>

#include "model/observation.hpp"

namespace gpuvigil::host {

// One gap for each rule that needs the kernel log.
std::vector<NotChecked> gaps_without_log(const std::string& why, const std::string& how);

// For a log that is followed.
NotChecked overrun_gap();

// Reads /dev/kmsg from its oldest record to its newest, without waiting for more. What it cannot see, for lack of
// permission or because the ring has wrapped, is among the result's gaps.
Observation read_kmsg(const std::filesystem::path& device);

}  // namespace gpuvigil::host
