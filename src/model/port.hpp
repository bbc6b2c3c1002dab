#pragma once

#include <optional>
#include <string>

namespace gpuvigil {

// An InfiniBand or RoCE port. Its counters run from when its driver was loaded.
struct Port {
  std::string name;  // "mlx5_0/1".
  bool active = false;
  std::optional<double> gigabits_per_second;
  std::optional<double> downs;   // Times that the link went down, or had to recover.
  std::optional<double> errors;  // Bad symbols and bad packets.

  bool operator==(const Port&) const = default;
};

}  // namespace gpuvigil
