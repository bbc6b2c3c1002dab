#include "model/text.hpp"

#include <gtest/gtest.h>

namespace gpuvigil::test {
namespace {

TEST(Duration, TakesSecondsOrUnits) {
  for (const auto& [text, seconds] :
       {std::pair("90", 90), {" 90s ", 90}, {"1.5h", 5400}, {"1h30m", 5400}, {"2 d", 172'800}, {"1w", 604'800}})
    EXPECT_EQ(parse_duration(text), seconds) << text;
  for (const char* wrong : {"", "h", "-1h", "1h30", "5ms", "1y", "nan", "1e99s"})
    EXPECT_EQ(parse_duration(wrong), std::nullopt) << wrong;
}

}  // namespace
}  // namespace gpuvigil::test
