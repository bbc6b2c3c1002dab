#include <gtest/gtest.h>

#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

using enum Field;

TEST(Table, ReadsEveryCell) {
  const Checked result = check(fixture("table.txt"));
  EXPECT_EQ(result.only().node.driver, "550.90.07");
  const Gpu& gpu = result.gpu(1);
  EXPECT_EQ(gpu.model, "NVIDIA H100 80GB HBM3");
  EXPECT_EQ(gpu.id.pci, parse_pci("9a:00.0"));
  EXPECT_EQ(gpu.value(temperature_celsius), 58);
  EXPECT_EQ(gpu.value(power_watts), 131);
  EXPECT_EQ(gpu.value(power_limit_watts), 700);
  EXPECT_EQ(gpu.value(memory_total_mib), 81559);
  EXPECT_EQ(gpu.value(compute_mode), 3);
  EXPECT_EQ(gpu.value(mig_mode), 0);
  EXPECT_EQ(gpu.reading(fan_percent).missing, Missing::unsupported);
  EXPECT_EQ(gpu.processes.at(0).name, "...my tools/train job");
  EXPECT_EQ(result.findings(), "GPU 1 ecc/uncorrectable critical reset-gpu");
  EXPECT_EQ(result.finding().evidence.at(0).line, 13);
  EXPECT_EQ(result.finding().processes.at(0).pid, 4243);
}

TEST(Table, ReadsTheTwoLineFormOfOldDrivers) {
  const Checked result = check(
      "| NVIDIA-SMI 375.26                 Driver Version: 375.26                    |\n"
      "|   0  GeForce GTX 108...  Off  | 0000:04:00.0     Off |                  N/A |\n"
      "| 53%   75C    P2   223W / 250W |  10807MiB / 11178MiB |     98%      Default |\n"
      "+-------------------------------+----------------------+----------------------+\n"
      "|    0      1032    C   python                                       10781MiB |\n");
  EXPECT_EQ(result.only().node.driver, "375.26");
  EXPECT_EQ(result.gpu().value(fan_percent), 53);
  EXPECT_EQ(result.gpu().processes.at(0).pid, 1032);
}

TEST(Table, TellsMigRowsFromGpuRows) {
  const Checked result = check(
      "| NVIDIA-SMI 610.62   KMD Version: 610.62   CUDA UMD Version: 13.3 |\n"
      "|   0  NVIDIA H100 80GB HBM3  On  | 00000000:1B:00.0 Off |     On |\n"
      "| N/A   25C    P0     71W / 700W |      N/A |     N/A      Default |\n"
      "|                                |          |              Enabled |\n"
      "+--------------------------------+----------+----------------------+\n"
      "|  0    2   0   0  |   16MiB / 40448MiB  | 60      0 |  3   0    3 |\n"
      "|                  |    0MiB / 65535MiB  |           |             |\n"
      "|  0    9   0   1  |    5MiB /  9984MiB  | 16      0 |  1   0    1 |\n");
  EXPECT_EQ(result.node_list(), ": 1 GPU, ok");
  EXPECT_EQ(result.only().node.driver, "610.62");
  EXPECT_EQ(result.gpu().mig_instances.at(1).gpu_instance, 9);
  EXPECT_EQ(result.gpu().value(memory_used_mib), std::nullopt);
}

TEST(Table, JetsonHasNoAddressAndNoReadings) {
  const Checked result = check(
      "|   0  Orin (nvgpu)          N/A  | N/A              N/A |              N/A |\n"
      "| N/A   N/A  N/A       N/A /  N/A | Not Supported        |  N/A         N/A |\n");
  EXPECT_EQ(result.gpu().model, "Orin (nvgpu)");
  EXPECT_EQ(result.gpu().reading(memory_total_mib).missing, Missing::unsupported);
  EXPECT_EQ(result.status(), Status::ok);
}

