#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "formats/driver_files.hpp"
#include "model/observation.hpp"

namespace gpuvigil::host {

// What the driver's files said of a GPU, by its address and driver.
using InformationCache = std::map<std::pair<PciAddress, std::string>, formats::GpuInformation>;

// Holds what NVML listed against the PCI bus. It gives an address to each GPU that NVML could not open, and adds
// each that NVML lacks: as an outage, or as a gap where it is passed through, excluded, `ignored` or hidden from this
// process. `root` is where the host's / is.
//
// Asking the driver's files takes a child process, which may never return. It is done once for each entry of `cache`.
void reconcile_with_bus(Observation& node, const std::filesystem::path& root, const std::set<PciAddress>& ignored,
                        InformationCache& cache);

}  // namespace gpuvigil::host
