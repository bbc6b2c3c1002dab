#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "model/fields.hpp"
#include "model/reading.hpp"

namespace gpuvigil::formats {

// For whole lines, where find_first_of is slow: it makes a call for each byte of the text.
inline bool contains_any_of(std::string_view text, std::string_view characters) {
  return std::ranges::any_of(characters, [&](char c) { return text.contains(c); });
}

// The reason, if `text` is one of the spellings of "no value".
std::optional<Missing> parse_missing(std::string_view text);

// A number with an optional unit, as nvidia-smi or a spreadsheet writes it: "71.20 W", "71,2", "81,559 MiB", "0x4".
std::optional<double> parse_quantity(std::string_view text, std::string_view unit);

// A value or a reason for none, without evidence. Empty if the text is neither.
std::optional<Reading> parse_reading(Field field, std::string_view text);

// For a clock's digits at the very end of an input that has no last newline. Only a power brake takes a clock below
// 100 MHz, so fewer than three are more likely cut than whole, and would look like a slow GPU.
constexpr bool too_short_for_a_clock(std::string_view digits) { return digits.size() < 3; }

// The leading version of "610.57.04 [Deprecated...]". Empty if there is none.
std::string_view parse_version(std::string_view text);

}  // namespace gpuvigil::formats