TEST(Query, PlacesRepeatedKeysByTheirHeading) {
  const Checked result = check(fixture("query.txt"));
  EXPECT_EQ(result.only().node.driver, "610.57.04");
  const Gpu& gpu = result.gpu(0);
  EXPECT_EQ(gpu.minor_number, 3);
  EXPECT_EQ(gpu.value(memory_used_mib), 1017);
  EXPECT_EQ(gpu.mig_instances.at(0).memory_used_mib, 1000);
  EXPECT_EQ(gpu.value(power_watts), 97.75);
  EXPECT_EQ(gpu.value(power_limit_watts), 700);
  EXPECT_EQ(gpu.value(sm_clock_mhz), 345);
  EXPECT_EQ(gpu.value(reason_sw_thermal), 0);
  EXPECT_EQ(gpu.value(sw_thermal_microseconds), 7319467);
  EXPECT_EQ(gpu.value(shutdown_margin_celsius), -8);
  EXPECT_EQ(gpu.reading(remap_pending).missing, Missing::unsupported);
  EXPECT_EQ(gpu.processes.at(0).name, "serve: worker");
  EXPECT_EQ(result.gpu(1).value(ecc_uncorrected_aggregate), 4);
  EXPECT_EQ(result.findings(), "GPU 1 row-remap/pending warning reset-gpu");
  EXPECT_EQ(result.problem_list(), "");
}

TEST(Query, ATrimmedReportRaisesNoAlarmAndGuessesNoIndex) {
  const Checked result = check("Attached GPUs : 8\nGPU 00000000:9A:00.0\n    Fan Speed : 30 %\n");
  EXPECT_EQ(result.node_list(), ": 1 GPU, ok");
  EXPECT_EQ(result.gpu().id.index, std::nullopt);
  EXPECT_EQ(result.problem_list(), "3: the report announces 8 GPUs and ends here, after 1");
}

TEST(Query, WhatGrepLeavesIsOneGpuForEachRepeat) {
  const Checked result =
      check("    HW Slowdown : Not Active\n    HW Slowdown : Active\n    HW Slowdown : Not Active\n");
  EXPECT_EQ(result.node_list(), ": 3 GPUs, warning");
  EXPECT_EQ(result.finding().gpu->position, 1);
}

TEST(Query, ANumberThatWasCutIsNotAReading) {
  const Checked result = check("GPU 00000000:9A:00.0\n    Fan Speed : 30 %\n    Clocks\n        SM : 19");
  EXPECT_EQ(result.gpu().value(sm_clock_mhz), std::nullopt);
  EXPECT_EQ(result.problem_list(), "4: the nvidia-smi report breaks off in this line");
}

TEST(Xml, MatchesWholePaths) {
  const Checked result = check(fixture("report.xml"));
  const Gpu& gpu = result.gpu(0);
  EXPECT_EQ(gpu.id.index, 0);
  EXPECT_EQ(gpu.minor_number, 1);
  EXPECT_EQ(gpu.value(memory_total_mib), 32510);
  EXPECT_EQ(gpu.value(sm_clock_mhz), 1275);
  EXPECT_EQ(gpu.value(power_watts), 67.03);
  EXPECT_EQ(gpu.mig_instances.at(0).memory_total_mib, 19968);
  EXPECT_EQ(gpu.processes.at(0).name, "lmp & friends");
  EXPECT_EQ(gpu.reading(remap_failed).missing, Missing::unsupported);
  EXPECT_EQ(result.findings(), "GPU 1 gpu-lost/lost critical reboot-node\nGPU 0 hw-slowdown/thermal critical inspect");
  EXPECT_EQ(result.finding(1).evidence.at(0).line, 22);
}

TEST(Xml, ATruncatedDocumentGivesWhatItHolds) {
  const std::string whole = fixture("report.xml");
  const Checked result = check(whole.substr(0, whole.find("75 MHz")));
  EXPECT_EQ(result.gpu().value(power_watts), 67.03);
  EXPECT_EQ(result.gpu().value(sm_clock_mhz), std::nullopt);
  EXPECT_EQ(result.status(), Status::critical);
  EXPECT_TRUE(result.problem_list().starts_with("41: the XML document breaks off here")) << result.problem_list();
}

TEST(Xml, DamageInOneGpuDoesNotHideTheNext) {
  const Checked result = check(replaced(fixture("report.xml"), "lmp &amp;", "lmp <"));
  EXPECT_EQ(result.finding().rule, "gpu-lost");
  EXPECT_TRUE(result.problem_list().contains("the XML is damaged"));
}

