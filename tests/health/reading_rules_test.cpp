#include <gtest/gtest.h>

#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

// The findings for CSV rows, which get their index in front.
std::string judge(const std::string& columns, const std::vector<std::string>& rows, std::string_view toml = "") {
  std::string csv = "index, " + columns + "\n";
  for (size_t i = 0; i < rows.size(); ++i) csv += std::to_string(i) + ", " + rows[i] + "\n";
  const Checked result = check(csv, toml);
  return result.findings() + result.problem_list();
}

Checked check_query(const std::string& lines) { return check("Attached GPUs : 1\nGPU 0000:1A:00.0\n" + lines + "\n"); }

std::string judge_query(const std::string& lines) {
  const Checked result = check_query(lines);
  return result.findings() + result.problem_list();
}

TEST(Ecc, OnlyUncorrectableErrorsSinceTheDriverLoadedCount) {
  const std::string columns =
      "ecc.errors.uncorrected.volatile.total, ecc.errors.uncorrected.aggregate.total, "
      "ecc.errors.corrected.volatile.total";
  EXPECT_EQ(judge(columns, {"0, 9, 5000", "1, 1, 0", "[N/A], [N/A], [N/A]"}),
            "GPU 1 ecc/uncorrectable critical reset-gpu");
  EXPECT_EQ(judge(columns, {"1, 1, 0"}, "thresholds.uncorrectable_errors = 2"), "");
  EXPECT_EQ(judge_query("Volatile\nSRAM Uncorrectable SEC-DED : 1\nDRAM Uncorrectable : 0"),
            "GPU 0 ecc/uncorrectable critical reset-gpu");
}

TEST(RowRemap, TheFlagsDecideAndNotTheCounts) {
  EXPECT_EQ(judge("remapped_rows.uncorrectable, remapped_rows.pending, remapped_rows.failure",
                  {"300, No, No", "1, No, Yes", "9, 1, 0"}),
            "GPU 1 row-remap/failed critical replace-gpu\nGPU 2 row-remap/pending warning reset-gpu");
  EXPECT_EQ(judge_query("Channel Repair Pending : Yes"), "GPU 0 row-remap/channel-pending warning reset-gpu");
  EXPECT_EQ(judge_query("TPC Repair Pending : Yes"), "GPU 0 row-remap/tpc-pending warning reset-gpu");
  EXPECT_EQ(judge_query("Unrepairable Memory : Yes"), "GPU 0 row-remap/unrepairable critical replace-gpu");
}

TEST(RetiredPages, PendingAndNearlyFull) {
  EXPECT_EQ(
      judge("retired_pages.sbe, retired_pages.dbe, retired_pages.pending", {"50, 9, No", "50, 10, No", "1, 0, Yes"}),
      "GPU 1 retired-pages/too-many critical replace-gpu\nGPU 2 retired-pages/pending warning reset-gpu");
}

TEST(SramThreshold, TheFlagMeansReplace) {
  EXPECT_EQ(judge("ecc.errors.uncorrected.aggregate.sram.thresholdExceeded", {"No", "Yes"}),
            "GPU 1 sram-threshold/exceeded critical replace-gpu");
}

TEST(ClockReasons, EachBitHasItsVerdict) {
  EXPECT_EQ(judge("clocks_event_reasons.active", {"0x117", "0x8", "0x8c", "0x68", "0x24"}),
            "GPU 3 hw-slowdown/thermal critical inspect\nGPU 2 power-brake/asserted critical inspect\n"
            "GPU 1 hw-slowdown/unexplained warning inspect\nGPU 4 thermal-slowdown/software warning inspect");
}

TEST(ClockReasons, ACoolIdleDesktopCardIsNotThrottled) {
  EXPECT_EQ(judge("name, temperature.gpu, clocks_event_reasons.active", {"NVIDIA GeForce RTX 3060, 40, 0x21"}),
            "GPU 0 thermal-slowdown/idle info watch");
}

TEST(LifetimeCounters, RaiseNoAlarm) {
  const std::string lines = "Replays Since Reset : 170\nHW Power Braking : 900000 us\nHW Thermal Slowdown : 5000 us";
  EXPECT_EQ(check_query(lines).gpu().value(Field::pcie_replays), 170);
  EXPECT_EQ(judge_query(lines), "");
}

