#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/job_input.hpp"
#include "support/timeline.hpp"

namespace gpuvigil::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

constexpr std::string_view slow_gpu = "GPU 2 warning clock-deficit";

// 15% slow, which one sample's rule lets pass.
int slow_after_150(int second, int gpu) { return gpu == 2 && second >= 150 ? 1680 : 1980; }

std::string row(int second, int gpu) { return smi_row(second, gpu, slow_after_150); }

std::string scrape(int node, std::string_view job, int clock, std::string_view time = "") {
  return rows("# HELP", 2, 4, [&](int metric, int gpu) {
    return fmt::format(R"(DCGM_FI_DEV_{0}{{gpu="{1}",UUID="GPU-{2}-{1}",Hostname="n{2}",{3}}} {4} {5})",
                       metric == 0 ? "SM_CLOCK" : "GPU_UTIL", gpu, node, job, metric == 0 ? clock : 100, time);
  });
}

std::string whole_node(std::string_view name) {
  return rows("", 1, 4,
              [&](int /*round*/, int gpu) { return fmt::format("{} GPU {} warning clock-deficit", name, gpu); });
}

TEST(JobReview, FindsWhatOnlyTimeShowsAndCitesItsLine) {
  const Checked result = check(smi_log(300, slow_after_150));
  EXPECT_EQ(slow_ones(result), slow_gpu);
  EXPECT_EQ(doubts(result), "");
  EXPECT_EQ(result.finding().slowness->since, "2026-01-17 00:00:29");
  EXPECT_NEAR(result.finding().slowness->seconds.value(), 150, 1);
  const Evidence& cited = result.finding().evidence.back();
  EXPECT_EQ(cited.text, "clocks.sm: 1680 MHz");
  EXPECT_EQ(cited.line % 4, 0);
  EXPECT_GT(cited.line, 600);
}

TEST(JobReview, AShortLogNamesASteadyDeficitAndClearsNobody) {
  const auto with_clock = [](int clock) {
    return check(smi_log(20, [=](int /*second*/, int gpu) { return gpu == 2 ? clock : 1980; }));
  };
  EXPECT_EQ(slow_ones(with_clock(1680)), slow_gpu);
  EXPECT_EQ(slow_ones(with_clock(1760)), "");
  EXPECT_THAT(doubts(with_clock(1760)), HasSubstr("cannot tell: less than 40 s"));
}

TEST(JobReview, SaysThatNodesInNoJobWereNotCompared) {
  const std::string log = smi_log(60, slow_after_150);
  EXPECT_THAT(doubts(check(prefixed("n1: ", log) + prefixed("n2: ", log))), HasSubstr("no node was compared"));
}

TEST(JobReview, SpinningFromTheFirstSampleIsNeitherHungNorCleared) {
  const Checked result =
      check(rows(std::string(smi_header) + ", power.draw [W], power.limit [W]", 400, 4, [](int second, int gpu) {
        return smi_row(second, gpu, [](int, int) { return 1980; }) + ", 130, 700";
      }));
  EXPECT_EQ(result.findings(), "");
  EXPECT_THAT(doubts(result), HasSubstr("light work, a wait or a hang"));
}

TEST(JobReview, SamplesNeedNotBeCompleteRegularOrInOrder) {
  const auto in_dmon = [](int second, int gpu) {
    return fmt::format("{} {} 100 {}", smi_time(second).substr(11, 8), gpu, slow_after_150(second, gpu));
  };
  const auto with_header = [](int second, int gpu) {
    return fmt::format("{}\n{}", gpu == 0 ? smi_header : "", row(second, gpu));
  };
  for (const std::string& text :
       {rows(smi_header, 300, 4, [](int second, int gpu) { return (second + gpu) % 3 == 0 ? "" : row(second, gpu); }),
        rows(smi_header, 4, 300, [](int gpu, int second) { return row(second, gpu); }),
        rows(smi_header, 300, 4, [](int second, int gpu) { return row(299 - second, gpu); }),
        rows(smi_header, 20, 4, [](int round, int gpu) { return row(round * 30, gpu); }),
        rows(smi_header, 600, 4, [](int second, int gpu) { return row(second, gpu).erase(16, 7); }),
        rows("", 300, 4, with_header), rows("#Time gpu sm pclk", 300, 4, in_dmon)}) {
    const Checked result = check(text);
    EXPECT_EQ(slow_ones(result), slow_gpu) << text.substr(0, 300);
    EXPECT_EQ(doubts(result), "") << text.substr(0, 300);
  }
}

