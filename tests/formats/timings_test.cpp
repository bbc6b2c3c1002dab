#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/job_input.hpp"

namespace gpuvigil::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view slow_rank = "rank 2 warning long-compute";

std::string timings(int slow = 2, int steps = 12) {
  return rows("step,rank,compute_s,wait_s", steps, 4, [&](int step, int rank) {
    return fmt::format("{},{},{}", step, rank, rank == slow ? "1.500,0.010" : "1.000,0.510");
  });
}

// Rank r is on GPU r % 4 of the node n(r / 4).
std::string placed_timings() {
  return rows("step,rank,compute_s,node,gpu", 30, 8, [](int step, int rank) {
    return fmt::format("{},{},{},n{},{}", step, rank, rank == 6 ? 1.5 : 1.0, rank / 4, rank % 4);
  });
}

std::string telemetry(int slow) {
  return smi_log(120, [=](int /*second*/, int gpu) { return gpu == slow ? 1320 : 1980; });
}

TEST(TimingsCsv, NamesTheSlowRankOnANodeWithNoGpus) {
  const Checked result = check(timings());
  EXPECT_EQ(slow_ones(result), slow_rank);
  EXPECT_EQ(result.node_list(), ": 0 GPUs, warning");
  EXPECT_EQ(result.only().not_checked.size(), 1);
  EXPECT_EQ(result.problem_list(), "");
  EXPECT_EQ(result.finding().evidence.back().line, 4);
  EXPECT_EQ(result.finding().evidence.back().text, "step: 0, rank: 2, compute_s: 1.5");
  EXPECT_EQ(check(timings(-1)).node_list(), ": 0 GPUs, ok");
}

TEST(TimingsCsv, ReadsTheSameHoweverItWasSaved) {
  const std::string plain = timings();
  const auto written = [](std::string_view header, std::string_view row) {
    return rows(header, 12, 4, [&](int step, int rank) {
      return fmt::format(fmt::runtime(row), step, rank, rank == 2 ? 1.5 : 1.0, step * 4 + rank);
    });
  };
  for (const std::string& text :
       {replaced(replaced(plain, ",", ";"), ".", ","), replaced(plain, ",", "\t"), replaced(plain, ",", ", "),
        "\xEF\xBB\xBF" + replaced(plain, "\n", "\r\n"), plain.substr(0, plain.size() - 1),
        "Run 7,,,\n,,,\n" + plain + ",,,\nThanks, Bob\n", replaced(plain, "0.510", "NaN"), replaced(plain, "0.510", ""),
        written(R"-("Rank","loss","Compute (s)","Step")-", R"("{1}","2,5","{2}","{0}")"),
        written(",step,rank,compute_s", "{3},{0}.0,{1}.0,{2:e}"),
        written("\tstep\trank\tstage\tcompute_s\twait_s", "{3}\t{0}\t{1}\t\t{2}\t"),
        written("time,step,rank,compute_s", "2026-01-16T10:00:00,{0},{1},{2}")}) {
    const Checked result = check(text);
    EXPECT_EQ(slow_ones(result), slow_rank) << text;
    EXPECT_EQ(result.finding().slowness->contrasts.at(0).value, 1.5) << text;
    EXPECT_EQ(result.problem_list(), "") << text;
  }
}

TEST(TimingsCsv, NamesEachBadRowAndJudgesTheRest) {
  const Checked result = check(timings() + "12,0,,0.5\n12,1.5,1,0\n12,3,1,soon\n12,2,-1,0.5\n13,0,1\n13,1,1.000,0");
  EXPECT_EQ(result.problem_list(),
            "50: this row has no compute_s. The row was not read\n"
            "51: cannot read \"1.5\" as rank, which is a whole number below 1048576. The row was not read\n"
            "52: cannot read \"soon\" as wait_s, which is seconds, within a day\n"
            "53: cannot read \"-1\" as compute_s, which is seconds, above 0 and within a day. The row was not read\n"
            "54: this row has 3 cells and the header has 4, so it was not read\n"
            "55: the timings break off in this row, so it was not read");
  EXPECT_EQ(slow_ones(result), slow_rank);
}

TEST(TimingsCsv, ANearMissSaysWhichColumnIsLacking) {
  for (const auto& [from, to] : {std::pair("compute_s", "compute_ms"), {"compute_s", "time"}, {"step", "iteration"}}) {
    const Checked result = check(replaced(timings(), from, to));
    EXPECT_EQ(result.status(), Status::unknown);
    EXPECT_THAT(result.problem_list(), StartsWith(fmt::format("1: these timings lack the column {}", from))) << to;
  }
  EXPECT_THAT(check("step,rank,compute_s\n").problem_list(), StartsWith("1: this header of timings has no rows"));
}