TEST(Temperature, TLimitIsAMargin) {
  EXPECT_EQ(judge("temperature.gpu, temperature.gpu.tlimit", {"63, 24", "86, 1", "90, -3"}),
            "GPU 2 temperature/core warning inspect");
  EXPECT_EQ(judge("temperature.gpu.tlimit", {"6", "5"}, "thresholds.temperature_margin_celsius = 5"),
            "GPU 1 temperature/core warning inspect");
  EXPECT_EQ(judge_query("GPU T.Limit Temp : -3 C\nGPU Slowdown T.Limit Temp : -2 C"),
            "GPU 0 temperature/core critical inspect");
}

TEST(Temperature, UsesTheGpusOwnLimits) {
  const std::string limits = "\nGPU Slowdown Temp : 98 C\nGPU Max Operating Temp : 96 C";
  EXPECT_EQ(judge_query("GPU Current Temp : 95 C" + limits), "");
  EXPECT_EQ(judge_query("GPU Current Temp : 96 C" + limits), "GPU 0 temperature/core warning inspect");
  EXPECT_EQ(judge_query("GPU Current Temp : 98 C" + limits), "GPU 0 temperature/core critical inspect");
  EXPECT_EQ(judge_query("Memory Current Temp : 95 C\nMemory Max Operating Temp : 95 C"),
            "GPU 0 temperature/memory warning inspect");
}

TEST(Fan, OnlyAFailedReadingIsWatched) {
  EXPECT_EQ(judge("fan.speed", {"0 %", "[N/A]", "[Unknown Error]"}), "GPU 2 fan/failed warning watch");
}

TEST(Unreadable, SeveralFailedReadingsCallForAReset) {
  const Checked result = check(
      "|   3  ERR!                 On  | 00000000:01:00.0 Off |                 ERR! |\n"
      "|ERR!  ERR! ERR!    ERR! / ERR! |      0MiB / 81920MiB |    ERR!      Default |\n");
  EXPECT_EQ(result.findings(), "GPU 3 unreadable/failed critical reset-gpu");
  EXPECT_EQ(judge("power.draw, temperature.gpu", {"[Unknown Error], 40"}), "GPU 0 unreadable/failed warning watch");
  EXPECT_EQ(check("index, temperature.gpu\n0, [Insufficient Permissions]\n").status(), Status::unknown);
}

TEST(RecoveryAction, ARebootOnSeveralGpusIsAboutTheNode) {
  EXPECT_EQ(judge("gpu_recovery_action", {"None", "Reset", "Drain and Reset"}),
            "GPU 1 recovery-action/reset critical reset-gpu\nGPU 2 recovery-action/drain-and-reset warning reset-gpu");
  EXPECT_EQ(judge("gpu_recovery_action", {"Reboot", "Reboot"}), "node recovery-action/reboot critical reboot-node");
  EXPECT_EQ(judge("temperature.gpu", {"[GPU requires reset]"}), "GPU 0 recovery-action/reset critical reset-gpu");
  EXPECT_EQ(judge_query("Reset Required : Yes"), "GPU 0 recovery-action/reset critical reset-gpu");
}

TEST(PcieLink, IsJudgedOnlyUnderLoad) {
  const std::string columns =
      "name, utilization.gpu, pcie.link.gen.current, pcie.link.gen.max, pcie.link.width.current, pcie.link.width.max";
  EXPECT_EQ(judge(columns, {"A, 0, 1, 4, 8, 16", "A, 90, 4, 4, 8, 16", "A, 50, 3, 4, 16, 16", "A, 90, 4, 4, 16, 16",
                            "NVIDIA GB10, 90, 1, 5, 1, 16"}),
            "GPU 1 pcie-link/width warning inspect\nGPU 2 pcie-link/speed warning inspect");
}

TEST(PowerLimit, IsComparedWithinAModel) {
  EXPECT_EQ(judge("name, power.limit", {"A, 700", "A, 500", "A, 700", "B, 300"}),
            "GPU 1 power-limit/unlike-siblings warning inspect");
  EXPECT_EQ(judge("name, power.limit", {"A, 500", "A, 500"}), "");
  EXPECT_EQ(judge("name, power.limit, power.default_limit", {"GeForce X, 350, 350", "GeForce X, 420, 420"}), "");
}

