#pragma once

#include <filesystem>
#include <set>

#include "model/observation.hpp"

namespace gpuvigil::host {

// Holds what NVML listed against the PCI bus. It gives an address to each GPU that NVML could not open, and adds
// each that NVML lacks: as an outage, or as a gap where it is passed through, excluded, `ignored` or hidden from this
// process. `root` is where the host's / is.
//
// It may fork, so the caller must have a single thread.
void reconcile_with_bus(Observation& node, const std::filesystem::path& root, const std::set<PciAddress>& ignored);

}  // namespace gpuvigil::host
