#pragma once

#include <string_view>

namespace gpuvigil {

inline constexpr unsigned sxid_overheating = 10004;
inline constexpr unsigned sxid_cooled = 10005;

// What an NVSwitch error's code says. Where its line prints a severity, that is better than `fatal`.
struct SxidInfo {
  std::string_view unit;      // The part of the switch.
  bool fatal = true;          // It can be.
  bool needs_reboot = false;  // When fatal, it takes the whole switch down.
};

SxidInfo describe_sxid(unsigned code);

}  // namespace gpuvigil
