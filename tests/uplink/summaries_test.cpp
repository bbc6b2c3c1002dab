#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "uplink/scene.hpp"

namespace gpuvigil::test {
namespace {

TEST_F(Uplink, TheNewestSummariesWaitForTheHub) {
  for (int32_t turn = 0; turn < 360; ++turn) {
    t.run(10);
    outbox.add_summary({4, {{Spread{turn, turn, turn}}}}, t.node.uptime);
  }
  const HubReport sent = compose();
  ASSERT_EQ(sent.summaries.size(), 30);
  EXPECT_EQ(sent.summaries.front().ago, 290);
  EXPECT_EQ(sent.summaries.back().gpus.at(3).spreads[0]->median, 359);
  outbox.acknowledge({.wants_snapshot = true});
  EXPECT_EQ(compose().summaries.size(), 30);
  outbox.acknowledge({});
  EXPECT_TRUE(compose().summaries.empty());
}

TEST_F(Uplink, WaitingSummariesLoseTheirInstancesToANewLayoutAndKeepTheirGpus) {
  t.gpu(1).mig_instances = {{.gpu_instance = 1}, {.gpu_instance = 2}};
  t.run(1);
  std::vector<GpuSummary> parts(6);
  parts[5].spreads[6] = Spread{30, 20, 50};
  outbox.add_summary(parts, t.node.uptime);
  EXPECT_EQ(compose().summaries.at(0).instances, std::vector(parts.begin() + 4, parts.end()));
  t.gpu(1).mig_instances[1].gpu_instance = 5;
  t.run(1);
  const NodeSummary sent = compose().summaries.at(0);
  EXPECT_EQ(sent.gpus.size(), 4);
  EXPECT_TRUE(sent.instances.empty());
}

TEST_F(Uplink, SummariesThatOutgrowOneReportAllFollowInOrder) {
  for (unsigned id = 0; id < 296; ++id) t.gpu(id % 4).mig_instances.push_back({.gpu_instance = id});
  GpuSummary widest;
  widest.spreads.fill(Spread{0, -most_steps, most_steps});
  for (int turn = 0; turn < 25; ++turn) {
    t.run(1);
    outbox.add_summary({300, widest}, t.node.uptime);
  }
  std::vector<double> ages;
  for (const bool more : {true, true, false}) {
    for (const NodeSummary& summary : compose().summaries) ages.push_back(summary.ago);
    EXPECT_EQ(outbox.acknowledge({}), more);
  }
  EXPECT_EQ(ages.size(), 25);
  EXPECT_EQ(std::ranges::adjacent_find(ages, std::less_equal()), ages.end());
}

}  // namespace
}  // namespace gpuvigil::test
