#pragma once

#include <string>

namespace gpuvigil::scheduler {

// [[slurm]] or [[kubernetes]] in the configuration.
struct Source {
  std::string cluster = "default";

  bool operator==(const Source&) const = default;
};

}  // namespace gpuvigil::scheduler
