#include <gmock/gmock.h>

#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

using enum Field;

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

TEST(Csv, ALastRowWithoutANewlineIsKeptUnlessItIsCut) {
  EXPECT_EQ(check("index, utilization.gpu [%], temperature.gpu\n0, 99 %, 60\n1, 99 %, 99").findings(),
            "GPU 1 temperature/core warning inspect");
  EXPECT_EQ(check("# gpu sm pclk\n0 99 1410\n1 99 900").findings(), "GPU 1 straggler/slow-clock warning inspect");
  for (const char* cut : {"index, utilization.gpu, clocks.sm\n0, 99, 1980\n1, 99, 19",
                          "index, power.limit\n0, 400.00\n1, 4", "# gpu sm pclk\n0 99 1410\n1 99 14"}) {
    EXPECT_EQ(check(cut).findings(), "") << cut;
    EXPECT_THAT(check(cut).problem_list(), HasSubstr("breaks off")) << cut;
  }
}

TEST(Csv, AFewNumbersAfterProseMayBeAnything) {
  const Checked result = check("index, temperature.gpu\n0, 40\nthe same with power:\n0, 250\n");
  EXPECT_EQ(result.gpu().value(temperature_celsius), 40);
  EXPECT_THAT(result.problem_list(), EndsWith("repeat the header above it"));
}

TEST(Csv, TheCommandMayFollowProse) {
  EXPECT_EQ(check("I ran this\nnvidia-smi --query-gpu=index,temperature.gpu --format=csv,noheader\n0, 99\n").status(),
            Status::warning);
}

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

}  // namespace
}  // namespace gpuvigil::test
