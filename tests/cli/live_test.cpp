// The real binary, its real dlopen and helper processes, on the fake library and a made-up sysfs.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "support/check.hpp"
#include "support/json.hpp"
#include "support/program.hpp"

namespace gpuvigil::test {
namespace {

using testing::HasSubstr;

class Live : public testing::Test {
 protected:
  Live() { root.write("dev/kmsg", "6,0,0,-;Linux version 6.8.0\n"); }

  // GPU `index` of the fake, as sysfs and the driver's files show it.
  void plug_in(unsigned index, const std::string& driver = "nvidia") const {
    const std::string address = fmt::format("0000:{:02x}:00.0", 0x1a + 0x10 * index);
    const std::string folder = fmt::format("devices/pci0000:00/0000:00:{:02x}.0/{}", index + 1, address);
    root.write("sys/" + folder + "/vendor", "0x10de\n");
    root.write("sys/" + folder + "/class", "0x030200\n");
    root.write("sys/" + folder + "/config", "\xDE\x10");
    root.link("sys/bus/pci/devices/" + address, "../../../" + folder);
    if (!driver.empty()) root.link("sys/" + folder + "/driver", "../drivers/" + driver);
    if (driver != "nvidia") return;
    root.write("proc/driver/nvidia/gpus/" + address + "/information",
               fmt::format("Model: \t X\nGPU UUID: \t GPU-b{0}\nDevice Minor: \t {0}\n", index));
    root.write(fmt::format("dev/nvidia{}", index), "");
  }

  void run(const std::string& scenario, const std::string& changes = "", std::vector<std::string> arguments = {}) {
    for (const char* name : {"h100.ini", "v100.ini"})
      root.write(name, read_whole(source_path("tests/fake_nvml/scenarios/") + name));
    const std::string file = root.write(
        "scenario", read_whole(source_path("tests/fake_nvml/scenarios/" + scenario + ".ini")) + changes + "\n");
    arguments.insert(arguments.begin(), {"check", "--json", "--host-root", root.path()});
    ran = run_program({.arguments = arguments,
                       .environment = {"LD_LIBRARY_PATH=" + library, "FAKE_NVML_SCENARIO=" + file},
                       .as_nobody = as_nobody});
  }

  // Lets an unprivileged user reach everything but what a test then takes away.
  void drop_root() {
    root.write("lib/libnvidia-ml.so.1", read_whole(library + "/libnvidia-ml.so.1"));
    library = root.path("lib");
    std::filesystem::permissions(root.path(), std::filesystem::perms(0755));
    as_nobody = true;
  }

  std::string at(const std::string& pointer) const { return json_at(ran.out, "/nodes/0/" + pointer); }

  std::string findings() const {
    std::string text;
    for (int i = 0; at(fmt::format("findings/{}", i)) != "absent"; ++i) {
      const auto part = [&](const char* name) { return at(fmt::format("findings/{}/{}", i, name)); };
      text += fmt::format("{}{} {}/{} {}", i > 0 ? "\n" : "", part("gpu") == "null" ? "node" : part("gpu/index"),
                          part("rule"), part("code"), part("action"));
    }
    return text;
  }

  void expect(const JsonValues& values) const { expect_json(ran.out, "/nodes/0/", values); }

