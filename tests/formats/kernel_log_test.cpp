#include <gmock/gmock.h>

#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr const char* fault = "NVRM: Xid (PCI:0000:4e:00): 119, pid=7, name=nvc:[driver], Timeout\n";
constexpr const char* active = "GPU 0000:4e:00.0 xid/119 critical reset-gpu";
constexpr const char* history = "GPU 0000:4e:00.0 xid/119 critical reset-gpu history";
constexpr const char* loading = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.127.08  Mon Nov 11 2024\n";

std::string at(const std::string& prefix, const char* message = fault) { return prefix + message; }

TEST(KernelLog, ReadsEveryCarrier) {
  for (const auto& [prefix, host] : std::vector<std::pair<std::string, std::string>>{
           {"", ""},
           {"[6781741.548779] ", ""},
           {"[Sun Feb 23 16:24:18 2025] ", ""},
           {"[  +0.000844] ", ""},
           {"[Feb23 16:24] ", ""},
           {"2024-11-15T12:02:03,470068+00:00 ", ""},
           {"kern  :warn  : 2025-01-21T02:21:33,498559+00:00 ", ""},
           {"4,1227,437812449932,-;", ""},
           {"4,1227,437812449932,-,caller=T1;", ""},
           {"<4>[16450.076098] ", ""},
           {"May 02 18:39:32 oak kernel: ", "oak"},
           {"11月 02 18:39:32 oak kernel: ", "oak"},
           {"May 02 18:39:32 kernel: ", ""},
           {"2025-01-17T17:10:43+0000 oak.example.test kernel: ", "oak.example.test"},
           {"Nov  5 12:43:10 oak kernel: [ 7613.989904] ", "oak"},
           {"2026-08-16T09:49:06.440253-05:00 oak kernel: ", "oak"},
           {"[ 7613.989904] oak kernel: ", "oak"},
           {"Fri 2025-01-17 17:10:43 UTC oak kernel: ", "oak"}}) {
    const Checked result = check(at(prefix));
    EXPECT_EQ(result.findings(), active) << prefix;
    EXPECT_EQ(result.only().node.name, host) << prefix;
    EXPECT_EQ(result.finding().processes.at(0).name, "nvc:[driver]") << prefix;
    EXPECT_EQ(check(prefix + "usb 1-1: new device\n").status(), prefix.empty() ? Status::unknown : Status::ok)
        << prefix;
  }
}

TEST(KernelLog, ReadsEveryShapeOfAddress) {
  for (const std::string address :
       {"0000:4e:00", "PCI:0000:4E:00.0", "PCI:0000:4e:00 GPU-I:05", "PCI:0000:4e:00 GPU-I:05 GPU-CI:00"}) {
    EXPECT_EQ(check("NVRM: Xid (" + address + "): 119, Timeout\n").findings(), active) << address;
  }
}

TEST(KernelLog, OtherLogsAreNotKernelLogs) {
  EXPECT_EQ(check("[    43.427] (II) NVIDIA(0): ready\n").findings(), "no node");
  EXPECT_EQ(check("May 02 18:39:32 oak sshd[12]: Accepted publickey\n").findings(), "no node");
}

TEST(KernelLog, AProcessNameCannotRaiseTheAction) {
  EXPECT_EQ(check(xid_line(1, "4e", "13, pid=1, name=RST: Yes, Graphics Exception")).findings(),
            "GPU 0000:4e:00.0 xid/13 info restart-app");
}

TEST(KernelLog, SaysWhenAProgramWroteTheLine) {
  EXPECT_THAT(check(at("12,5,1000000,-;")).finding().notes.back(), StartsWith("A program wrote"));
  EXPECT_THAT(check(at("4,5,1000000,-;")).finding().notes.back(), Not(StartsWith("A program wrote")));
}

TEST(KernelLog, JoinsTheThreeLinesOfAFailedProbe) {
  const Checked result = check(
      "Apr 14 06:02:11 oak kernel: NVRM: The NVIDIA GPU 0000:d4:00.0\n"
      "                            NVRM: (PCI ID: 10de:2330) installed in this system has\n"
      "                            NVRM: fallen off the bus and is not responding to commands.\n");
  EXPECT_EQ(result.node_list(), "oak: 1 GPU, critical");
  EXPECT_EQ(
      check("3,9,5000,-;NVRM: The NVIDIA GPU 0000:d4:00.0\\x0aNVRM: has\\x0aNVRM: fallen off the bus and\n").findings(),
      result.findings());
}

