#pragma once

#include <span>
#include <string_view>

#include "model/finding.hpp"

namespace gpuvigil {

enum class XidFamily : uint8_t { application, memory, firmware, bus, nvlink, power, engine, informational };

struct XidInfo {
  unsigned code = 0;
  XidFamily family{};
  Response response;
  std::string_view what;  // Follows a GPU's label: "fell off the bus".
  std::string_view note;
};

std::span<const XidInfo> all_xids();

// Null for a code that the table lacks.
const XidInfo* find_xid(unsigned code);

// The usual causes of the family's errors.
std::string_view causes(XidFamily family);

}  // namespace gpuvigil
