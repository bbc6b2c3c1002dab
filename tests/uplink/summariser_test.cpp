#include "uplink/summariser.hpp"

#include <gtest/gtest.h>

#include "support/timeline.hpp"

namespace gpuvigil::test {
namespace {

using enum Field;

constexpr size_t temperature = 0;
constexpr size_t memory_temperature = 1;
constexpr size_t sm_activity = 7;

TEST(Summariser, GivesTheMedianTheExtremesAndEveryReason) {
  Timeline t;
  uplink::Summariser summariser;
  for (const auto& [degrees, reasons] : {std::pair(70, 0x4), {95, 0x20}, {60, 0}, {61, 0x4}, {62, 0}}) {
    t.set(1, temperature_celsius, degrees);
    t.set(1, sm_activity_ratio, degrees / 100.0);
    t.set(1, clock_event_reasons, reasons);
    summariser.add(t.node);
  }
  const GpuSummary summary = summariser.take().at(1);
  EXPECT_EQ(summary.spreads[temperature], Spread(62, 60, 95));
  EXPECT_EQ(summary.spreads[sm_activity], Spread(620, 600, 950));
  EXPECT_EQ(summary.spreads[memory_temperature], std::nullopt);
  EXPECT_EQ(summary.reasons, 0x24);
  EXPECT_TRUE(summariser.take().empty());
}

TEST(Summariser, ASampleCountsOnceAndAStaleOneNever) {
  Timeline t;
  uplink::Summariser summariser;
  t.gpu(1).stale = true;
  for (const auto& [sampled, degrees] : {std::pair(1, 90), {1, 90}, {1, 90}, {2, 50}, {3, 51}}) {
    t.gpu(0).sampled = sampled;
    t.set(0, temperature_celsius, degrees);
    summariser.add(t.node);
  }
  const auto summaries = summariser.take();
  EXPECT_EQ(summaries.at(0).spreads[temperature], Spread(51, 50, 90));
  EXPECT_EQ(summaries.at(1), GpuSummary());
}

TEST(Summariser, AnotherCardDoesNotInheritTheReadingsOfItsSlot) {
  Timeline t;
  uplink::Summariser summariser;
  summariser.add(t.node);
  t.gpu(0).id.uuid = "GPU-new";
  t.set(0, temperature_celsius, 30);
  summariser.add(t.node);
  EXPECT_EQ(summariser.take().at(0).spreads[temperature], Spread(30, 30, 30));
}

}  // namespace
}  // namespace gpuvigil::test
