#include "engine/summariser.hpp"

#include <gtest/gtest.h>

#include "support/timeline.hpp"

namespace gpuvigil::test {
namespace {

using enum Field;

constexpr size_t temperature = 0;
constexpr size_t memory_temperature = 1;
constexpr size_t memory_used = 6;
constexpr size_t sm_activity = 7;

TEST(Summariser, GivesTheMedianTheExtremesAndEveryReason) {
  Timeline t;
  engine::Summariser summariser;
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
  engine::Summariser summariser;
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
  engine::Summariser summariser;
  summariser.add(t.node);
  t.gpu(0).id.uuid = "GPU-new";
  t.set(0, temperature_celsius, 30);
  summariser.add(t.node);
  EXPECT_EQ(summariser.take().at(0).spreads[temperature], Spread(30, 30, 30));
}

TEST(Summariser, EachMigInstanceFollowsTheGpusWithItsOwnReadings) {
  Timeline t;
  engine::Summariser summariser;
  t.gpu(1).mig_instances = {{.gpu_instance = 1}, {.gpu_instance = 2}};
  t.gpu(3).mig_instances = {{.gpu_instance = 1, .memory_used_mib = 13}};
  for (const double percent : {70, 95, 60}) {
    t.gpu(1).mig_instances[1].memory_used_mib = 100 * percent;
    t.gpu(1).mig_instances[1].activity = {{sm_activity_ratio, percent / 100}, {fp16_activity_ratio, 0.5}};
    summariser.add(t.node);
  }
  std::vector<GpuSummary> expected(3);
  expected[1].spreads[memory_used] = Spread(7000, 6000, 9500);
  expected[1].spreads[sm_activity] = Spread(700, 600, 950);
  expected[2].spreads[memory_used] = Spread(13, 13, 13);
  const auto parts = summariser.take();
  EXPECT_EQ(std::vector(parts.begin() + 4, parts.end()), expected);
}

TEST(Summariser, ANewMigLayoutStartsItsInstancesAnewAndNotItsGpu) {
  Timeline t;
  engine::Summariser summariser;
  t.gpu(0).mig_instances = {{.gpu_instance = 1, .profile = "4g.40gb", .memory_used_mib = 30000}};
  t.set(0, temperature_celsius, 80);
  summariser.add(t.node);
  t.gpu(0).mig_instances = {{.gpu_instance = 1, .profile = "3g.40gb", .memory_used_mib = 37}};
  t.set(0, temperature_celsius, 40);
  summariser.add(t.node);
  const auto parts = summariser.take();
  EXPECT_EQ(parts.at(0).spreads[temperature], Spread(80, 40, 80));
  EXPECT_EQ(parts.at(4).spreads[memory_used], Spread(37, 37, 37));
}

}  // namespace
}  // namespace gpuvigil::test