TEST(JobReview, APauseInTheLogIsNoTimeLost) {
  const Checked result = check(
      rows(smi_header, 400, 4, [](int second, int gpu) { return row(second < 300 ? second : second + 36000, gpu); }));
  EXPECT_LT(result.finding().slowness->gpu_hours_lost.value(), 4 * 0.16 * 260 / 3600);
}

TEST(JobReview, WithoutTimesItSaysWhatItAssumes) {
  const auto dmon = [](int rounds) {
    return rows("# gpu sm pclk", rounds, 4,
                [](int /*round*/, int gpu) { return fmt::format("{} 100 {}", gpu, gpu == 2 ? 1680 : 1980); });
  };
  EXPECT_EQ(slow_ones(check(dmon(120))), slow_gpu);
  EXPECT_THAT(doubts(check(dmon(120))), EndsWith("taken to be 1 s apart"));
  EXPECT_EQ(slow_ones(check(dmon(5))) + doubts(check(dmon(5))), "");
  for (const std::string command : {"$ nvidia-smi dmon -d 10\n", "nvidia-smi dmon -d 10\n"}) {
    EXPECT_EQ(slow_ones(check(command + dmon(20))), slow_gpu);
    EXPECT_THAT(doubts(check(command + dmon(20))), EndsWith("10 s apart, as their command says"));
  }
}

TEST(JobReview, AJobsFindingReplacesTheNodes) {
  const Checked result = check(smi_log(120, [](int /*second*/, int gpu) { return gpu == 2 ? 1000 : 1980; }));
  EXPECT_EQ(slow_ones(result), slow_gpu);
  EXPECT_NE(result.finding().slowness->since, "");
}

TEST(JobReview, ABlipIsHistoryUnlessTheInputEndsInIt) {
  const auto dip = [](int from, int to) {
    return smi_log(200, [=](int second, int gpu) { return gpu == 2 && second >= from && second < to ? 1000 : 1980; });
  };
  EXPECT_EQ(slow_ones(check(dip(0, 8))), "GPU 2 warning clock-deficit history");
  EXPECT_EQ(slow_ones(check(dip(198, 200))), "GPU 2 warning clock-deficit history");
  EXPECT_EQ(slow_ones(check(dip(190, 199))), "GPU 2 warning clock-deficit history");
  EXPECT_EQ(slow_ones(check(dip(197, 200))), slow_gpu);
  EXPECT_EQ(slow_ones(check(replaced(dip(0, 8), "timestamp", "remark"))), slow_gpu);
}

TEST(JobReview, SaysWhyItCannotTell) {
  const Checked result = check(rows("timestamp,gpu,util,power_w", 120, 4, [](int second, int gpu) {
    return fmt::format("{},{},100,600", smi_time(second), gpu);
  }));
  EXPECT_EQ(result.status(), Status::ok);
  EXPECT_THAT(doubts(result), HasSubstr("cannot tell: no clock readings"));
}

TEST(JobReview, ALongLogIsJudgedInLongerPeriods) {
  const Scratch folder;
  const std::string log = rows(smi_header, 1000, 4, [](int round, int gpu) {
    return smi_row(round * 5, gpu, [](int second, int which) { return which == 2 && second >= 3000 ? 1680 : 1980; });
  });
  const Checked result = check_paths({folder.write("log", log)}, "", {.periods = 400});
  EXPECT_EQ(slow_ones(result), slow_gpu);
  EXPECT_EQ(doubts(result), "the input is long, so it was judged in periods of 80 s");
  EXPECT_NEAR(result.finding().slowness->seconds.value(), 2000, 160);
}

