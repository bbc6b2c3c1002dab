#pragma once

#include <filesystem>
#include <vector>

#include "model/port.hpp"

namespace gpuvigil::host {

// The InfiniBand and RoCE ports in sysfs, by name. Virtual functions are left out. Each counter is a command to the
// adapter's firmware, so call it on an errand. `root` is where the host's / is.
std::vector<Port> read_ports(const std::filesystem::path& root);

}  // namespace gpuvigil::host
