#pragma once

#include <optional>
#include <string_view>

#include "model/event.hpp"

namespace gpuvigil::formats {

struct EventLine {
  EventKey key;
  std::optional<unsigned> pid;
  std::string_view process_name;
  std::optional<unsigned> gpu_instance;
  bool ends_at_code = false;  // Nothing follows the Xid's number, so it may have lost a digit.
};

// The event that one kernel message reports, if any. The message may stand anywhere in the text.
std::optional<EventLine> parse_event(std::string_view text);

// The PCI address that `text` starts with.
std::optional<PciAddress> leading_pci(std::string_view text);

// What follows the first `mark`. Empty if there is none.
std::optional<std::string_view> after(std::string_view text, std::string_view mark);

}  // namespace gpuvigil::formats
