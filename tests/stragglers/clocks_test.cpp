#include <gmock/gmock.h>

#include "stragglers/rig.hpp"

namespace gpuvigil::test {
namespace {

using testing::StartsWith;

using enum Field;

const JobRig::Values capped{{power_watts, 695}, {clock_event_reasons, 0x4}, {sm_clock_mhz, 1750}};

TEST(JobClocks, EachCauseIsToldApart) {
  const std::vector<std::pair<JobRig::Values, std::string>> causes{
      {{{clock_event_reasons, 0x20}}, "thermal-software"},
      {{{clock_event_reasons, 0x48}}, "thermal-hardware"},
      {{{clock_event_reasons, 0x88}}, "power-brake"},
      {{{clock_event_reasons, 0x8}}, "hw-slowdown"},
      {{{clock_event_reasons, 0x4}, {power_limit_watts, 400}, {power_watts, 399}}, "power-limit"},
      {{{applications_clock_mhz, 1410}}, "applications-clock"},
      {{{clock_event_reasons, 0x2}}, "applications-clock"},
      {{{clock_event_reasons, 0x4}, {power_watts, 699}}, "power-cap"},
      {{}, "clock-deficit"}};
  for (const auto& [values, cause] : causes) {
    JobRig job(2);
    job.set_all({{applications_clock_mhz, 1980}});
    job.set(11, {{sm_clock_mhz, 1410}});
    job.set(11, values);
    job.run(40);
    EXPECT_EQ(job.found(), "n1 GPU 3 straggler " + cause + " warning");
  }
}

TEST(JobClocks, AHardwareSlowdownThatPulsesCountsByItsMean) {
  const auto pulse = [](JobRig& job, bool on) {
    job.set(3, {{sm_clock_mhz, on ? 990 : 1980}, {clock_event_reasons, on ? 0x88 : 0}});
  };
  JobRig job;
  job.run(40, [&](int second) { pulse(job, second % 10 < 4); });
  EXPECT_EQ(job.found(), "n0 GPU 3 straggler power-brake warning");
  EXPECT_EQ(headline(job.finding()), "GPU 3 is busy at 1584 MHz, 20% below its peers' 1980 MHz");
  JobRig rare;
  rare.run(600, [&](int second) { pulse(rare, second % 20 == 0); });
  EXPECT_EQ(rare.changes, 0);
}

TEST(JobClocks, AGpuAtItsCapIsNotBlamedWhileAllWaitForASlowerOne) {
  JobRig job;
  job.set_all(capped);
  job.run(100);
  job.set_all({{sm_clock_mhz, 1980}, {power_watts, 400}, {clock_event_reasons, 0}});
  job.set(1, {{sm_clock_mhz, 1700}, {power_watts, 420}, {clock_event_reasons, 0x4}});
  job.set(5, {{sm_clock_mhz, 800}, {clock_event_reasons, 0x20}});
  job.run(300);
  EXPECT_EQ(job.found(), "n0 GPU 5 straggler thermal-software warning");
}

TEST(JobClocks, ACapThatItIsFarBelowIsNotTheCause) {
  JobRig job;
  job.set(5, {{sm_clock_mhz, 1500}, {power_watts, 540}, {clock_event_reasons, 0x4}});
  job.run(60);
  EXPECT_EQ(job.found(), "n0 GPU 5 straggler clock-deficit warning");
}

TEST(JobClocks, AChipThatWasAlwaysALittleSlowAtTheCapIsSound) {
  struct Scene {
    int level_seconds;
    double deficit;
    double spread;  // Of the others, either way.
    bool named;
  };
  for (const Scene scene : {Scene{0, 0.115, 0, false}, Scene{100, 0.115, 0, true}, Scene{0, 0.15, 0, true},
                            Scene{0, 0.15, 0.07, false}, Scene{100, 0.15, 0.07, true}}) {
    JobRig job(8);
    job.set_all(capped);
    for (unsigned rank = 1; rank < job.size(); ++rank)
      job.set(rank, {{sm_clock_mhz, 1750 * (1 + scene.spread * (rank / 32.0 - 1))}});
    job.run(scene.level_seconds);
    job.set(0, {{sm_clock_mhz, 1750 * (1 - scene.deficit)}});
    job.run(300);
    EXPECT_EQ(job.found().contains("straggler power-cap"), scene.named) << scene.deficit << " " << scene.spread;
  }
}

TEST(JobClocks, SiliconExcusesNoneThatShowsNoCap) {
  JobRig job;
  job.set_all({{power_limit_watts, std::nullopt}, {clock_event_reasons, std::nullopt}});
  job.set(2, {{sm_clock_mhz, 1750}, {power_watts, 650}});
  job.run(120);
  EXPECT_EQ(job.found(), "n0 GPU 2 straggler clock-deficit warning");
}

TEST(JobClocks, AGpuIsNotBlamedWhenItsPeersSpeedUp) {
  JobRig job;
  job.set_all(capped);
  job.run(100);
  job.set_all({{sm_clock_mhz, 1980}, {power_watts, 650}, {clock_event_reasons, 0}});
  job.set(1, capped);
  job.run(300);
  EXPECT_EQ(job.changes, 0);
}

TEST(JobClocks, AClockThatSawsCountsByItsMean) {
  for (const bool flagged : {true, false}) {
    JobRig job;
    if (!flagged) job.set_all({{clock_event_reasons, std::nullopt}});
    job.run(60, [&](int second) {
      job.set(3, {{sm_clock_mhz, second % 10 < 4 ? 900 : 1980}});
      if (flagged) job.set(3, {{clock_event_reasons, second % 10 < 4 ? 0x20 : 0}});
    });
    EXPECT_EQ(name(job.finding().slowness->cause), flagged ? "thermal-software" : "clock-deficit");
    EXPECT_EQ(headline(job.finding()), "GPU 3 is busy at 1548 MHz, 22% below its peers' 1980 MHz");
  }
}

TEST(JobClocks, WithNoLimitReadThePowerTellsTheCause) {
  const std::vector<std::pair<JobRig::Values, std::string>> scenes{
      {{{power_watts, 450}, {clock_event_reasons, 0x4}}, "n0 GPU 3 straggler power-limit warning"},
      {{{power_watts, 690}}, "n0 GPU 3 straggler clock-deficit warning"},
      {{{power_watts, 250}, {utilization_percent, 60}}, ""}};
  for (const auto& [values, found] : scenes) {
    JobRig node(1, 8, "");
    node.set_all({{power_limit_watts, std::nullopt}, {clock_event_reasons, std::nullopt}});
    node.set(3, {{sm_clock_mhz, 1600}});
    node.set(3, values);
    node.run(60);
    EXPECT_EQ(node.found(), found);
  }
}

TEST(JobClocks, SevenOfEightAreSlowUnlessTheEighthOnlyHasLessToDo) {
  for (const double watts : {600, 300}) {
    JobRig job;
    job.set_all({{sm_clock_mhz, 1300}, {power_watts, 420}});
    job.set(7, {{sm_clock_mhz, 1980}, {power_watts, watts}});
    job.run(60);
    EXPECT_EQ(job.watch.findings().size(), watts == 600 ? 7 : 0);
  }
}

TEST(JobClocks, AStageThatStraddlesTheThresholdIsStillAStage) {
  JobRig job;
  job.set(6, capped);
  job.set(7, capped);
  job.set(6, {{sm_clock_mhz, 1820}});
  job.run(300);
  EXPECT_EQ(job.found(), "n0 job-imbalance heavy-work info");
}

TEST(JobClocks, AnotherProgramAtItsCapIsNoStraggler) {
  for (const double memory : {70000, 30000}) {
    JobRig node(1, 8, "");
    node.set(2, capped);
    node.set(2, {{sm_clock_mhz, 1650}, {memory_used_mib, memory}});
    node.run(300);
    EXPECT_EQ(node.found(),
              memory == 70000 ? "n0 GPU 2 straggler power-cap warning" : "n0 job-imbalance heavy-work info");
  }
}

TEST(JobClocks, TheFindingSaysWhoSinceWhenAndTheCost) {
  JobRig job(2);
  job.run(100);
  job.set(11, {{sm_clock_mhz, 1485}, {clock_event_reasons, 0x20}, {temperature_celsius, 87}});
  job.run(30);
  EXPECT_EQ(job.found(), "");
  job.run(870);
  const Finding finding = job.finding();
  EXPECT_EQ(headline(finding), "GPU 3 is busy at 1485 MHz, 25% below its peers' 1980 MHz");
  EXPECT_EQ(finding.slowness->job, "job 7");
  EXPECT_EQ(finding.slowness->rank, 11);
  EXPECT_EQ(finding.slowness->since, "100");
  EXPECT_EQ(finding.slowness->peers, 15);
  EXPECT_EQ(finding.slowness->slowdown_percent, 25);
  EXPECT_EQ(finding.slowness->gpu_hours_lost, 1);  // A quarter of 16 GPUs for a quarter of an hour.
  EXPECT_EQ(finding.evidence.at(2).text, "temperature_celsius: 87; peers: 60");
  EXPECT_EQ(job.changes, 1);
}

TEST(JobClocks, ASmallDeficitMustLastLongerAndADipIsForgiven) {
  JobRig job;
  job.set(1, {{sm_clock_mhz, 1760}});
  job.set(2, {{sm_clock_mhz, 1820}});
  job.run(80, [&](int second) { job.set(3, {{sm_clock_mhz, second < 30 ? 900 : 1980}}); });
  EXPECT_EQ(job.found(), "");
  job.run(600);
  EXPECT_EQ(job.found(), "n0 GPU 1 straggler clock-deficit warning");
}

TEST(JobClocks, ItEndsWithRecoveryAndNotWithIdleness) {
  JobRig job;
  job.set(1, {{sm_clock_mhz, 1400}});
  job.run(60);
  job.set_all({{utilization_percent, 0}, {sm_clock_mhz, 345}});
  job.run(200);
  EXPECT_NE(job.found(), "");
  job.set_all({{utilization_percent, 100}, {sm_clock_mhz, 1980}});
  job.run(60);
  EXPECT_EQ(job.found(), "");
  job.watch.conclude(job.settings);
  EXPECT_EQ(job.finding().notes.back(), "It ended at 60.");
}

TEST(JobClocks, NeitherPatternOfUtilizationMatters) {
  for (const double peers : {100, 60, 30}) {
    JobRig job;
    job.set_all({{utilization_percent, peers}});
    job.set(5, {{utilization_percent, 100}, {sm_clock_mhz, 1089}});
    job.run(300);
    EXPECT_EQ(job.found(), "n0 GPU 5 straggler clock-deficit warning") << peers;
  }
}

TEST(JobClocks, AWholeNodeOfTwoAndMostOfANodeAreFound) {
  JobRig two(2, 4);
  for (unsigned rank = 4; rank < 8; ++rank) two.set(rank, {{sm_clock_mhz, 1500}});
  two.run(40);
  EXPECT_EQ(two.watch.findings().size(), 4);
  EXPECT_EQ(two.finding().notes.back(), "All of the job's GPUs on this node are slow, so look at the node.");
  JobRig most;
  for (unsigned rank = 1; rank < 8; ++rank) most.set(rank, {{sm_clock_mhz, 1500}, {clock_event_reasons, 0x20}});
  most.run(40);
  EXPECT_EQ(most.watch.findings().size(), 7);
}

TEST(JobClocks, AMildThermalSlowdownIsReadFromItsCounter) {
  JobRig job;
  job.set(2, {{sm_clock_mhz, 1650}});
  job.run(40, [&](int second) { job.set(2, {{sw_thermal_microseconds, second * 20000}}); });
  EXPECT_EQ(job.found(), "n0 GPU 2 straggler thermal-software warning");
}

TEST(JobClocks, OfTwoGpusItTakesAFlagOrItsOwnPast) {
  JobRig job(1, 2);
  job.set(1, {{sm_clock_mhz, 1650}});
  job.run(200);
  EXPECT_EQ(job.found(), "");
  EXPECT_THAT(job.doubts(), StartsWith("cannot tell: too few peers: of two GPUs"));
  stragglers::Member known = job.member(1);
  known.past.compared_seconds = 7200;
  job.watch.add_member(known);
  job.run(40);
  EXPECT_EQ(job.finding().notes.back(), "In 2 h of earlier jobs it kept up with its peers.");

  JobRig fallen(1, 2);
  fallen.run(60);
  fallen.set(1, {{sm_clock_mhz, 1650}});
  fallen.run(40);
  EXPECT_EQ(fallen.found(), "n0 GPU 1 straggler clock-deficit warning");
}

TEST(JobClocks, OneGpuIsHeldAgainstItsEarlierJobs) {
  JobRig first(1, 1);
  first.run(600);
  EXPECT_EQ(first.doubts(), "cannot tell: too few peers: there is one GPU");
  JobRig job(1, 1);
  stragglers::Member known = job.member(0);
  known.past = first.watch.take_record(0);
  job.watch.add_member(known);
  job.set(0, {{sm_clock_mhz, 1400}, {clock_event_reasons, 0x4}});
  job.run(100);
  EXPECT_EQ(job.found(), "");
  job.set(0, {{clock_event_reasons, 0}});
  job.run(40);
  EXPECT_EQ(job.finding().summary, "is busy at 1400 MHz, 29% below its own 1980 MHz in earlier jobs");
}

TEST(JobClocks, HeavierWorkUnderTheSameCapBlamesNoGpu) {
  JobRig stage(2);
  for (unsigned rank = 12; rank < 16; ++rank) stage.set(rank, {{sm_clock_mhz, 1500}, {power_watts, 699}});
  stage.run(300);
  EXPECT_EQ(stage.found(), "n0 job-imbalance heavy-work info");

  for (const auto& [activity, found] :
       {std::pair(0.7, "n0 job-imbalance heavy-work info"), std::pair(0.5, "n0 GPU 6 straggler power-cap warning")}) {
    JobRig job;
    job.set_all(capped);
    job.set_all({{tensor_activity_ratio, 0.4}});
    job.set(6, {{sm_clock_mhz, 1400}, {tensor_activity_ratio, activity}});
    job.run(300);
    EXPECT_EQ(job.found(), found);
  }
}

TEST(JobClocks, TheSlowestOfManyAtTheCapMustBeClearlySlow) {
  for (const auto& [clock, found] : {std::pair(1550, ""), std::pair(1450, "n0 GPU 3 straggler power-cap warning")}) {
    JobRig job(8);
    job.set_all(capped);
    job.run(100);
    for (unsigned rank = 0; rank < 24; ++rank) job.set(rank, {{sm_clock_mhz, rank == 3 ? clock : 1620}});
    job.run(300);
    EXPECT_EQ(job.found(), found);
  }
}

TEST(JobClocks, WarmUpOtherModelsAndARankAtWorkAloneAreNoFault) {
  JobRig job;
  for (unsigned rank = 6; rank < 8; ++rank) {
    job.gpu(rank).model = "Tesla T4";
    job.set(rank, {{sm_clock_mhz, 900}});
    job.watch.add_member(job.member(rank));
  }
  job.set(3, {{utilization_percent, 0}, {sm_clock_mhz, 345}, {power_watts, 70}});
  job.run(200);
  EXPECT_EQ(job.doubts(), "cannot tell: no work seen, for GPU 3");
  for (unsigned rank = 1; rank < 6; ++rank)
    job.set(rank, {{utilization_percent, 100}, {sm_clock_mhz, 1980}, {power_watts, 150}});
  job.set(0, {{sm_clock_mhz, 1400}, {power_watts, 699}});
  job.run(200);
  EXPECT_EQ(job.changes, 0);
}

TEST(JobClocks, WhatCannotBeToldSaysWhy) {
  JobRig job;
  job.run(20);
  EXPECT_EQ(job.doubts(), "cannot tell: less than 40 s, or 3 samples, of work beside peers");
  job.run(20);
  EXPECT_EQ(job.doubts(), "");
  job.gpu(4).stale = true;
  job.run(100);
  EXPECT_EQ(job.doubts(), "cannot tell: a gap in the readings, for GPU 4");
  JobRig blind;
  blind.set_all({{sm_clock_mhz, std::nullopt}});
  blind.run(100);
  EXPECT_EQ(blind.doubts(), "cannot tell: no clock readings");
}

TEST(JobClocks, OnePeriodOfAJobShowsAClearDeficit) {
  JobRig job(2, 2);
  job.set(2, {{sm_clock_mhz, 1000}});
  job.set(3, {{sm_clock_mhz, 1760}});
  job.run(10);
  job.watch.conclude(job.settings);
  EXPECT_EQ(job.found(), "n1 GPU 0 straggler clock-deficit warning");
}

}  // namespace
}  // namespace gpuvigil::test