TEST(TimingsCsv, AfterARestartTheLaterRowCounts) {
  const Checked result = check(timings(1) + timings(2));
  EXPECT_EQ(slow_ones(result), slow_rank);
  EXPECT_THAT(result.problem_list(), StartsWith("51: this row repeats a step of its rank"));
}

TEST(TimingsCsv, EachRankMayWriteItsOwnFile) {
  const Scratch folder;
  std::string all;
  for (int rank = 0; rank < 4; ++rank) {
    const std::string own = rows("step,rank,compute_s", 12, 1, [&](int step, int /*member*/) {
      return fmt::format("{},{},{}", step, rank, rank == 2 ? 1.5 : 1.0);
    });
    folder.write(fmt::format("host{}/rank{}.csv", rank / 2, rank), own);
    all += own;
  }
  const Checked result = check_paths({folder.path()});
  EXPECT_EQ(slow_ones(result), slow_rank);
  EXPECT_EQ(result.problem_list(),
            "0: it and 3 more files have different ranks, and are judged together, as one run of 4 ranks");
  EXPECT_EQ(slow_ones(check(all)), slow_rank);
  EXPECT_EQ(check(all).problem_list(), "");
}

TEST(TimingsCsv, TwoRunsAreJudgedApart) {
  const Scratch folder;
  const Checked result = check_paths({folder.write("monday.csv", timings(1)), folder.write("friday.csv", timings(3))});
  EXPECT_EQ(slow_ones(result), "monday.csv rank 1 warning long-compute\nfriday.csv rank 3 warning long-compute");
  EXPECT_THAT(result.problem_list(), EndsWith("monday.csv has too, so it is judged apart, as another run"));
}

TEST(TimingsCsv, RanksAreListedUnderTheirNodes) {
  const Checked result = check(placed_timings());
  EXPECT_EQ(result.node_list(), "n0: 4 GPUs, ok\nn1: 4 GPUs, warning");
  EXPECT_EQ(slow_ones(result), "n1 GPU 2 rank 6 warning long-compute");
  EXPECT_EQ(doubts(result), "");
}

TEST(TimingsCsv, ARankThatMovedIsJudgedWhereItRanLongest) {
  const Checked result = check(replaced(placed_timings(), "\n0,6,1.5,n1,", "\n0,6,1.5,n9,"));
  EXPECT_EQ(slow_ones(result), "n1 GPU 2 rank 6 warning long-compute");
  EXPECT_THAT(result.problem_list(), StartsWith("8: this row's rank is on another node or GPU"));
}

TEST(TimingsCsv, ReadingsBesideThemAreASecondSignal) {
  const Scratch folder;
  const Checked result =
      check_paths({folder.write("steps.csv", placed_timings()), folder.write("smi-n0.csv", telemetry(-1)),
                   folder.write("smi-n1.csv", telemetry(2))});
  EXPECT_EQ(result.node_list(), "n0: 4 GPUs, ok\nn1: 4 GPUs, critical");
  EXPECT_EQ(slow_ones(result), "n1 GPU 2 rank 6 critical clock-deficit");
}

TEST(TimingsCsv, WithOneNodeTheGpuAloneJoinsUnlessRanksShareIt) {
  const auto with_gpus = [](int ranks) {
    return rows("step,rank,gpu,compute_s", 30, ranks, [](int step, int rank) {
      return fmt::format("{},{},cuda:{},{}", step, rank, 3 - rank % 4, rank == 1 ? 1.5 : 1.0);
    });
  };
  EXPECT_EQ(slow_ones(check(with_gpus(4) + telemetry(2))), "GPU 2 rank 1 critical clock-deficit");
  const Checked two_machines = check(with_gpus(8) + telemetry(2));
  EXPECT_EQ(slow_ones(two_machines), "GPU 2 warning clock-deficit\ninput rank 1 warning long-compute");
  EXPECT_THAT(two_machines.problem_list(), HasSubstr("not joined"));
  EXPECT_EQ(check(with_gpus(4)).node_list(), ": 0 GPUs, warning");
}

TEST(TimingsCsv, OfTooManyRowsAShareIsJudgedAndStandsForAll) {
  const Scratch folder;
  const Checked result = check_paths({folder.write("long.csv", timings(2, 2000))}, "", {.timing_rows = 1000});
  EXPECT_EQ(slow_ones(result), slow_rank);
  EXPECT_THAT(result.problem_list(), HasSubstr("about one step in 16"));
  EXPECT_NEAR(result.finding().slowness->seconds.value(), 2000 * 1.51, 100);
}

}  // namespace
}  // namespace gpuvigil::test
