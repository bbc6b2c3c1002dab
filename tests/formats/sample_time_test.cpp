#include "formats/sample_time.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>

#include "model/text.hpp"

namespace gpuvigil::test {
namespace {

// The first time, and the seconds from it to the second.
std::string two_times(std::string_view first, std::string_view second) {
  formats::TimeReader reader({.may_be_days = true});
  const auto from = reader.read(first);
  const auto to = reader.read(second);
  if (!from || !to) return "none";
  constexpr std::array kinds{"assumed", "elapsed", "time of day", "local", "utc"};
  return fmt::format("{} {} +{:.1f}", kinds.at(static_cast<size_t>(from->kind)),
                     utc_text(from->seconds).substr(from->kind >= TimeKind::local ? 0 : 11),
                     to->seconds - from->seconds);
}

TEST(SampleTimes, AreReadInEachFormAndAcrossMidnight) {
  EXPECT_EQ(two_times("2026/01/16 23:59:59.500", "2026/01/17 00:00:01.000"), "local 2026-01-16T23:59:59Z +1.5");
  EXPECT_EQ(two_times("20260116 23:59:59", "20260117 00:00:01"), "local 2026-01-16T23:59:59Z +2.0");
  EXPECT_EQ(two_times("16.01.2026 23:59", "17.01.2026 00:00"), "local 2026-01-16T23:59:00Z +60.0");
  EXPECT_EQ(two_times("46038,5", "46038,50001157"), "local 2026-01-16T12:00:00Z +1.0");
  EXPECT_EQ(two_times("2026-01-16T23:59:59+05:30", "2026-01-16T18:30:00Z"), "utc 2026-01-16T18:29:59Z +1.0");
  EXPECT_EQ(two_times("1768607880.25", "1768607881750"), "utc 2026-01-16T23:58:00Z +1.5");
  EXPECT_EQ(two_times("23:59:59", "00:00:01"), "time of day 23:59:59Z +2.0");
  EXPECT_EQ(two_times("1/2/2026 11:59:59 PM", "1/3/2026 12:00:01 AM"), "time of day 23:59:59Z +2.0");
  EXPECT_EQ(two_times("59:59.5", "00:00.5"), "elapsed 00:59:59Z +1.0");
  EXPECT_EQ(two_times("0", "45000.5"), "elapsed 00:00:00Z +45000.5");
  for (const char* bad : {"1.76861E+09", "", "soon", ":", "1:2:3:4", "-5"})
    EXPECT_EQ(two_times(bad, bad), "none") << bad;
}

TEST(SampleTimes, TheCommandGivesTheInterval) {
  for (const auto& [command, seconds] : {std::pair("nvidia-smi --query-gpu=index --format=csv -l 30", 30.0),
                                         {"nvidia-smi -lms 250 --query-gpu=index", 0.25},
                                         {"nvidia-smi --loop=2", 2},
                                         {"nvidia-smi -l --format=csv", 5},
                                         {"nvidia-smi dmon -s puc -d 10", 10},
                                         {"while true; do nvidia-smi --query-gpu=index; sleep 0.5; done", 0.5},
                                         {"nvidia-smi -q -d CLOCK", 0}})
    EXPECT_EQ(formats::loop_interval(command).value_or(0), seconds) << command;
}

}  // namespace
}  // namespace gpuvigil::test
