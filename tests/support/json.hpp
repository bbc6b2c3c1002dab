#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpuvigil::test {

// The value at a pointer such as "/nodes/0/status", or "absent". A string has no quotes, a number its shortest form,
// and anything else is JSON.
std::string json_at(std::string_view document, std::string_view pointer);

// Pointers, each with what json_at is to give.
using JsonValues = std::vector<std::pair<std::string, std::string>>;

void expect_json(std::string_view document, const std::string& prefix, const JsonValues& values);

}  // namespace gpuvigil::test
