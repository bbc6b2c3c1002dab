#pragma once

#include <cstdint>
#include <filesystem>

#include "telemetry/settings.hpp"

namespace gpuvigil::telemetry {

inline constexpr uint64_t kib = 1024;
inline constexpr uint64_t mib = 1024 * kib;

// How much of its disk history may use. It also keeps a ballast file, so that shedding frees something for findings
// even when there is no history left to give.
class Disk {
 public:
  Disk(std::filesystem::path folder, const Settings& settings);

  // The most that history may take now, when it takes `used`.
  uint64_t allowance(uint64_t used) const;

  // Makes the ballast, if it is missing and there is room.
  void restore_ballast() const;
  void drop_ballast() const;

 private:
  struct Space {
    uint64_t free = 0;
    uint64_t reserve = 0;  // To be left free.
    uint64_t ballast = 0;
  };
  Space space() const;

  std::filesystem::path folder_;
  uint64_t most_;
  uint64_t keep_free_;
};

}  // namespace gpuvigil::telemetry