  Scratch root;
  std::string library = build_path("fake_nvml");
  bool as_nobody = false;
  Ran ran;
};

TEST_F(Live, H100) {
  run("h100");
  EXPECT_EQ(ran.status, 0);
  expect({{"findings", "[]"},
          {"driver", "580.105.08"},
          {"gpus/7/uuid", "GPU-fa4e0007-0000-4000-8000-000000000000"},
          {"gpus/7/pci", "0000:8a:00.0"},
          {"gpus/7/serial", "1650000000007"},
          {"gpus/7/vbios", "96.00.99.00.01"},
          {"gpus/7/minor_number", "7"},
          {"gpus/8", "absent"},
          {"gpus/0/readings/temperature_celsius", "61"},
          {"gpus/0/readings/memory_temperature_celsius", "68"},
          {"gpus/0/readings/temperature_margin_celsius", "26"},
          {"gpus/0/readings/shutdown_margin_celsius", "-8"},
          {"gpus/0/readings/power_watts", "688.5"},
          {"gpus/0/readings/power_min_limit_watts", "200"},
          {"gpus/0/readings/sm_clock_mhz", "1755"},
          {"gpus/0/readings/memory_clock_max_mhz", "2619"},
          {"gpus/0/readings/sw_thermal_microseconds", "2000"},
          {"gpus/0/readings/memory_used_mib", "70471"},
          {"gpus/0/readings/ecc_uncorrected_aggregate", "3"},
          {"gpus/0/readings/remapped_rows_uncorrectable", "2"},
          {"gpus/0/readings/pcie_replays", "120"},
          {"gpus/0/readings/nvlinks_active", "18"},
          {"gpus/0/nvlinks/17/gigabytes_per_second", "26.562"},
          {"gpus/0/states/reason_sw_power_cap", "true"},
          {"gpus/0/states/fabric_state", "completed"},
          {"gpus/0/states/fabric_bandwidth", "full"},
          {"gpus/0/states/recovery_action", "none"},
          {"gpus/0/states/persistence_mode", "true"},
          {"gpus/0/missing/fan_percent", "unsupported"},
          {"gpus/0/processes/0/name", "python3"},
          {"gpus/0/processes/0/memory_mib", "70400"}});
}

TEST_F(Live, A100WithMig) {
  run("a100-mig");
  EXPECT_EQ(ran.status, 0);
  expect({{"findings", "[]"},
          {"gpus/1/missing/utilization_percent", "unsupported"},
          {"gpus/1/mig_instances/2/profile", "1g.5gb"},
          {"gpus/1/mig_instances/2/gpu_instance", "9"},
          {"gpus/1/mig_instances/0/memory_used_mib", "9000"},
          {"gpus/1/processes/0/gpu_instance", "2"}});
}

TEST_F(Live, V100) {
  run("v100");
  expect({{"status", "ok"},
          {"gpus/0/readings/retired_pages_double_bit", "2"},
          {"gpus/0/readings/nvlink_replay_errors", "5"}});
  run("v100", "[1]\nretirement_pending = 1\n[2]\nretired_pages = 100 100\n[3]\nnvlinks = 1 0 1 1 1 1");
  EXPECT_EQ(findings(),
            "2 retired-pages/too-many replace-gpu\n1 retired-pages/pending reset-gpu\n3 nvlink/down inspect");
}

TEST_F(Live, GeForce) {
  run("geforce");
  EXPECT_EQ(ran.status, 0);
  expect({{"findings", "[]"},
          {"gpus/0/serial", "null"},
          {"gpus/0/readings/fan_percent", "0"},
          {"gpus/0/missing/ecc_uncorrected_volatile", "unsupported"},
          {"gpus/0/processes/0/pid", "1357"}});
}

TEST_F(Live, AVgpuIsLicensedOnlyWhileItHoldsItsLicence) {
  run("h100", "[1]\nvgpu_licence = 1\n[2]\nvgpu_licence = 0");
  expect({{"gpus/0/states/vgpu_licensed", "false"},
          {"gpus/1/states/vgpu_licensed", "true"},
          {"gpus/2/states/vgpu_licensed", "false"}});
}

TEST_F(Live, AnOldDriverWithMissingSymbols) {
  library = build_path("fake_nvml_old");
  run("old-driver");
  expect({{"status", "ok"},
          {"driver", "410.129"},
          {"gpus/0/readings/memory_used_mib", "30258"},
          {"gpus/0/missing/mig_mode", "unsupported"},
          {"gpus/0/processes/0/name", "lmp"}});
  run("old-driver", "[2]\nclock_reasons = 0x48");
  EXPECT_EQ(findings(), "2 hw-slowdown/thermal inspect");
}

TEST_F(Live, EachFaultThatNvmlReports) {
  for (const auto& [change, expected] : std::vector<std::pair<std::string, std::string>>{
           {"ecc_volatile = 0 1", "ecc/uncorrectable reset-gpu"},
           {"remapped_rows = 0 1 1 0", "row-remap/pending reset-gpu"},
           {"remapped_rows = 0 1 0 1", "row-remap/failed replace-gpu"},
           {"repairs_pending = 0 1", "row-remap/tpc-pending reset-gpu"},
           {"unrepairable_memory = 1", "row-remap/unrepairable replace-gpu"},
           {"sram_threshold_exceeded = 1", "sram-threshold/exceeded replace-gpu"},
           {"clock_reasons = 0x88", "power-brake/asserted inspect"},
           {"margin = -1", "temperature/core inspect"},
           {"clocks = 900 900 2619", "straggler/slow-clock inspect"},
           {"pcie_width = 8", "pcie-link/width inspect"},
           {"power_limit = 500000", "power-limit/unlike-siblings inspect"},
           {"field_230 = 1", "recovery-action/reset reset-gpu"},
           {"field_163 = 0 9 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0", "nvlink-errors/counted watch"},
           {"fabric = 3 999 0 0", "fabric/failed inspect"},
           {"fabric = 3 0 0x9a", "fabric/route inspect"},
           {"fabric = 2 0 0 0", "fabric/in-progress inspect"},
           {"nvmlDeviceValidateInforom = error 14", "inforom/corrupt inspect"},
           {"nvmlDeviceGetFanSpeed = error 999", "fan/failed watch"},
           {"every_call = error 16", "recovery-action/reset reset-gpu"},
           {"nvmlDeviceGetTemperature = error 15", "gpu-lost/lost reboot-node"},
           {"nvmlDeviceGetPowerUsage = crash", "unreadable/failed watch"},
           {"every_call = crash", "unreadable/crashed inspect"},
           {"nvmlDeviceGetRemappedRows = error 999", "unreadable/health watch"}}) {
    run("h100", "[3]\n" + change);
    EXPECT_EQ(findings(), "3 " + expected) << change;
    EXPECT_EQ(at("gpus/4/readings/nvlinks_active"), "18") << change;
  }
}

TEST_F(Live, MoreProcessesThanTheFirstBufferHolds) {
  std::string processes = "compute_processes =";
  for (int pid = 1; pid <= 200; ++pid) processes += fmt::format(" {} 5 -1", pid);
  run("geforce", processes);
  EXPECT_EQ(at("gpus/0/processes/199/pid"), "200");
}

TEST_F(Live, ALostGpuIsNamedFromSysfsAndJoinedWithItsXid) {
  for (unsigned index = 0; index < 8; ++index) plug_in(index);
  run("lost-gpu");
  EXPECT_EQ(ran.status, 2);
  EXPECT_EQ(findings(), "5 gpu-lost/lost reboot-node");
  expect({{"gpus/5/pci", "0000:6a:00.0"},
          {"gpus/5/uuid", "GPU-b5"},
          {"gpus/5/missing/power_watts", "lost"},
          {"gpus/6/status", "ok"},
          {"gpus/8", "absent"}});
  root.write("dev/kmsg", "4,0,900,-;NVRM: Xid (PCI:0000:6a:00): 79, x\n SUBSYSTEM=pci\n");
  run("lost-gpu");
  EXPECT_EQ(findings(), "5 xid/79 reboot-node");
}

TEST_F(Live, ALostGpuIsNamedFromTheLogWithoutSysfs) {
  run("lost-gpu", "", {"--kernel-log", root.write("log", xid_line(9, "6a", "79, x"))});
  EXPECT_EQ(findings(), "5 xid/79 reboot-node");
  EXPECT_EQ(at("gpus/8"), "absent");
}

TEST_F(Live, AHungGpuIsReportedAndTheOthersAreReadPastItsLock) {
  run("hung-gpu");
  EXPECT_EQ(findings(), "2 gpu-lost/hung reboot-node");
  expect({{"findings/0/evidence/0/text", "nvmlDeviceGetPowerUsage did not return within 3.5 s"},
          {"gpus/2/pci", "0000:3a:00.0"}});
  for (const int index : {0, 1, 3, 4, 5, 6, 7})
    EXPECT_EQ(at(fmt::format("gpus/{}/states/inforom_valid", index)), "true");
}

TEST_F(Live, ASlowDriverIsNotAHungOne) {
  // The last GPU waits twice the timeout for its turn.
  run("h100", "one_lock = yes\nnvmlDeviceValidateInforom = sleep 500", {"--timeout", "2"});
  EXPECT_EQ(ran.status, 0);
  expect({{"findings", "[]"}, {"gpus/7/states/inforom_valid", "true"}});
}

TEST_F(Live, ADriverThatHangsForAllIsOneFinding) {
  run("h100", "every_call = hang", {"--timeout", "1"});
  EXPECT_EQ(findings(), "node gpu-lost/driver-hung reboot-node");
  EXPECT_EQ(at("gpus/0/status"), "unknown");
}

TEST_F(Live, EachDriverProblemHasItsOwnMessage) {
  for (const auto& [change, code] :
       std::vector<std::pair<std::string, std::string>>{{"nvmlInit_v2 = error 9", "not-loaded"},
                                                        {"nvmlInit_v2 = error 18", "mismatch"},
                                                        {"nvmlInit_v2 = error 4", "no-permission"},
                                                        {"nvmlInit_v2 = error 999", "failed"},
                                                        {"nvmlInit_v2 = crash", "failed"},
                                                        {"nvmlInit_v2 = hang", "no-answer"},
                                                        {"gpus = 0", "no-gpus"}}) {
    run("h100", change, {"--timeout", "1"});
    EXPECT_EQ(ran.status, 3) << change;
    EXPECT_EQ(findings(), "node driver/" + code + " none");
    EXPECT_NE(at("findings/0/next_steps"), "[]");
  }
}

TEST_F(Live, WithoutTheLibraryTheGpusOnTheBusAreUnknown) {
  plug_in(0, "");
  root.write("lib/libnvidia-ml.so.1", "not a library");
  library = root.path("lib");
  run("h100");
  EXPECT_EQ(findings(), "node driver/no-library none");
  expect({{"status", "unknown"}, {"gpus/0/status", "unknown"}});
}

TEST_F(Live, AGpuOnTheBusAndNotInNvmlIsAFinding) {
  plug_in(0);
  plug_in(1);
  run("geforce");
  EXPECT_EQ(findings(), "null gpu-lost/not-in-driver reboot-node");
  EXPECT_EQ(at("findings/0/gpu/pci"), "0000:2a:00.0");
  root.write("sys/bus/pci/devices/0000:2a:00.0/config", "\xFF\xFF");
  run("geforce");
  EXPECT_EQ(findings(), "null gpu-lost/off-bus reboot-node");
  run("geforce", "", {"--config", root.write("c.toml", "ignore_pci = ['2a:00.0']")});
  EXPECT_EQ(findings(), "");
}

TEST_F(Live, AGpuThatIsPassedThroughOrHiddenByAContainerIsNoFinding) {
  plug_in(1, "vfio-pci");
  plug_in(2);
  root.write(".dockerenv", "");
  std::filesystem::remove(root.path("dev/nvidia2"));
  run("geforce");
  expect({{"status", "ok"},
          {"not_checked/0/why", "GPU 0000:2a:00.0 is passed through to a virtual machine"},
          {"not_checked/1/why", "GPU 0000:3a:00.0 is hidden from this container"}});
}

TEST_F(Live, WithoutRootItSaysWhatItCouldNotCheck) {
  plug_in(8);
  drop_root();
  for (const char* file : {"dev/kmsg", "dev/nvidia8"})
    std::filesystem::permissions(root.path(file), std::filesystem::perms::none);
  run("h100", "nvmlDeviceGetSramEccErrorStatus = error 4");
  expect({{"status", "ok"}, {"gpus/0/missing/sram_threshold_exceeded", "no-permission"}});
  for (const char* gap :
       {"is hidden from this process", R"x(cannot be read (permission denied)","how":"sudo gpuvigil check")x",
        "only root may read the SRAM"}) {
    EXPECT_THAT(at("not_checked"), HasSubstr(gap)) << gap;
  }
}

TEST_F(Live, AContainerThatLostItsDevicesIsNotADeadNode) {
  root.write(".dockerenv", "");
  run("v100", "every_call = error 999");
  EXPECT_EQ(ran.status, 3);
}

TEST_F(Live, AnErrorOnABridgeIsItsGpus) {
  plug_in(0);
  root.write("dev/kmsg",
             "3,700,900,-;pcieport 0000:00:01.0: PCIe Bus Error: severity=Uncorrected (Non-Fatal), type=x\n"
             "3,701,900,-;pcieport 0000:00:1c.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=x\n");
  run("geforce");
  EXPECT_EQ(findings(), "0 pcie-aer/uncorrected inspect\nnode pcie-aer/0000:00:1c.0 none");
  EXPECT_EQ(at("not_checked/0/why"), "the kernel has overwritten the start of this boot's log");
}

TEST_F(Live, TheKernelLogMayBeEmptyButMustExist) {
  run("h100", "", {"--kernel-log", root.write("log", "")});
  EXPECT_EQ(ran.status, 0);
  run("h100", "", {"--kernel-log", root.path("absent")});
  EXPECT_EQ(ran.status, 3);
}

TEST_F(Live, AFunctionThatCrashesIsLeftOutAndHidesNothing) {
  run("h100", "nvmlDeviceGetMarginTemperature = crash\n[2]\nremapped_rows = 0 9 0 1");
  EXPECT_EQ(findings(), "2 row-remap/failed replace-gpu");
  expect({{"gpus/0/missing/temperature_margin_celsius", "failed"},
          {"not_checked/0/why", "NVML crashes in nvmlDeviceGetMarginTemperature, so that call was left out"}});
}

TEST_F(Live, AHungGpuDoesNotWaitForASlowOne) {
  run("h100", "[2]\nevery_call = hang\n[1]\nevery_call = sleep 300", {"--timeout", "2"});
  EXPECT_EQ(findings(), "2 gpu-lost/hung reboot-node");
  EXPECT_EQ(at("not_checked/0/why"), "GPU 1 answers slowly, and was not read to its end");
}

TEST_F(Live, GpusThatACgroupClosesAreNoFindingUnlessAllAre) {
  run("v100", "[1]\nevery_call = error 4");
  expect({{"status", "ok"},
          {"findings", "[]"},
          {"gpus/1/status", "unknown"},
          {"gpus/1/missing/power_watts", "no-permission"}});
  run("geforce", "every_call = error 4");
  EXPECT_EQ(ran.status, 3);
}

TEST_F(Live, ALostGpuThatStopsNvmlIsCritical) {
  run("h100", "nvmlInit_v2 = error 15");
  EXPECT_EQ(findings(), "node driver/gpu-failed reboot-node");
}

TEST_F(Live, ReadingsShowWhetherALoggedRequestStillStands) {
  const std::string log =
      root.write("log", xid_line(9, "1a", "154, GPU recovery action changed from 0x0 (None) to 0x1 (Reset)") +
                            xid_line(9, "2a", "63, Row Remapper"));
  run("h100", "", {"--kernel-log", log});
  EXPECT_EQ(findings(), "0 xid/154 none\n1 xid/63 none");
  run("h100", "[0]\nfield_230 = 1\n[1]\nremapped_rows = 0 1 1 0", {"--kernel-log", log});
  EXPECT_EQ(findings(), "0 xid/154 reset-gpu\n1 xid/63 reset-gpu");
}

TEST_F(Live, AnIgnoredCardsLogLinesAreIgnoredToo) {
  root.write("dev/kmsg", "4,0,900,-;NVRM: GPU 0000:2a:00.0: RmInitAdapter failed! (0x25:0xffff:1470)\n");
  run("geforce", "", {"--config", root.write("c.toml", "ignore_pci = ['2a:00.0']")});
  EXPECT_EQ(findings(), "");
}

TEST_F(Live, TheFailureFlagConfirmsAnXid64) {
  const std::string log = root.write("log", xid_line(9, "1a", "64, Row remapping failure"));
  run("h100", "", {"--kernel-log", log});
  EXPECT_EQ(findings(), "0 xid/64 reset-gpu");
  run("h100", "[0]\nremapped_rows = 0 1 0 1", {"--kernel-log", log});
  EXPECT_EQ(at("gpus/0/action"), "replace-gpu");
}

TEST_F(Live, SysfsRemembersAFatalPcieErrorThatTheLogHasLost) {
  plug_in(0);
  root.write("sys/bus/pci/devices/0000:1a:00.0/aer_dev_fatal", "DLP 0\nSDES 2\nTOTAL_ERR_FATAL 2\n");
  run("geforce");
  EXPECT_EQ(findings(), "0 pcie-aer/fatal inspect");
  EXPECT_EQ(at("gpus/0/readings/pcie_aer_fatal"), "2");
}

}  // namespace
}  // namespace gpuvigil::test
