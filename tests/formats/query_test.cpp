#include <gmock/gmock.h>

#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

using enum Field;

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
  EXPECT_THAT(result.problem_list(), StartsWith("41: the XML document breaks off here"));
}

TEST(Xml, DamageInOneGpuDoesNotHideTheNext) {
  const Checked result = check(replaced(fixture("report.xml"), "lmp &amp;", "lmp <"));
  EXPECT_EQ(result.finding().rule, "gpu-lost");
  EXPECT_THAT(result.problem_list(), HasSubstr("the XML is damaged"));
}

TEST(Xml, EntitiesAreNotExpanded) {
  const Checked result = check("<!DOCTYPE a [<!ENTITY x SYSTEM \"/etc/hostname\">]>\n" +
                               replaced(fixture("report.xml"), "lmp &amp; friends", "&x;"));
  EXPECT_EQ(result.gpu().processes.at(0).name, "&x;");
}

}  // namespace
}  // namespace gpuvigil::test