TEST(Boots, AFaultBeforeARebootIsHistory) {
  const std::string before = at("Mar  3 02:11:40 oak kernel: [912345.100233] ");
  for (const std::string& reboot : {at("Mar  3 02:40:05 oak kernel: [    0.000000] ", "Linux version 6.8.0\n"),
                                    at("Mar  3 02:40:19 oak kernel: [   14.201877] ", loading),
                                    at("Mar  3 02:41:00 oak kernel: [   55.000000] ", "eth0: link up\n"),
                                    std::string("-- Reboot --\n"), std::string("-- Boot 0f3a --\n")}) {
    EXPECT_EQ(check(before + reboot).findings(), history) << reboot;
    EXPECT_EQ(check(before + reboot).status(), Status::ok);
  }
}

TEST(Boots, AFaultThatReturnsIsBothActiveAndHistory) {
  const std::string line = at("Mar  3 02:11:40 oak kernel: ");
  EXPECT_EQ(check(line + "-- Reboot --\n" + at("Mar  3 03:11:40 oak kernel: ")).findings(),
            std::string(active) + "\n" + history);
}

TEST(Boots, TheStepsDoNotWaitForAFaultToReturnThatHas) {
  const auto last_step = [](const std::string& log) { return check(log).finding().steps.back().text; };
  const auto lost = [](const std::string& hour, const std::string& bus) {
    return "Mar  3 " + hour + ":11:40 oak kernel: NVRM: Xid (PCI:0000:" + bus +
           ":00): 79, GPU has fallen off the bus.\n";
  };
  EXPECT_THAT(last_step(lost("02", "4e") + "-- Reboot --\n" + lost("03", "4e")), HasSubstr("was logged before"));
  EXPECT_THAT(last_step(lost("02", "1a") + "-- Reboot --\n" + lost("03", "4e")), HasSubstr("If the fault returns"));
}

TEST(Boots, ADriverReloadIsNoReboot) {
  EXPECT_EQ(check(at("[ 500.000000] ") + at("[ 900.000000] ", loading)).findings(), active);
  EXPECT_EQ(check(at("Mar  3 02:11:40 oak kernel: ") + "Mar  3 02:12:00 oak kernel: usb 1-1: reset\n" +
                  at("Mar  3 02:40:19 oak kernel: ", loading))
                .findings(),
            active);
}

TEST(Boots, AFilteredLogThatCannotTellSaysSo) {
  const Checked result = check(at("Mar  3 02:11:40 oak kernel: ") + at("Mar  3 02:40:19 oak kernel: ", loading));
  EXPECT_EQ(result.findings(), "GPU 0000:4e:00.0 xid/119 warning watch");
}

TEST(Boots, ExcerptsOutOfOrderAreNoReboot) {
  EXPECT_EQ(check(at("[9000.000000] ") + "and before that:\n[ 800.000000] eth0: link up\n").findings(), active);
}

TEST(Boots, ALogThatRunsNewestFirstEndsInItsPast) {
  const std::string boot = "Mar  3 01:00:00 oak kernel: Linux version 6.8.0\n";
  EXPECT_EQ(check(at("Mar  3 02:11:40 oak kernel: ") + boot).findings(), active);
  EXPECT_EQ(check("Mar  3 02:00:00 oak kernel: eth0: up\n" + boot + at("Mar  2 02:11:40 oak kernel: ")).findings(),
            history);
}

TEST(Boots, ARotatedLogIsDatedByTheOneAfterIt) {
  const Scratch folder;
  folder.write("kern.log", "Jan  2 08:00:00 oak kernel: [    0.000000] Linux version 6.8.0\n");
  folder.write_gzip("kern.log.2.gz", at("Dec 30 02:11:40 oak kernel: [912345.100233] "));
  EXPECT_EQ(check_paths({folder.path()}).findings(), history);
}

TEST(Boots, TheCommandSaysThatALogIsAnEarlierBoots) {
  EXPECT_EQ(check("root@oak:~# journalctl -k -b -1\n" + at("Mar  3 02:11:40 oak kernel: ")).findings(), history);
}

TEST(Boots, SkippingThroughALongLogLosesNothing) {
  std::string filler;
  for (int i = 0; i < 9000; ++i) filler += "Mar  3 03:00:00 oak kernel: [  500.000000] eth0: renamed from veth\n";
  const std::string other = "Mar  3 03:00:00 elm kernel: [  500.000000] NVRM: GPU0 chatter\n";
  const Checked result = check(filler + at("Mar  3 03:00:00 oak kernel: [  500.000000] ") + filler + other + filler);
  EXPECT_EQ(result.node_list(), "elm: 0 GPUs, ok\noak: 1 GPU, critical");
  EXPECT_EQ(result.nodes.at(1).findings.at(0).evidence.at(0).line, 9001);
  EXPECT_EQ(check(filler + fixture("table.txt")).node_list(), "oak: 2 GPUs, critical");
}

