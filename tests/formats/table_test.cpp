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
  EXPECT_EQ(gpu.value(memory_used_mib), 70471);
  EXPECT_EQ(gpu.value(memory_total_mib), 81559);
  EXPECT_EQ(gpu.value(utilization_percent), 0);
  EXPECT_EQ(result.gpu(0).value(utilization_percent), 98);
  EXPECT_EQ(gpu.value(performance_state), 0);
  EXPECT_EQ(gpu.value(persistence_mode), 1);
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

}  // namespace
}  // namespace gpuvigil::test