TEST(Xml, EntitiesAreNotExpanded) {
  const Checked result = check("<!DOCTYPE a [<!ENTITY x SYSTEM \"/etc/hostname\">]>\n" +
                               replaced(fixture("report.xml"), "lmp &amp; friends", "&x;"));
  EXPECT_EQ(result.gpu().processes.at(0).name, "&x;");
}

TEST(Csv, ExpandsTheMaskOfReasons) {
  const Checked result = check(fixture("query.csv"));
  EXPECT_EQ(result.gpu(1).value(power_watts), 437.25);
  EXPECT_EQ(result.gpu(1).value(reason_sw_power_cap), 1);
  EXPECT_EQ(result.gpu(1).value(reason_hw_slowdown), 0);
  EXPECT_EQ(result.findings(),
            "GPU 1 thermal-slowdown/software warning inspect\nGPU 1 straggler/slow-clock warning inspect");
}

TEST(Csv, ReadsTheSameAfterASpreadsheet) {
  const std::string plain = fixture("query.csv");
  const std::string tight = replaced(plain, ", ", ",");
  const std::string european =
      replaced(replaced(replaced(replaced(tight, ",", ";"), "688.50", "688,5"), "437.25", "437,25"), "81559", "81.559");
  const std::string quoted =
      prefixed("\"", replaced(replaced(replaced(tight, ",", "\",\""), "\n", "\"\n"), "81559", "81,559"));
  const std::string no_units =
      replaced(replaced(replaced(replaced(plain, " %,", ","), " MHz,", ","), " W,", ","), " MiB,", ",");
  for (const std::string& text : {tight, european, quoted, no_units, replaced(tight, ",", "\t"),
                                  "GPU report,,\n,,\n" + replaced(tight, "\n", ",,\n,,,\n")}) {
    EXPECT_EQ(check(text).everything(), check(plain).everything()) << text;
    EXPECT_EQ(check(text).problem_list(), "") << text;
  }
}

TEST(Csv, TakesItsColumnsFromTheCommandWhenThereIsNoHeader) {
  const Checked result =
      check("$ nvidia-smi --query-gpu=index,temperature.gpu --format=csv,noheader,nounits\n0, 41\n1, 99\n");
  EXPECT_EQ(result.findings(), "GPU 1 temperature/core warning inspect");
}

TEST(Csv, NamesWhatItCannotRead) {
  const Checked result = check("index, temperature.gpu, power.draw [W]\n0, warm, 70.00 W\n1, 40, 70,25 W\n2, 41, 7");
  EXPECT_EQ(result.problem_list(),
            "2: cannot read \"warm\" as temperature.gpu\n3: this row has 4 cells and the header has 3, so it was not "
            "read\n4: the CSV breaks off in this row");
  EXPECT_EQ(result.gpu(1).value(temperature_celsius), 41);
  EXPECT_EQ(result.gpu(1).value(power_watts), std::nullopt);
}

TEST(Csv, SplitsALoopWithoutLabelsIntoRoundsByTime) {
  const Checked result = check(
      "timestamp, temperature.gpu\n2026/01/16 14:44:16.977, 25\n2026/01/16 14:44:16.981, 30\n"
      "2026/01/16 14:44:17.977, 26\n2026/01/16 14:44:17.981, 31\n");
  EXPECT_EQ(result.node_list(), ": 2 GPUs, ok");
  EXPECT_EQ(result.gpu(1).value(temperature_celsius), 31);
}

TEST(Csv, SomeoneElsesTableIsNotRecognised) { EXPECT_EQ(check("index, name\n0, apple\n").findings(), "no node"); }

TEST(Dmon, KeepsTheLastSampleAndCountsTheRest) {
  const Checked result = check(fixture("dmon.txt"));
  EXPECT_EQ(result.gpu(1).value(sm_clock_mhz), 1170);
  EXPECT_EQ(result.gpu(1).reading(memory_temperature_celsius).missing, Missing::unsupported);
  EXPECT_EQ(result.findings(), "GPU 1 straggler/slow-clock warning inspect");
  EXPECT_EQ(result.finding().count, 2);
}

