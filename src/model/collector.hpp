#pragma once

#include <string>
#include <string_view>

namespace gpuvigil {

// How one source of the agent's knowledge is doing.
struct CollectorHealth {
  std::string_view name;
  std::string problem;  // Empty while it works.

  bool operator==(const CollectorHealth&) const = default;
};

}  // namespace gpuvigil
