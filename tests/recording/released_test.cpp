// Files as format 1 wrote them, of simulated GPUs. Every later version must open them whole, so never write them anew.
#include <gtest/gtest.h>

#include <filesystem>

#include "agent/store.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/program.hpp"

namespace gpuvigil::test {
namespace {

TEST(Format1, TheStateOpensWhole) {
  wire::Stored stored;
  ASSERT_TRUE(agent::read_state(source_path("tests/fixtures/format-1"), stored));
  const History& history = stored.history.value();
  EXPECT_EQ(history.boot, "first");
  EXPECT_EQ(history.memory.roster.size(), 2);
  EXPECT_EQ(history.memory.faults.at(0).kind, "firmware");
  EXPECT_EQ(history.memory.resets.at(0).kind, Act::Kind::reset);
  EXPECT_EQ(history.closed.at(0).code, "119");
  const Finding& worst = history.open.at(0);
  EXPECT_EQ(headline(worst), "GPU 1 fell off the bus (Xid 79)");
  EXPECT_EQ(Response(worst.severity, worst.action), Response(Severity::critical, Action::reboot_node));
  EXPECT_EQ(label(worst.workloads.at(0)), "job 7 (alice)");
  EXPECT_EQ(stored.logbook.cursor.sequence, 2);
  EXPECT_EQ(stored.logbook.events.at(0).key.kind, EventKind::xid);
  EXPECT_EQ(stored.logbook.counts.size(), 2);
}

TEST(Format1, TheRecordingReplays) {
  const Ran ran = run_program({.arguments = {"check", "--json", source_path("tests/fixtures/format-1/recording.gvr")}});
  EXPECT_EQ(ran.err, "");
  expect_json(ran.out, "/nodes/0/",
              {{"findings/0/code", "79"},
               {"findings/1/rule", "thermal-slowdown"},
               {"findings/2/code", "119"},
               {"findings/2/active", "false"},
               {"gpus/0/readings/temperature_celsius", "61"},
               {"gpus/0/states/reason_sw_thermal", "true"},
               {"gpus/0/missing/fan_percent", "unsupported"},
               {"gpus/0/mig_instances/0/readings/sm_activity_ratio", "0.81"},
               {"gpus/0/processes/0/user", "alice"},
               {"gpus/1/missing/temperature_celsius", "lost"}});
}

// They are stored as numbers, so a new value must come last.
TEST(Format1, EnumsKeepTheirNumbers) {
  const auto number = [](auto value) { return static_cast<int>(value); };
  EXPECT_EQ(number(Missing::lost), 5);
  EXPECT_EQ(number(Severity::critical), 2);
  EXPECT_EQ(number(Action::replace_gpu), 6);
  EXPECT_EQ(number(Outage::Kind::no_permission), 8);
  EXPECT_EQ(number(DriverProblem::Kind::released), 9);
  EXPECT_EQ(number(Workload::Kind::pod), 1);
  EXPECT_EQ(number(Act::Kind::accept), 1);
  EXPECT_EQ(number(EventKind::api_mismatch), 5);
  EXPECT_EQ(number(Printed::fatal), 3);
  EXPECT_EQ(number(Event::Boot::earlier), 3);
}

}  // namespace
}  // namespace gpuvigil::test
