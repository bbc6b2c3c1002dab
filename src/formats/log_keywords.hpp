#pragma once

#include <string_view>

namespace gpuvigil::formats {

// The offset of the first text that could be part of a GPU event or of a boot's first line, or npos. A log line
// without any can be skipped. It runs at about the speed of memory.
size_t find_log_keyword(std::string_view text);

}  // namespace gpuvigil::formats
