#include <gmock/gmock.h>

#include "model/xids.hpp"
#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

std::string response_to(std::string_view rest, std::string_view toml = "") {
  const Finding finding = check(xid_line(100, "1a", rest), toml).finding();
  return std::string(name(finding.severity)) + " " + std::string(name(finding.action));
}

std::string request(double uptime, std::string_view bus, int action) {
  return xid_line(uptime, bus, "154, GPU recovery action changed from 0x7 (x) to 0x" + std::to_string(action) + " (y)");
}

TEST(Xid, TheCodeDecides) {
  EXPECT_EQ(response_to("13, Graphics Exception"), "info restart-app");
  EXPECT_EQ(response_to("45, pid=1, name=a, Ch 00000008"), "info none");
  EXPECT_EQ(response_to("63, Row Remapper"), "warning reset-gpu");
  EXPECT_EQ(response_to("64, Row remapping failure"), "critical replace-gpu");
  EXPECT_EQ(response_to("79, GPU has fallen off the bus."), "critical reboot-node");
  EXPECT_EQ(response_to("199, something new"), "warning watch");
}

TEST(Xid, NoApplicationFaultTakesANodeOutOfService) {
  for (const XidInfo& xid : all_xids()) {
    const Checked result = check(xid_line(1, "1a", std::to_string(xid.code) + ", text"));
    EXPECT_EQ(result.finding().code, std::to_string(xid.code));
    EXPECT_TRUE(xid.family != XidFamily::application || result.status() == Status::ok) << xid.code;
  }
}

TEST(Xid, TheTailOfTheLineCanChangeTheAction) {
  EXPECT_EQ(response_to("94, Contained: SM (0x1). RST: No, D-RST: No"), "warning restart-app");
  EXPECT_EQ(response_to("94, Contained: SM (0x1). RST: No, D-RST: Yes"), "warning reset-gpu");
  EXPECT_EQ(response_to("94, Contained: SM (0x1). RST: Yes, D-RST: No"), "critical reset-gpu");
  EXPECT_EQ(response_to("64, Row (0x1) is already pending remapping"), "warning reset-gpu");
  EXPECT_EQ(response_to("45, Ch 00000008 caused by previous Xid 48"), "critical reset-gpu");
  EXPECT_EQ(response_to("45, Ch 00000008 caused by previous Xid 13"), "info restart-app");
}

TEST(Xid, NvlinkSubcodes) {
  EXPECT_EQ(response_to("149, NETIR_LINK_EVT Fatal XC0 i0 Link 11 (0x00205811 0x00000000)"), "critical reset-gpu");
  EXPECT_EQ(response_to("149, NETIR_LINK_EVT Fatal XC0 i0 Link 00 (0x026001c6 0x00000000)"), "info none");
  EXPECT_EQ(response_to("149, pid=3, name=a, NETIR_LINK_EVT   Fatal   XC0 i0 Link -1 (0x02800011 0x00000000)"),
            "info none");
  EXPECT_EQ(response_to("145, RLW_SRC_TRACK Nonfatal XC1 i0 Link 05 (0x04022807 0x00000008)"), "info restart-app");
  EXPECT_EQ(response_to("145, RLW_SRC_TRACK Nonfatal XC1 i0 Link 05 (0x04022807 0x00000002)"), "info none");
  EXPECT_EQ(response_to("145, RLW_REMAP Nonfatal XC0 i0 Link 00 (0x00000004 0x00000020)"), "info restart-app");
  EXPECT_EQ(response_to("145, RLW_RXPIPE Nonfatal XC0 i0 Link 00 (0x00000006 0x00000001)"), "info watch");
  const Finding peer = check(xid_line(1, "1a", "149, NETIR_LINK_EVT Fatal XC0 i1 Link 0 (0x01500011 0x0)")).finding();
  EXPECT_THAT(peer.notes.front(), HasSubstr("other end"));
  EXPECT_THAT(peer.notes.back(), HasSubstr("injected"));
}

TEST(Xid, OneIncidentIsOneFinding) {
  std::string log =
      xid_line(100, "1a", "48, DBE") + xid_line(100.1, "1a", "63, Row Remapper") + xid_line(100.2, "1a", "171, DRAM");
  for (int i = 0; i < 20; ++i)
    log += xid_line(101, "1a", "94, pid=9, name=train, Ch 08") +
           xid_line(4000, "1a", "45, Ch 09 caused by previous Xid 48");
  const Checked result = check(log);
  EXPECT_EQ(result.findings(), "GPU 0000:1a:00.0 xid/48 critical reset-gpu");
  EXPECT_EQ(result.finding().count, 1);
  EXPECT_EQ(result.finding().processes.at(0).name, "train");
}

