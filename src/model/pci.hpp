#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuvigil {

// A PCI device. The function is left out: Xid lines omit it, and a GPU is always function 0.
struct PciAddress {
  uint32_t domain = 0;
  uint8_t bus = 0;
  uint8_t device = 0;

  auto operator<=>(const PciAddress&) const = default;
};

// Accepts [domain:]bus:device[.function] in either case, with a domain of any width.
std::optional<PciAddress> parse_pci(std::string_view text);

// The kernel's spelling: 0000:9a:00.0.
std::string to_string(PciAddress address);

}  // namespace gpuvigil