TEST(JobReview, OneScrapeShowsAWholeSlowNodeOfAJob) {
  const auto fleet = [](std::string_view slow_job, bool timed) {
    std::string text;
    for (int node = 0; node < 4; ++node) {
      text += scrape(node, node == 1 ? slow_job : R"(hpc_job="7")", node == 1 ? 1100 : 1980,
                     timed ? std::to_string(1768607880000 + int64_t{9000} * node) : "");
    }
    return check(text);
  };
  for (const bool timed : {false, true}) {
    const Checked result = fleet(R"(hpc_job="7")", timed);
    EXPECT_EQ("\n" + slow_ones(result) + "\n", whole_node("n1"));
    EXPECT_EQ(result.nodes.at(1).findings.at(0).slowness->job, "job 7");
    EXPECT_EQ(slow_ones(fleet(R"(hpc_job="8")", timed)), "");
  }
}

TEST(JobReview, JoinsPodsAcrossFilesByTime) {
  const Scratch folder;
  for (int node = 0; node < 3; ++node) {
    folder.write(fmt::format("n{}.prom", node), rows("", 20, 1, [&](int round, int /*member*/) {
                   return scrape(node, fmt::format(R"(namespace="ml",pod="llm-worker-{}")", node),
                                 node == 2 ? 1680 : 1980, std::to_string(1768607880 + round * 15 + node * 4) + "000");
                 }));
  }
  const Checked result = check_paths({folder.path()});
  EXPECT_EQ("\n" + slow_ones(result) + "\n", whole_node("n2"));
  EXPECT_EQ(result.nodes.at(2).findings.at(0).slowness->job, "Pods ml/llm");
}

// Three nodes of job 7, with two ranks each. `change` alters the last node before each of its samples.
Checked recorded_job(const std::function<void(Timeline&, int second)>& change) {
  const Scratch folder;
  for (unsigned node = 0; node < 3; ++node) {
    Timeline t("", 2);
    t.node.name = fmt::format("n{}", node);
    t.node.ports = {{"mlx5_0/1", true, 400, 0, 0}};
    for (unsigned gpu = 0; gpu < 2; ++gpu) {
      t.gpu(gpu).workloads = {{.name = "7"}};
      t.gpu(gpu).processes = {{.pid = 100 + gpu, .rank = node * 2 + gpu, .world_size = 6}};
    }
    t.run(150, [&](int second) {
      t.node.timings.clear();
      for (unsigned gpu = 0; gpu < 2; ++gpu) {
        t.node.timings.push_back({node * 2 + gpu,
                                  std::nullopt,
                                  Workload{.name = "7"},
                                  t.gpu(gpu).id,
                                  {{static_cast<uint64_t>(second), 0.5}}});
      }
      if (node == 2) change(t, second);
    });
    folder.write(t.node.name, t.recorder.file());
  }
  return check_paths({folder.path()});
}

TEST(JobReview, RecordingsBringTheirRanksTimingsAndPorts) {
  const Checked healthy = recorded_job([](Timeline& /*t*/, int /*second*/) {});
  EXPECT_EQ(slow_ones(healthy) + doubts(healthy), "");
  EXPECT_EQ(slow_ones(recorded_job([](Timeline& t, int /*second*/) {
              t.set(1, Field::sm_clock_mhz, 1200);
              t.node.timings[1].steps[0].compute_seconds = 0.8;
            })),
            "n2 GPU 1 rank 5 critical clock-deficit");
  EXPECT_EQ(slow_ones(recorded_job([](Timeline& t, int second) { t.node.ports[0].downs = second / 5; })),
            "n2 warning infiniband");
}

}  // namespace
}  // namespace gpuvigil::test
