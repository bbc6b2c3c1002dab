#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuvigil {

// What backs a reading or a finding. The text is the input's own and may hold any byte.
struct Evidence {
  std::string source;  // A file's name, or "NVML".
  uint64_t line = 0;   // From 1; 0 where the source has no lines.
  std::string text;
  std::string time;  // As the source printed it; empty if it did not.

  bool operator==(const Evidence&) const = default;
};

// The source of what the live driver said. A value from it has no text of its own: see Gpu::evidence.
inline constexpr std::string_view nvml_source = "NVML";

enum class Missing : uint8_t { not_reported, unsupported, no_permission, stale, failed, lost };

constexpr std::string_view name(Missing missing) {
  switch (missing) {
    case Missing::not_reported: return "not-reported";
    case Missing::unsupported: return "unsupported";
    case Missing::no_permission: return "no-permission";
    case Missing::stale: return "stale";
    case Missing::failed: return "failed";
    case Missing::lost: return "lost";
  }
  return {};
}

// A value, or the reason for none.
struct Reading {
  std::optional<double> value;
  Missing missing = Missing::not_reported;  // Meaningful only without a value.
  Evidence evidence;

  bool operator==(const Reading&) const = default;

  // The read was tried and went wrong, which differs from a field that does not exist.
  bool broken() const { return !value && missing >= Missing::failed; }
};

}  // namespace gpuvigil
