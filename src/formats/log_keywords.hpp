#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Tells the few log lines that matter from the many that do not, at about the speed of memory.
namespace gpuvigil::formats {

// False if the text can be neither a GPU event nor the first line of a boot.
bool has_log_keyword(std::string_view text);

// What the lines of one log have in common: how they start, and a mark of their prefix at a fixed place.
struct LineShape {
  char first = 0;
  char first_mask = 0;  // The bits of the first character that may differ.
  uint8_t mark_at = 0;
  char mark = 0;
};

// For a line that has a log's prefix.
std::optional<LineShape> shape_of(std::string_view line);

struct Skipped {
  size_t bytes = 0;
  uint64_t lines = 0;
};

// `text` starts at a newline. Measures the lines after it that have the shape and no keyword, so that `bytes` leads to
// the last one's newline. It stops a little before the end of `text`.
Skipped skip_plain_lines(std::string_view text, LineShape shape);

}  // namespace gpuvigil::formats
