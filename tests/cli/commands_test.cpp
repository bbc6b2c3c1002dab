#include <gmock/gmock.h>

#include "engine/engine.hpp"
#include "support/check.hpp"
#include "support/json.hpp"
#include "support/program.hpp"

namespace gpuvigil::test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

Ran check_input(const std::string& input, std::vector<std::string> arguments = {}) {
  arguments.insert(arguments.begin(), {"check", "-"});
  return run_program({.arguments = arguments, .input = input});
}

TEST(Check, ExitsAsMonitoringPluginsDo) {
  const std::vector<std::string> inputs{"GPU 0: X (UUID: GPU-a)\n", fixture("query.csv"), fixture("dmesg.txt"),
                                        "hello\n"};
  for (int status = 0; status < 4; ++status) {
    const std::string& input = inputs.at(static_cast<size_t>(status));
    EXPECT_EQ(check_input(input).status, status);
    EXPECT_EQ(check_input(input, {"--fail-on", "critical"}).status, status == 2 ? 2 : 0);
    EXPECT_EQ(check_input(input, {"--fail-on", "warning"}).status, status == 3 ? 0 : status);
  }
}

TEST(Check, AMistakeInTheCommandOrConfigurationIsThree) {
  EXPECT_EQ(check_input("", {"--frobnicate"}).status, 3);
  EXPECT_EQ(run_program({}).status, 3);
  const Scratch folder;
  const Ran ran = check_input(fixture("dmesg.txt"), {"--config", folder.write("c.toml", "\ncolour = 1\n")});
  EXPECT_EQ(ran.status, 3);
  EXPECT_THAT(ran.err, HasSubstr("c.toml:2: unknown key \"colour\""));
}

TEST(Check, UnusableInputListsWhatIsAccepted) {
  const Ran ran = check_input("hello\n", {"--json"});
  EXPECT_EQ(json_at(ran.out, "/status"), "unknown");
  EXPECT_EQ(json_at(ran.out, "/nodes"), "[]");
  EXPECT_EQ(json_at(ran.out, "/input_problems/0/unusable"), "true");
  EXPECT_THAT(ran.err, HasSubstr("nvidia-bug-report.log"));
  EXPECT_EQ(check_input("").out, "");
}

TEST(Check, ASlowRankIsNamedWithItsStartAndAnEstimate) {
  std::string timings = "step,rank,stage,compute_s,wait_s\n";
  for (int step = 16; step < 28; ++step) {
    for (const char* rest : {",0,1,60,60\n", ",1,1,120,0\n", ",2,1,60,60\n"}) timings += std::to_string(step) + rest;
  }
  const Ran text = check_input(timings);
  EXPECT_EQ(text.status, 1);
  EXPECT_THAT(text.out, HasSubstr("  Where: rank 1, stage 1\n  Since: step 16, for 24 min\n"
                                  "  Estimate: the job runs about 50% slower; about 0.60 GPU-hours lost\n"));
  const std::string json = check_input(timings, {"--json"}).out;
  expect_json(json, "/nodes/0/findings/0/",
              {{"rule", "straggler"},
               {"rank", "1"},
               {"gpu", "null"},
               {"slowness/cause", "long-compute"},
               {"slowness/job", "null"},
               {"slowness/since", "step 16"},
               {"slowness/contrasts/0/value", "120"},
               {"slowness/contrasts/0/peers", "60"},
               {"slowness/estimate/slowdown_percent", "50"}});
}

TEST(Check, JsonFollowsTheContract) {
  const std::string json =
      check_input("root@gpu-07:~# nvidia-smi\n" + fixture("table.txt") + fixture("dmesg.txt"), {"--json"}).out;
  expect_json(json, "/nodes/0/",
              {{"name", "gpu-07"},
               {"driver", "550.90.07"},
               {"status", "critical"},
               {"action", "reboot-node"},
               {"gpus/0/uuid", "null"},
               {"gpus/0/status", "ok"},
               {"gpus/0/action", "none"},
               {"gpus/1/index", "1"},
               {"gpus/1/pci", "0000:9a:00.0"},
               {"gpus/1/readings/temperature_celsius", "58"},
               {"gpus/1/readings/fan_percent", "absent"},
               {"gpus/1/missing/fan_percent", "unsupported"},
               {"gpus/1/missing/sm_activity_ratio", "not-reported"},
               {"gpus/1/states/compute_mode", "exclusive-process"},
               {"findings/0/rule", "xid"},
               {"findings/0/active", "true"},
               {"findings/0/count", "1"},
               {"findings/0/gpu/index", "1"},
               {"findings/0/summary", "GPU 1 fell off the bus (Xid 79)"},
               {"findings/0/evidence/0/source", "standard input"},
               {"findings/0/evidence/0/line", "31"},
               {"not_checked/0/how", "nvidia-smi -q -x"}});
  EXPECT_EQ(json_at(json, "/schema"), "1");
}

