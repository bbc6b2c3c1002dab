#pragma once

#include <string_view>

namespace gpuvigil {

// What a GPU's name says about how to read its figures.
struct ModelTraits {
  bool wired_nvlink = false;   // On a baseboard, so its links need no bridge.
  bool pcie_misleads = false;  // It reaches the CPU over a chip-to-chip link.
  bool consumer = false;       // Boards from different makers share the name, with different power limits.
  bool shares_memory = false;  // The operating system manages its memory, and uses it too.
};

ModelTraits traits_of(std::string_view model);

}  // namespace gpuvigil