TEST(Xid, FaultsFarApartAreTwoFindings) {
  const std::string log = xid_line(100, "1a", "13, a") + xid_line(101, "1a", "43, b") + xid_line(9000, "1a", "119, c");
  EXPECT_EQ(check(log).findings(),
            "GPU 0000:1a:00.0 xid/119 critical reset-gpu\nGPU 0000:1a:00.0 xid/13 info restart-app");
  EXPECT_EQ(check(log, "thresholds.incident_seconds = 9000").findings(), "GPU 0000:1a:00.0 xid/119 critical reset-gpu");
}

TEST(Xid, AGpuOffTheBusTakesItsEchoesWithIt) {
  const Checked result = check(fixture("dmesg.txt"));
  EXPECT_EQ(result.findings(), "GPU 0000:9a:00.0 xid/79 critical reboot-node");
  EXPECT_EQ(result.gpu().serial, "1650000000001");
  EXPECT_EQ(check(replaced(fixture("dmesg.txt"), "8111.", "9111.")).only().findings.size(), 2);
}

TEST(Xid154, ARebootRequestOnEveryGpuIsOneFindingAboutTheNode) {
  const Checked result = check(xid_line(100, "2a", "31, pid=5, name=a, MMU Fault") + request(100.1, "1a", 2) +
                               request(100.1, "2a", 2) + request(100.1, "3a", 2));
  EXPECT_EQ(result.findings(), "node xid/154 critical reboot-node\nGPU 0000:2a:00.0 xid/31 info restart-app");
  EXPECT_THAT(result.finding().summary, EndsWith("after Xid 31 on GPU 0000:2a:00.0"));
  EXPECT_EQ(verdict_of(result.only(), result.gpu(0)).action, Action::none);
}

TEST(Xid154, TheStrongerActionStands) {
  EXPECT_EQ(check(xid_line(100, "1a", "79, off") + request(101, "1a", 1)).findings(),
            "GPU 0000:1a:00.0 xid/79 critical reboot-node");
  EXPECT_EQ(check(xid_line(100, "1a", "31, MMU") + request(101, "1a", 1)).findings(),
            "GPU 0000:1a:00.0 xid/31 critical reset-gpu");
}

TEST(Xid154, OnlyTheLastRequestCounts) {
  EXPECT_EQ(check(request(100, "1a", 1) + request(200, "1a", 0)).status(), Status::ok);
  EXPECT_EQ(check(request(100, "1a", 1) + request(200, "1a", 0) + request(300, "1a", 1)).status(), Status::critical);
  EXPECT_EQ(check(request(100, "1a", 5)).findings(), "node xid/154 warning inspect");
}

TEST(Xid, TheConfigurationOverridesTheTable) {
  EXPECT_EQ(response_to("13, a", "[xid]\n13 = 'reset-gpu'"), "critical reset-gpu");
  EXPECT_EQ(response_to("79, a", "[xid]\n79 = 'none'"), "info none");
  EXPECT_EQ(response_to("199, a", "[xid.199]\naction = 'inspect'\nseverity = 'critical'"), "critical inspect");
  EXPECT_EQ(check(fixture("dmesg.txt"), "xid.79 = 'replace-gpu'").findings(),
            "GPU 0000:9a:00.0 xid/79 critical replace-gpu");
}

TEST(Sxid, ThePrintedWordDecides) {
  const auto line = [](const std::string& rest) { return "nvidia-nvswitch2: SXid (PCI:0000:c4:00.0): " + rest + "\n"; };
  const Checked quiet =
      check(line("12028, Non-fatal, Link 21 x") + line("12028, Severity 0 Engine") + line("12028, Data {0x20}"));
  EXPECT_EQ(quiet.findings(), "node sxid/12028 info watch");
  EXPECT_EQ(quiet.finding().count, 1);
  EXPECT_EQ(quiet.node_list(), ": 0 GPUs, ok");
  EXPECT_EQ(check(line("11001, Non-fatal, x")).findings(), "node sxid/11001 info watch");
  EXPECT_EQ(check(line("11001, Fatal, x")).findings(), "node sxid/11001 critical reset-gpu");
  EXPECT_EQ(check(line("22003, Fatal, x")).findings(), "node sxid/22003 critical reboot-node");
  EXPECT_EQ(check(line("10004, NVSWITCH Temperature 102C")).findings(), "node sxid/10004 warning inspect");
}

TEST(GpuInit, RepeatsAreOneFinding) {
  const std::string pair =
      "NVRM: GPU 0000:68:00.0: RmInitAdapter failed! (0x25:0xffff:1470)\nNVRM: GPU 0000:68:00.0: rm_init_adapter "
      "failed, device minor number 2\n";
  EXPECT_EQ(check(pair + pair).findings(), "GPU 0000:68:00.0 gpu-init/failed critical reboot-node");
  EXPECT_EQ(check(pair + pair).finding().count, 2);
  EXPECT_EQ(check("NVRM: RmInitAdapter failed! (0x26:0xffff:1123)\n").findings(),
            "node gpu-init/failed critical reboot-node");
}