TEST(Check, TheExampleReadsAsInTheGoldenFile) {
  EXPECT_EQ(check_input(read_whole(source_path("examples/ticket.txt"))).out,
            read_whole(source_path("tests/cli/ticket.golden")));
}

TEST(Check, ColourOnlyOnATerminal) {
  Invocation invocation{.arguments = {"check", "-"}, .input = fixture("dmesg.txt")};
  EXPECT_THAT(run_program(invocation).out, Not(HasSubstr("\x1B")));
  invocation.on_terminal = true;
  EXPECT_THAT(run_program(invocation).out, StartsWith("\x1B[1;31mCRITICAL"));
  invocation.environment = {"NO_COLOR=1"};
  EXPECT_THAT(run_program(invocation).out, Not(HasSubstr("\x1B")));
}

TEST(Check, ControlCharactersInContentAndFileNamesStayOut) {
  const Scratch folder;
  const std::string path = folder.write(
      "a\x1B[2J.log",
      xid_line(1, "1a",
               "79, pid=1, name=x\x1B]0;t\a\xC2\x9B\xE2\x80\xAE\xFF\b, y"));  // NOLINT(misc-misleading-bidirectional)
  for (const std::string form : {"--json", "--fail-on=critical"}) {
    const Ran ran = run_program({.arguments = {"check", form, path, folder.path("gone\x1B[2J")}});
    EXPECT_EQ(ran.status, 2);
    EXPECT_EQ((ran.out + ran.err).find_first_of("\x1B\a\b\x9B\xAE\xFF"), std::string::npos) << ran.out;
  }
}

TEST(Check, CommandsHoldNoTextFromTheInput) {
  const std::string json = check_input("uuid, remapped_rows.pending\nGPU-a;reboot, Yes\n", {"--json"}).out;
  EXPECT_THAT(json_at(json, "/nodes/0/findings/0/next_steps"),
              AllOf(HasSubstr("sudo gpuvigil check"), Not(HasSubstr(";reboot")), Not(HasSubstr("--gpu-reset"))));
}

TEST(Explain, AnXid) {
  const Ran ran = run_program({.arguments = {"explain", "xid", "79"}});
  EXPECT_EQ(ran.status, 0);
  EXPECT_THAT(ran.out, StartsWith("Xid 79: critical, action reboot-node\n\nMeaning: The GPU fell off the bus."));
  EXPECT_THAT(ran.out, AllOf(HasSubstr("\nCause:"), HasSubstr("\nRemedy:")));
  EXPECT_EQ(json_at(run_program({.arguments = {"explain", "--json", "Xid13"}}).out, "/action"), "restart-app");
  EXPECT_EQ(run_program({.arguments = {"explain", "nonsense"}}).status, 3);
}

TEST(Explain, EveryRuleIsExplained) {
  for (const health::Rule* rule : engine::explained_rules()) {
    const std::string topic(rule->name);
    const std::string json = run_program({.arguments = {"explain", topic, "--json"}}).out;
    for (const char* part : {"/meaning", "/cause", "/remedy"})
      EXPECT_THAT(json_at(json, part), EndsWith(".")) << topic << part;
    EXPECT_THAT(run_program({.arguments = {"explain", topic}}).out, HasSubstr("\nVerdict: ")) << topic;
  }
}

TEST(Check, SeveralNodesShareOneListOfWhatWasNotChecked) {
  const std::string out =
      check_input(prefixed("n1: ", fixture("table.txt")) + prefixed("n2: ", fixture("query.csv"))).out;
  EXPECT_THAT(out, HasSubstr("Not checked:"));
  EXPECT_EQ(out.find("Not checked:"), out.rfind("Not checked:"));
  EXPECT_THAT(out, HasSubstr("ecc: the input has no ECC counters (on n2)\n"));
  EXPECT_THAT(out, HasSubstr("fabric: the input has no fabric state\n"));
}

}  // namespace
}  // namespace gpuvigil::test
