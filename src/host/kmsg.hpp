#pragma once

#include <filesystem>

#include "model/observation.hpp"

namespace gpuvigil::host {

// Reads /dev/kmsg from its oldest record to its newest, without waiting for more. What it cannot see, for lack of
// permission or because the ring has wrapped, is among the result's gaps.
Observation read_kmsg(const std::filesystem::path& device);

}  // namespace gpuvigil::host
