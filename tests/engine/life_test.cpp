// How a finding opens, lasts and closes on a watched node.
#include <gmock/gmock.h>

#include "support/check.hpp"
#include "support/timeline.hpp"

namespace gpuvigil::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

using enum Field;

constexpr const char* slowdown = "GPU 1 thermal-slowdown/software warning inspect";

TEST(Life, ThermalSlowdownOpensAfterAMinuteAndClosesAMinuteAfterItEnds) {
  Timeline t;
  t.set(1, reason_sw_thermal, 1);
  t.run(60);
  EXPECT_EQ(t.open(), "");
  t.run(1);
  EXPECT_EQ(t.open(), slowdown);
  t.set(1, reason_sw_thermal, 0);
  t.run(59);
  EXPECT_EQ(t.open(), slowdown);
  t.run(1);
  EXPECT_EQ(t.open(), "");
  EXPECT_EQ(t.reason(), "its cause is gone");
}

TEST(Life, AFlickeringFlagIsOneFinding) {
  Timeline t;
  t.run(3600, [&](int second) { t.set(1, reason_sw_thermal, second % 4 != 0 && second % 300 < 260 ? 1 : 0); });
  EXPECT_EQ(t.open(), slowdown);
  EXPECT_EQ(t.openings, 1);
  EXPECT_EQ(t.history.open.front().count, 12);
}

TEST(Life, ShortOrRareSlowdownsOpenNothing) {
  Timeline t;
  t.run(3600, [&](int second) {
    t.set(1, reason_sw_thermal, second % 60 < 45 ? 1 : 0);
    t.set(2, reason_sw_thermal, second % 8 == 0 ? 1 : 0);
    t.set(3, reason_hw_power_brake, second % 30 == 0 ? 1 : 0);
  });
  EXPECT_EQ(t.openings, 0);
}

TEST(Life, ASlowdownThatGrowsOutOfRareBlipsOpensInTime) {
  Timeline t;
  t.run(3600, [&](int second) { t.set(1, reason_sw_thermal, second % 8 == 0 ? 1 : 0); });
  t.set(1, reason_sw_thermal, 1);
  t.run(61);
  EXPECT_EQ(t.open(), slowdown);
}

TEST(Life, ACriticalConditionIsOnlyConfirmed) {
  Timeline t;
  t.set(0, reason_hw_power_brake, 1);
  t.run(3);
  EXPECT_EQ(t.open(), "");
  t.run(1);
  EXPECT_EQ(t.open(), "GPU 0 power-brake/asserted critical inspect");
}

TEST(Life, SeverityRisesAndEasesWithinOneFinding) {
  Timeline t;
  t.set(0, slowdown_margin_celsius, -2);
  t.set(0, temperature_margin_celsius, -3);
  t.run(10);
  EXPECT_EQ(t.open(), "GPU 0 temperature/core critical inspect");
  t.set(0, temperature_margin_celsius, 0);
  t.run(59);
  EXPECT_EQ(t.open(), "GPU 0 temperature/core critical inspect");
  t.run(2);
  EXPECT_EQ(t.open(), "GPU 0 temperature/core warning inspect");
  EXPECT_EQ(t.openings, 1);
  EXPECT_EQ(t.history.open.front().life->revision, 2);
}

TEST(Life, ARestartKeepsTheFindingAndCountsNoTimeAway) {
  Timeline t;
  t.set(1, reason_sw_thermal, 1);
  t.run(100);
  t.set(2, reason_sw_thermal, 1);
  t.run(10);
  const uint64_t id = t.history.open.at(0).life->id;
  t.restart(3600);
  t.run(5);
  EXPECT_EQ(t.open(), slowdown);
  EXPECT_EQ(t.history.open.front().life->id, id);
}

TEST(Life, NothingClosesWhileItsGpuCannotBeRead) {
  Timeline t;
  t.set(1, ecc_uncorrected_volatile, 2);
  t.run(1);
  for (Gpu& gpu : t.node.gpus) withhold_readings(gpu);
  t.node.driver_problem = DriverProblem{DriverProblem::Kind::not_loaded};
  t.run(600);
  EXPECT_EQ(t.open(), "GPU 1 ecc/uncorrectable critical reset-gpu\nnode driver/not-loaded info none");
}

TEST(Life, NothingClosesWhileItsOwnReadingFails) {
  Timeline t;
  t.set(1, remap_pending, 1);
  t.run(1);
  t.gpu(1).readings[remap_pending] = {.missing = Missing::failed};
  t.run(600);
  EXPECT_THAT(t.open(), HasSubstr("row-remap/pending"));
}

TEST(Life, AStaleMomentDoesNotStartTheWaitAnew) {
  Timeline t;
  t.set(1, reason_sw_thermal, 1);
  const Gpu fresh = t.gpu(1);
  t.run(70, [&](int second) {
    t.gpu(1) = fresh;
    if (second % 30 == 29) withhold_readings(t.gpu(1));
  });
  EXPECT_EQ(t.open(), slowdown);
}

TEST(Life, AGpuThatIsStaleAgainAndAgainIsOneFinding) {
  Timeline t;
  t.run(300, [&](int second) { t.gpu(1).stale = second % 13 < 6; });
  EXPECT_EQ(t.open(), "GPU 1 unreadable/stale info none");
  EXPECT_EQ(t.openings, 1);
}

TEST(Life, ANarrowLinkIsNotMendedByIdling) {
  Timeline t;
  for (const unsigned gpu : {0U, 1U}) {
    t.set(gpu, pcie_width, 8);
    t.set(gpu, pcie_width_max, 16);
  }
  t.run(70);
  for (const unsigned gpu : {0U, 1U}) t.set(gpu, utilization_percent, 0);
  t.set(0, pcie_width, 16);
  t.run(600);
  EXPECT_EQ(t.open(), "GPU 1 pcie-link/width warning inspect");
  t.act(Act::Kind::reset, 1);
  EXPECT_EQ(t.open(), "");
}