TEST(BugReport, TakesEachFaultOnceAndOnlyFromThisBoot) {
  const Checked result = check(fixture("bug-report.log"));
  EXPECT_EQ(result.node_list(), "birch-3: 2 GPUs, critical");
  EXPECT_EQ(result.only().node.driver, "535.154.05");
  EXPECT_EQ(result.gpu(1).model, "NVIDIA RTX A6000");
  EXPECT_EQ(result.gpu(1).id.uuid, "");
  EXPECT_EQ(result.findings(),
            "GPU 0000:9a:00.0 xid/62 critical reboot-node\nGPU 0000:1a:00.0 xid/119 critical reset-gpu history");
  EXPECT_EQ(result.finding().count, 1);
  EXPECT_EQ(result.problem_list(), "");
}

TEST(BugReport, SaysWhereItBrokeOff) {
  const std::string whole = fixture("bug-report.log");
  const Checked result = check(whole.substr(0, whole.find("  journalctl -b -0")));
  EXPECT_EQ(result.status(), Status::critical);
  EXPECT_EQ(result.problem_list(), "21: the bug report breaks off here, before its last section");
}

TEST(KernelLog, AnXidWithoutAnAddressIsStillAFault) {
  EXPECT_EQ(check("[ 7.000000] NVRM: Xid (PCI:0000:XX:00): 48, DBE\n").findings(), "node xid/48 critical reset-gpu");
  EXPECT_EQ(check("[ 7.000000] NVRM: Xid 48, pid=1, DBE\n").findings(), "node xid/48 critical reset-gpu");
  EXPECT_EQ(check("NVRM: Xid  (PCI:0000:4e:00): 119, x\n").findings(), active);
  EXPECT_EQ(check("\\[ 7.000000\\] NVRM: Xid \\(PCI:0000:4e:00\\): 119, x\n").findings(), active);
  EXPECT_EQ(check("[ 7.000000] NVRM: Xid (PCI:0000:01").problem_list(),
            "1: the log breaks off in this line, inside an Xid");
}

TEST(KernelLog, ThinnedTimeoutsAreAnXid119) {
  const std::string thinned =
      "NVRM: Rate limiting GSP RPC error prints for GPU at PCI:0000:4e:00 (printing 1 of every 30).\n";
  EXPECT_EQ(check(thinned).findings(), active);
  EXPECT_EQ(check(fault + thinned).finding().count, 1);
}

TEST(Boots, BootLinesQuotedAfterAFaultDoNotClearIt) {
  const std::string ticket = at("[ 812.100000] ") + "\nThis is from the boot:\n\n";
  EXPECT_EQ(check(ticket + "[ 0.500000] pcieport 0000:00:01.0: AER: enabled\n").findings(), active);
  EXPECT_EQ(check(ticket + at("[ 6.200000] ", loading)).findings(), "GPU 0000:4e:00.0 xid/119 warning watch");
}

TEST(Boots, RotatedFilesJoinedNewestFirstAreDatedByTheirTimes) {
  const std::string newest =
      "Mar 20 10:00:00 oak kernel: [612000.000000] eth0: up\n" + at("Mar 20 10:00:06 oak kernel: [612006.000000] ");
  const std::string boot = at("Mar 13 08:00:05 oak kernel: [     5.000000] ", loading);
  const std::string oldest =
      "Mar  1 08:00:00 oak kernel: [     0.000000] Linux version 6.8.0\n"
      "Mar  1 08:00:01 oak kernel: [     1.000000] eth0: up\n"
      "Mar  2 08:00:00 oak kernel: [ 86400.000000] NVRM: Xid (PCI:0000:1a:00): 79, x\n";
  EXPECT_EQ(check(newest + boot).findings(), active);
  EXPECT_EQ(check(newest + boot + oldest).findings(),
            std::string(active) + "\nGPU 0000:1a:00.0 xid/79 critical reboot-node history");
}

TEST(KernelLog, AnXidThatMailWrappedIsRead) {
  EXPECT_EQ(check("> [100.000000] NVRM: Xid (PCI:0000:4e:00):\n> 119, Timeout\n").findings(), active);
  EXPECT_EQ(check("Mar  3 02:11:40 oak kernel: NVRM: Xid\n(PCI:0000:4e:00): 119, Timeout\n").node_list(),
            "oak: 1 GPU, critical");
  EXPECT_EQ(check("[100.000000] NVRM: Xid (PCI:0000:4e:00):\n").problem_list(),
            "1: the log breaks off in this line, inside an Xid");
}

TEST(Boots, AnEarlierBootsHeadingDoesNotReachPastProse) {
  const std::string line = at("Mar  3 02:11:40 oak kernel: ");
  EXPECT_EQ(check("journalctl -b -1:\n" + line + "And today again\n" + line).findings(),
            std::string(active) + "\n" + history);
}

}  // namespace
}  // namespace gpuvigil::test