TEST(Straggler, NeedsABusyGpuAndBusySiblings) {
  const std::string columns = "utilization.gpu, clocks.sm";
  EXPECT_EQ(judge(columns, {"100, 2000", "50, 1500", "100, 2000"}), "GPU 1 straggler/slow-clock warning inspect");
  EXPECT_EQ(judge(columns, {"100, 2000", "50, 1501", "100, 2000"}), "");
  EXPECT_EQ(judge(columns, {"100, 2000", "49, 300"}), "");
  EXPECT_EQ(judge(columns, {"10, 2000", "100, 1000"}), "");
  EXPECT_EQ(judge("name, " + columns, {"H100, 100, 1980", "T4, 100, 900"}), "");
  EXPECT_EQ(judge(columns, {"100, 2000", "100, 1800"}, "thresholds.straggler_clock_percent = 10"),
            "GPU 1 straggler/slow-clock warning inspect");
}

TEST(Straggler, AGpuAtItsCapIsNotComparedWithSiblingsThatDoFarLess) {
  const std::string columns = "utilization.gpu, clocks.sm, power.draw, clocks_event_reasons.active";
  const std::string capped = "100, 1420, 698, 0x4";
  EXPECT_EQ(judge(columns, {"90, 1980, 300, 0x0", capped}), "");
  EXPECT_EQ(judge(columns, {"100, 1980, 600, 0x0", capped}), "GPU 1 straggler/slow-clock warning inspect");
}

TEST(Nvlink, IsComparedWithSiblings) {
  const std::string links = fixture("nvlink.txt");
  EXPECT_EQ(check(links).findings(), "GPU 3 nvlink/down warning inspect");
  EXPECT_EQ(check(replaced(links, "Link 1: 25.781 GB/s", "Link 1: <inactive>")).findings(), "");
  EXPECT_EQ(check(replaced(links, "\t Link 1: <inactive>\n", "")).findings(), "");
}

TEST(Nvlink, ACardWithoutABridgeIsFineAndABoardWithoutLinksIsNot) {
  const std::string links =
      "GPU 0: X (UUID: GPU-a)\n Link 0: 14 GB/s\nGPU 1: X (UUID: GPU-b)\nNVML: Unable to retrieve NVLink information "
      "as all links are inActive\n";
  EXPECT_EQ(check(replaced(links, "X", "NVIDIA RTX A6000")).findings(), "");
  EXPECT_EQ(check(replaced(links, "X", "NVIDIA A100-SXM4-80GB")).findings(), "GPU 1 nvlink/down warning inspect");
}

TEST(NvlinkErrors, AreShownWithoutAnAlarm) {
  const Checked result = check(
      "GPU 0: X (UUID: GPU-a)\n Link 0: Replay Errors: 90\n Link 0: CRC Errors: 0\nGPU 1: X (UUID: GPU-b)\n Link 0: "
      "CRC Errors: 3\n\n Link 1: CRC Errors: 4\n");
  EXPECT_EQ(result.findings(), "GPU 1 nvlink-errors/counted info watch");
  EXPECT_EQ(result.gpu(1).value(Field::nvlink_crc_errors), 7);
}

TEST(Fabric, StateStatusAndHealth) {
  EXPECT_EQ(judge("fabric.state, fabric.status, fabric.health.bandwidth",
                  {"Completed, Success, Full", "N/A, N/A, N/A", "In Progress, N/A, N/A", "Completed, Timeout, N/A",
                   "Completed, Success, Degraded"}),
            "GPU 3 fabric/failed critical inspect\nGPU 2 fabric/in-progress warning inspect\nGPU 4 fabric/degraded "
            "warning inspect");
}

TEST(Samples, ABlipIsHistoryAndWhatLastedStands) {
  const auto loop = [](const std::string& masks, const std::string& column = "clocks_event_reasons.active") {
    std::string csv = "index, " + column + "\n";
    for (const char mask : masks)
      csv += std::string("0, ") + (mask == 'b' ? "0x88" : mask == 'x' ? "0x8" : std::string(1, mask)) + "\n";
    return check(csv).findings();
  };
  EXPECT_EQ(loop("0x00000"), "GPU 0 hw-slowdown/unexplained warning inspect history");
  EXPECT_EQ(loop("xxx0000000000000"), "GPU 0 hw-slowdown/unexplained warning inspect");
  EXPECT_EQ(loop("x0x0x0"), "GPU 0 hw-slowdown/unexplained warning inspect");
  EXPECT_EQ(loop("0b00000"), "GPU 0 power-brake/asserted critical inspect");
  EXPECT_EQ(loop("11110", "remapped_rows.pending"), "GPU 0 row-remap/pending warning reset-gpu history");
}

TEST(Temperature, HotMemoryWithoutAKnownLimit) {
  EXPECT_EQ(judge("temperature.memory", {"94", "110"}), "GPU 1 temperature/memory warning inspect");
}

}  // namespace
}  // namespace gpuvigil::test