TEST(GpuLost, NeedsNoXid) {
  EXPECT_EQ(check("NVRM: GPU at 0000:01:00.0 has fallen off the bus.\n").findings(),
            "GPU 0000:01:00.0 gpu-lost/off-bus critical reboot-node");
  EXPECT_EQ(check("3b:00.0 3D controller: NVIDIA Corporation GA100 (rev ff)\n").findings(),
            "GPU 0000:3b:00.0 gpu-lost/off-bus critical reboot-node");
}

TEST(Driver, AClientOfAnotherVersionIsNoGpuFault) {
  EXPECT_EQ(check("[ 9.000000] NVRM: API mismatch: the client has the version 535.1, but\n").findings(),
            "node driver/client-mismatch info none");
}

TEST(Aer, BlamesTheSourceAndNotThePort) {
  const std::string gpu = "index, pci.bus_id\n4, 00000000:3B:00.0\n";
  for (const std::string source :
       {"received: 0000:3b:00.0", "message received from 0000:3b:00.0", "received: id=3b00"}) {
    EXPECT_EQ(
        check(gpu + "[ 9.000000] pcieport 0000:3a:00.0: AER: Uncorrected (Fatal) error " + source + "\n").findings(),
        "GPU 4 pcie-aer/fatal critical reboot-node");
  }
}

TEST(Aer, OtherDevicesRaiseNoAlarm) {
  EXPECT_EQ(check("[ 9.000000] nvme 0000:05:00.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=x\n").node_list(),
            ": 0 GPUs, ok");
}

TEST(Aer, CorrectedErrorsMatterByTheirNumber) {
  const std::string error =
      "[ 9.000000] pcieport 0000:3a:00.0: AER: Corrected error received: 0000:3b:00.0\n"
      "[ 9.000001] nvidia 0000:3b:00.0: PCIe Bus Error: severity=Corrected, type=Physical Layer\n";
  std::string log;
  for (int i = 0; i < 99; ++i) log += error;
  EXPECT_EQ(check(log).findings(), "GPU 0000:3b:00.0 pcie-aer/corrected info watch");
  EXPECT_EQ(check(log + error).findings(), "GPU 0000:3b:00.0 pcie-aer/corrected warning inspect");
}

TEST(Xid, AnOverrideHoldsAgainstTheFaultsOtherLinesAndNotAgainstReadings) {
  EXPECT_EQ(check(fixture("dmesg.txt"), "xid.79 = 'inspect'").findings(), "GPU 0000:9a:00.0 xid/79 warning inspect");
  EXPECT_EQ(check(fixture("table.txt") + xid_line(1, "9a", "48, DBE"), "xid.48 = 'watch'").findings(),
            "GPU 1 ecc/uncorrectable critical reset-gpu\nGPU 1 xid/48 warning watch");
}

TEST(Xid, AFaultBetweenTwoDistantOnesIsNotTheirIncident) {
  EXPECT_EQ(check(xid_line(1, "1a", "13, a") + xid_line(3000, "1a", "48, b") + xid_line(6000, "1a", "13, a"))
                .only()
                .findings.size(),
            2);
  EXPECT_THAT(check(xid_line(1, "1a", "13, a") + request(9000, "1a", 2) + request(9000, "2a", 2)).finding().summary,
              Not(HasSubstr("Xid 13")));
}

TEST(Xid, AContainedMemoryErrorIsNotBlamedOnTheProgram) {
  EXPECT_THAT(check(xid_line(1, "1a", "94, Contained")).finding().steps.at(0).text, HasSubstr("not at fault"));
}

TEST(GpuInit, FailuresAtProbe) {
  const std::string probe = "NVRM: The NVIDIA probe routine failed for 1 device(s).\n";
  EXPECT_EQ(check(probe).findings(), "node gpu-init/probe warning inspect");
  EXPECT_EQ(
      check("NVRM: GPU 0000:3b:00.0: GPU does not have the necessary power cables connected.\n" + probe).findings(),
      "GPU 0000:3b:00.0 gpu-init/unpowered critical inspect");
}

TEST(Aer, APortsFailedRecoveryOfADiskRaisesNoAlarm) {
  EXPECT_EQ(check("[ 9.000000] nvme 0000:05:00.0: PCIe Bus Error: severity=Uncorrected (Non-Fatal)\n[ 9.100000] "
                  "pcieport 0000:00:03.0: AER: device recovery failed\n")
                .status(),
            Status::ok);
}

TEST(Xid, AFaultInsideAFloodIsPartOfIt) {
  std::string log;
  for (int second = 1000; second < 1600; second += 10)
    log += xid_line(second, "1a", second == 1300 ? "120, a" : "119, b");
  EXPECT_EQ(check(log).findings(), "GPU 0000:1a:00.0 xid/119 critical reset-gpu");
}

}  // namespace
}  // namespace gpuvigil::test
