#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace gpuvigil::formats {

// One sample line of Prometheus's text format. The views point into the line.
struct Series {
  std::string_view name;
  std::string_view identity;  // The name and labels as written.
  std::map<std::string_view, std::string> labels;
  std::string_view value;
  std::string_view timestamp;  // Empty if the line has none.

  // The first of these labels that has a value.
  std::string_view label(std::initializer_list<std::string_view> names) const;
};

// Empty for a comment, or a line that is no sample with braces. A newline in a label becomes a space.
std::optional<Series> parse_series(std::string_view text);

// DCGM codes "no value" as a number near the top of its type's range.
constexpr bool is_dcgm_blank(double value) {
  return (value >= 0x7ffffff0 && value <= 0x7fffffff) || (value >= 0x1p47 && value < 0x1p47 + 16) || value >= 0x1p62;
}

}  // namespace gpuvigil::formats
