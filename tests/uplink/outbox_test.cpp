// A node's findings on their way to the hub.
#include "uplink/outbox.hpp"

#include <gtest/gtest.h>

#include <random>

#include "uplink/scene.hpp"

namespace gpuvigil::test {
namespace {

using enum Field;

TEST_F(Uplink, OnlyNewsIsUrgent) {
  t.run(1);
  EXPECT_FALSE(urgent);
  t.xid(1, off_the_bus);
  t.run(1);
  EXPECT_TRUE(urgent);
  t.run(1);
  EXPECT_FALSE(urgent);
  t.act(Act::Kind::reset, 1);
  EXPECT_TRUE(urgent);
}

TEST_F(Uplink, AFindingStaysUntilItIsAcknowledgedAndAResendChangesNothing) {
  t.xid(1, off_the_bus);
  t.run(1);
  EXPECT_EQ(take(compose()), 1);
  EXPECT_EQ(outbox.unsent().size(), 1);
  t.run(30);
  EXPECT_EQ(take(compose()), 0);
  outbox.acknowledge({});
  EXPECT_TRUE(outbox.unsent().empty());
  EXPECT_EQ(stored().size(), 1);
}

TEST_F(Uplink, AClosingThatComesWhileTheOpeningIsOnItsWayIsSentToo) {
  t.xid(1, off_the_bus);
  t.run(1);
  take(compose());
  t.act(Act::Kind::reset, 1);
  outbox.acknowledge({});
  ASSERT_EQ(outbox.unsent().size(), 1);
  report();
  EXPECT_EQ(stored().at(0).closed, now);
}

TEST_F(Uplink, AnHourAwayKeepsEachTimeAndTheOrderThoughTheNodesClockJumps) {
  const double start = now;
  for (unsigned minute = 0; minute < 60; minute += 10) {
    incident(minute / 10 % 4, 299);
    t.node.time -= 86400;
    t.run(300, [&](int second) { second % 10 == 0 ? report(Loss::report) : void(); });
  }
  report();
  const auto all = stored();
  ASSERT_EQ(all.size(), 6);
  for (size_t i = 0; i < all.size(); ++i) {
    EXPECT_EQ(all[i].finding.gpu->index, i % 4);
    EXPECT_EQ(all[i].opened, start + 1 + 600 * i);
    EXPECT_EQ(all[i].closed, start + 300 + 600 * i);
  }
}

TEST_F(Uplink, LostReportsLostRepliesAndRestartsNeitherLoseNorDouble) {
  std::minstd_rand random(4);
  for (int second = 0; second < 3000; ++second) {
    const unsigned gpu = random() % 4;
    if (random() % 10 == 0) t.xid(gpu, off_the_bus);
    random() % 10 == 0 ? t.act(Act::Kind::reset, gpu) : t.run(1);
    if (random() % 3 == 0) report(static_cast<Loss>(random() % 3));
    if (random() % 100 != 0) continue;
    t.restart();
    outbox = uplink::Outbox({}, outbox.unsent());
  }
  t.run(1);
  report();
  const auto all = stored();
  EXPECT_GT(t.openings, 100);
  EXPECT_EQ(all.size(), t.openings);
  EXPECT_EQ(std::ranges::count_if(all, &store::StoredFinding::active), t.history.open.size());
}

TEST_F(Uplink, AFullSpoolDropsClosedFindingsAndCountsThem) {
  t.xid(0, off_the_bus);
  for (int each = 0; each < 1200; ++each) incident(1);
  EXPECT_EQ(compose().findings_dropped, t.openings - outbox.unsent().size());
  report();
  const auto all = stored();
  EXPECT_EQ(all.size(), 1000 + t.history.open.size());
  EXPECT_TRUE(all.front().active());
  EXPECT_EQ(all.front().finding.gpu->index, 0);
}

TEST_F(Uplink, AFindingThatTheNodeLostClosesOnlyOnceTheNodeHasWatchedLongEnough) {
  t.set(1, reason_sw_thermal, 1);
  t.run(70);
  report();
  t.set(1, reason_sw_thermal, 0);
  t.history = {};
  outbox = uplink::Outbox({});
  t.run(100);
  report();
  EXPECT_TRUE(stored().at(0).active());
  t.run(30);
  report();
  EXPECT_EQ(stored().at(0).closed_because, "its node no longer reports it");
}

TEST_F(Uplink, AFindingThatTheNodeLostAndFoundAgainIsStillOne) {
  t.set(1, reason_sw_thermal, 1);
  t.run(70);
  report();
  t.history = {};
  outbox = uplink::Outbox({});
  t.run(200, [&](int second) { second % 10 == 9 ? report() : void(); });
  ASSERT_EQ(stored().size(), 1);
  EXPECT_TRUE(stored().front().active());
}

TEST_F(Uplink, AConditionThatPassesFromJobToJobHurtsBoth) {
  t.set(1, reason_sw_thermal, 1);
  for (const char* job : {"7", "8"}) {
    t.gpu(1).workloads = {{.name = job}};
    t.run(70);
    EXPECT_EQ(take(compose()), 1);
    EXPECT_EQ(take(compose()), 0);
  }
  EXPECT_EQ(store::list_findings(database, {{.job = "7"}}).at(0).finding.workloads,
            (std::vector<Workload>{{.name = "8"}, {.name = "7"}}));
}

}  // namespace
}  // namespace gpuvigil::test