TEST(Dmon, ReadsDateAndTimeColumnsAndIgnoresPmon) {
  EXPECT_EQ(check("#Date Time gpu pwr gtemp\n#YYYYMMDD HH:MM:SS Idx W C\n20260303 09:14:02 4 70 33\n").gpu().id.index,
            4);
  EXPECT_EQ(check("# gpu pid type sm mem\n0 4242 C 99 40\n").findings(), "no node");
}

TEST(Listing, ReadsMigChildrenAndLinks) {
  const Checked result =
      check("GPU 4: NVIDIA H100 (UUID: GPU-ab)\n  MIG 3g.40gb     Device  0: (UUID: MIG-cd)\n\t Link 0: 26.562 GB/s\n");
  EXPECT_EQ(result.gpu().id.index, 4);
  EXPECT_EQ(result.gpu().mig_instances.at(0).profile, "3g.40gb");
  EXPECT_EQ(result.gpu().nvlinks.at(0).gigabytes_per_second, 26.562);
}

TEST(Exporter, ReadsInstancesPodsAndBlanks) {
  const Checked result = check(fixture("exporter.prom"));
  EXPECT_EQ(result.node_list(), "exporter-x1: 2 GPUs, critical");
  EXPECT_EQ(result.only().node.driver, "520.56.06");
  EXPECT_EQ(result.gpu(0).mig_instances.size(), 2);
  EXPECT_EQ(result.gpu(0).value(memory_used_mib), 4390);
  EXPECT_EQ(result.gpu(1).value(temperature_celsius), 71);
  EXPECT_EQ(result.gpu(1).value(power_watts), 106.463);
  EXPECT_EQ(result.gpu(1).value(ecc_uncorrected_volatile), std::nullopt);
  EXPECT_EQ(result.findings(), "GPU 1 xid/119 critical reset-gpu");
  EXPECT_EQ(result.finding().processes.at(0).name, "pod lab/a \"b\", c}");
}

TEST(Messages, EachHasItsOwnFinding) {
  const std::string handle = "Unable to determine the device handle for ";
  for (const auto& [line, expected] : std::vector<std::pair<std::string, std::string>>{
           {handle + "GPU0000:68:00.0: Unknown Error", "GPU 0000:68:00.0 gpu-lost/no-handle critical reboot-node"},
           {handle + "GPU 0000:68:00.0: GPU is lost.  Reboot", "GPU 0000:68:00.0 gpu-lost/lost critical reboot-node"},
           {handle + "GPU2: 0000:68:00.0: Unknown Error", "GPU 2 gpu-lost/no-handle critical reboot-node"},
           {handle + "GPU 0000:68:00.0: it is insufficiently powered",
            "GPU 0000:68:00.0 gpu-lost/unpowered critical inspect"},
           {"WARNING: infoROM is corrupted at gpu 0008:00:00.0", "GPU 0008:00:00.0 inforom/corrupt warning inspect"},
           {"Failed to initialize NVML: Driver/library version mismatch", "node driver/mismatch info none"},
           {"NVIDIA-SMI has failed because it couldn't communicate with it", "node driver/not-loaded info none"},
           {"No devices were found", "node driver/no-gpus info none"}}) {
    EXPECT_EQ(check(line + "\n").findings(), expected);
  }
  EXPECT_EQ(check("No devices were found\n").status(), Status::unknown);
}

TEST(Table, IsFoundBehindAnyPrefixAndBeforeAnyRemark) {
  const std::string table = fixture("table.txt");
  for (const std::string& text :
       {prefixed("nvidia-dgx-01: ", table), prefixed("DGX-A: ", table), prefixed("0: ", table), prefixed("# ", table),
        prefixed("JD> ", table), prefixed("2026-01-17T17:10:43.1234567Z ", table), prefixed("[pod/x] ", table),
        replaced(table, "|", "\\|"), replaced(table, "  2 |", "  2 |  this one")}) {
    EXPECT_EQ(check(text).findings(), "GPU 1 ecc/uncorrectable critical reset-gpu") << text;
  }
}

TEST(Table, ABannerAloneIsNotAHealthyNode) {
  EXPECT_EQ(check(fixture("table.txt").substr(0, 400)).status(), Status::unknown);
}

TEST(Query, RemarksAndElisionsHideNoFault) {
  EXPECT_EQ(check("HW Power Brake Slowdown : Active   <-- here\n").status(), Status::critical);
  EXPECT_EQ(check("Volatile\n  SRAM Correctable : 0\n  ...\n  DRAM Uncorrectable : 4\n").status(), Status::critical);
}

