#pragma once

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "report/terminal.hpp"

// How every JSON result spells its values: what is not known is null.
namespace gpuvigil::report {

namespace json = boost::json;

inline json::value text(std::string_view value) {
  return value.empty() ? json::value() : json::value(printable(value));
}

inline json::value number(std::optional<double> value) {
  if (!value || !std::isfinite(*value)) return nullptr;
  if (std::abs(*value) >= 0x1p62) return *value;
  const bool whole = *value == std::floor(*value);
  return whole ? json::value(static_cast<int64_t>(*value)) : json::value(std::round(*value * 1e6) / 1e6);
}

inline json::value line_number(uint64_t line) { return line == 0 ? json::value() : json::value(line); }

template <typename Items, typename Convert>
json::array array_of(const Items& items, Convert convert) {
  json::array result;
  for (const auto& item : items) result.push_back(convert(item));
  return result;
}

}  // namespace gpuvigil::report
