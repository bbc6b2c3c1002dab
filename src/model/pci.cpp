#include "model/pci.hpp"

#include <fmt/core.h>

#include "model/text.hpp"

namespace gpuvigil {

std::optional<PciAddress> parse_pci(std::string_view text) {
  if (text.size() > 2 && text[text.size() - 2] == '.' && is_digit(text.back())) text.remove_suffix(2);
  if (text.size() < 5 || text[text.size() - 3] != ':') return std::nullopt;
  const auto device = to_integer<uint8_t>(text.substr(text.size() - 2), 16);
  const auto bus = to_integer<uint8_t>(text.substr(text.size() - 5, 2), 16);
  text.remove_suffix(5);
  std::optional<uint32_t> domain = 0;
  if (!text.empty()) {
    domain = text.back() == ':' ? to_integer<uint32_t>(text.substr(0, text.size() - 1), 16) : std::nullopt;
  }
  if (!domain || !bus || !device) return std::nullopt;
  return PciAddress{*domain, *bus, *device};
}

std::string to_string(PciAddress address) {
  return fmt::format("{:04x}:{:02x}:{:02x}.0", address.domain, address.bus, address.device);
}

}  // namespace gpuvigil
