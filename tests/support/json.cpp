#include "support/json.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>
#include <gtest/gtest.h>

namespace gpuvigil::test {

std::string json_at(std::string_view document, std::string_view pointer) {
  const boost::json::value root = boost::json::parse(document);
  std::error_code error;
  const boost::json::value* found = root.find_pointer(pointer, error);
  if (found == nullptr) return "absent";
  if (found->is_double()) return fmt::format("{}", found->get_double());
  return found->is_string() ? std::string(found->get_string()) : boost::json::serialize(*found);
}

void expect_json(std::string_view document, const std::string& prefix, const JsonValues& values) {
  for (const auto& [pointer, expected] : values)
    EXPECT_EQ(json_at(document, prefix + pointer), expected) << prefix << pointer;
}

}  // namespace gpuvigil::test