TEST(Query, AModesPendingIsNoRepair) {
  EXPECT_EQ(check("Remapped Rows\nPending : No\nPending : Enabled\nPending : N/A\n").node_list(), ": 1 GPU, ok");
}

TEST(Query, ProseDoesNotChangeTheDriver) {
  EXPECT_EQ(check(fixture("query.txt") + "Driver Version: 999.1 on the other one\n").only().node.driver, "610.57.04");
}

TEST(Csv, HeadersAndProseAreNoRows) {
  const std::string fabric = "index, fabric.status\n0, Success\n";
  const std::string ecc = "index, name, ecc.errors.uncorrected.volatile.total\n0, X, 0\n";
  for (const std::string& text :
       {fabric + fabric, fabric + "\nThanks, Bob\n", ecc + "\nWe rebooted 3 times, then waited, 2\n",
        ecc + "nvidia-smi --query-gpu=index,name,temperature.gpu --format=csv | tail -n +2\n0, X, 45\n"}) {
    EXPECT_EQ(check(text).node_list(), ": 1 GPU, ok") << text;
  }
  EXPECT_EQ(check("Please send us\nvbios_version\nfabric.status\nand the logs\n").findings(), "no node");
}

TEST(Csv, HeadingsMayHaveCapitalsAndSpaces) {
  EXPECT_EQ(check("Index,Clocks Event Reasons.Active\n0,0x88\n").findings(),
            "GPU 0 power-brake/asserted critical inspect");
}

TEST(Listing, CodeMarksOnItsFirstLineLoseNoGpu) {
  for (const std::string mark : {"```", "<pre>", "{code}"})
    EXPECT_EQ(check(mark + fixture("nvlink.txt")).node_list(), ": 2 GPUs, warning") << mark;
}

TEST(Messages, TalkAboutOneIsNoFinding) {
  const std::string healthy = "GPU 0: X (UUID: GPU-a)\n";
  for (const char* talk :
       {"Last week we had \"No devices were found\" once.\n", "Subject: Re: NVRM: GPU has fallen off the bus\n",
        "Nov 15 12:43:10 oak sudo[12]: ann : COMMAND=/usr/bin/grep NVRM: GPU has fallen off the bus\n"}) {
    EXPECT_EQ(check(talk + healthy).findings(), "") << talk;
  }
}

TEST(Csv, ALastRowWithoutANewlineIsKeptUnlessItIsCut) {
  EXPECT_EQ(check("index, utilization.gpu [%], temperature.gpu\n0, 99 %, 60\n1, 99 %, 99").findings(),
            "GPU 1 temperature/core warning inspect");
  EXPECT_EQ(check("# gpu sm pclk\n0 99 1410\n1 99 900").findings(), "GPU 1 straggler/slow-clock warning inspect");
  for (const char* cut : {"index, utilization.gpu, clocks.sm\n0, 99, 1980\n1, 99, 19",
                          "index, power.limit\n0, 400.00\n1, 4", "# gpu sm pclk\n0 99 1410\n1 99 14"}) {
    EXPECT_EQ(check(cut).findings(), "") << cut;
    EXPECT_TRUE(check(cut).problem_list().contains("breaks off")) << cut;
  }
}

TEST(Csv, AFewNumbersAfterProseMayBeAnything) {
  const Checked result = check("index, temperature.gpu\n0, 40\nthe same with power:\n0, 250\n");
  EXPECT_EQ(result.gpu().value(temperature_celsius), 40);
  EXPECT_TRUE(result.problem_list().ends_with("repeat the header above it"));
}

TEST(Exporter, ItsXid154DoesNotSayWhatIsAsked) {
  EXPECT_EQ(check("DCGM_FI_DEV_XID_ERRORS{gpu=\"0\"} 154\n").findings(), "GPU 0 xid/154 warning inspect");
}

TEST(Csv, TheCommandMayFollowProse) {
  EXPECT_EQ(check("I ran this\nnvidia-smi --query-gpu=index,temperature.gpu --format=csv,noheader\n0, 99\n").status(),
            Status::warning);
}

}  // namespace
}  // namespace gpuvigil::test