TEST(Life, AProgramsFaultUnderMigConcernsItsOwnInstance) {
  Timeline t;
  t.gpu(1).workloads = {{.name = "a", .gpu_instance = 1}, {.name = "b", .gpu_instance = 12}};
  t.log("[5.0] NVRM: Xid (PCI:0000:11:00 GPU-I:12 GPU-CI:00): 31, MMU Fault\n");
  t.run(2);
  ASSERT_EQ(t.history.open.at(0).workloads.size(), 1);
  EXPECT_EQ(t.history.open.at(0).workloads[0].name, "b");
}

TEST(Life, WithTheAgentStoppedAFreshLookEndsWhatWasRepaired) {
  Timeline t;
  for (int times = 0; times < 3; ++times) {
    t.xid(0, "119, Timeout");
    t.run(1);
    t.act(Act::Kind::reset, 0);
  }
  Observation whole = t.node;
  t.node.gpus.pop_back();
  t.run(5);
  const auto action_for = [&](const Observation& node) {
    engine::NodeReport report{.node = node};
    engine::add_history(report, t.history, false);
    return verdict_of(report).action;
  };
  EXPECT_EQ(action_for(whole), Action::replace_gpu);
  whole.gpus[0].id.uuid = t.gpu(0).id.uuid = "GPU-new";
  EXPECT_EQ(action_for(t.node), Action::inspect);
  EXPECT_EQ(action_for(whole), Action::none);
}

TEST(Life, AProgramsXidPassesAndAFaultStays) {
  Timeline t;
  t.xid(0, "13, Graphics Exception");
  t.xid(1, "119, Timeout");
  t.run(599);
  EXPECT_EQ(t.open(), "GPU 1 xid/119 critical reset-gpu\nGPU 0 xid/13 info restart-app");
  t.run(100'000 / 50, [&](int) { t.node.uptime += 49; });
  EXPECT_EQ(t.open(), "GPU 1 xid/119 critical reset-gpu");
}

TEST(Life, AResetClosesTheFaultsOfItsGpuAndNoLaterOne) {
  Timeline t;
  t.xid(1, "48, DBE");
  t.xid(2, "119, Timeout");
  t.set(1, ecc_uncorrected_volatile, 1);
  t.run(5);
  t.set(1, ecc_uncorrected_volatile, 0);
  t.act(Act::Kind::reset, 1);
  EXPECT_EQ(t.open(), "GPU 2 xid/119 critical reset-gpu");
  EXPECT_THAT(t.reason(), StartsWith("a reset was recorded"));
  t.xid(1, "48, DBE");
  t.run(1);
  EXPECT_THAT(t.open(), HasSubstr("GPU 1 xid/48"));
  EXPECT_EQ(t.openings, 3);
}

TEST(Life, AResetClosesNothingThatTheReadingsStillShow) {
  Timeline t;
  t.set(1, ecc_uncorrected_volatile, 1);
  t.run(5);
  for (int times = 0; times < 4; ++times) t.act(Act::Kind::reset, 1);
  EXPECT_EQ(t.open(), "GPU 1 ecc/uncorrectable critical reset-gpu");
  EXPECT_EQ(t.openings, 1);
}

TEST(Life, AResetThatDidNotHelpLeavesTheFindingAsSteadyAsBefore) {
  Timeline t;
  t.set(1, reason_sw_thermal, 1);
  t.run(100);
  t.act(Act::Kind::reset, 1);
  t.run(600, [&](int second) { t.set(1, reason_sw_thermal, second % 4 != 3 ? 1 : 0); });
  EXPECT_EQ(t.openings, 1);
}

TEST(Life, ARequestThatTheDriverDropsDoesNotComeBackWhenTheGpuIsNotRead) {
  Timeline t;
  t.set(1, recovery_action, 1);
  t.xid(1, "154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)");
  t.run(1);
  EXPECT_EQ(t.open(), "GPU 1 xid/154 critical reset-gpu");
  t.set(1, recovery_action, 0);
  t.run(61);
  EXPECT_EQ(t.open(), "");
  withhold_readings(t.gpu(1));
  t.run(1);
  EXPECT_EQ(t.open(), "");
}

TEST(Life, AFindingNamesTheJobThatItHurtAfterTheJobHasDied) {
  Timeline t;
  t.gpu(1).workloads = {{.name = "7"}};
  t.xid(1, "79, GPU has fallen off the bus.");
  t.run(1);
  t.gpu(1).workloads = {};
  t.run(1);
  EXPECT_EQ(t.history.open.at(0).workloads.at(0).name, "7");
}

TEST(Life, AJobThatComesAfterAFaultOnAnIdleGpuWasNotHurtByIt) {
  for (const int later : {5, 15}) {
    Timeline t;
    t.xid(1, "119, Timeout");
    t.run(later);
    t.gpu(1).workloads = {{.name = "7"}};
    t.run(1);
    EXPECT_EQ(t.history.open.at(0).workloads.size(), later == 5 ? 1 : 0) << "It takes some seconds to be seen.";
  }
}

TEST(Life, TheLostGpuIsFoldedIntoTheXidThatComesAfterIt) {
  Timeline t;
  t.gpu(1).outage = Outage{Outage::Kind::lost};
  t.run(1);
  t.xid(1, "79, GPU has fallen off the bus.");
  t.run(1);
  EXPECT_EQ(t.open(), "GPU 1 xid/79 critical reboot-node");
  EXPECT_EQ(t.reason(), "it is part of another finding now");
}

}  // namespace
}  // namespace gpuvigil::test
