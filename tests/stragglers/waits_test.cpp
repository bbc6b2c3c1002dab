// Links, ports, late hosts and hangs: what makes a job wait while its clocks are level.
#include <gtest/gtest.h>

#include <cmath>

#include "engine/verdict.hpp"
#include "stragglers/rig.hpp"

namespace gpuvigil::test {
namespace {

using enum Field;

void stall(JobRig& job, unsigned rank, double utilization = 5) {
  job.set_all({{utilization_percent, 100}, {power_watts, 150}});
  job.set(rank, {{utilization_percent, utilization}, {power_watts, 142}});
}

void work(JobRig& job) { job.set_all({{utilization_percent, 100}, {power_watts, 600}}); }

void add_ports(JobRig& job) {
  for (Observation& node : job.nodes) node.ports = {{"mlx5_0/1", true, 400, 0, 0}, {"mlx5_9/1", true, 25, 0, 0}};
}

TEST(JobLinks, EachFaultIsNamed) {
  using Fault = std::function<JobRig::Values(int)>;
  const std::vector<std::pair<Fault, std::string>> faults{
      {[](int) -> JobRig::Values { return {{pcie_width, 4}}; }, "has a PCIe link of x4, and its peers x16"},
      {[](int second) -> JobRig::Values { return {{pcie_width, second % 30 == 5 ? 8 : 16}}; },
       "has a PCIe link that keeps dropping"},
      {[](int) -> JobRig::Values { return {{nvlinks_active, 16}}; }, "has 16 active NVLinks, and its peers 18"},
      {[](int second) -> JobRig::Values { return {{nvlink_crc_errors, 100 * second}}; },
       "has an NVLink that has 6000 errors a minute"}};
  for (const auto& fault : faults) {
    JobRig job;
    job.run(900, [&](int second) { job.set(2, fault.first(second)); });
    EXPECT_EQ(headline(job.finding()), "GPU 2 " + fault.second);
    EXPECT_EQ(job.finding().slowness->slowdown_percent, std::nullopt);
  }
}

TEST(JobLinks, TheCostIsWhatTheJobHasSlowedBy) {
  JobRig job;
  job.set_all({{tensor_activity_ratio, 0.5}});
  job.run(300);
  job.set_all({{tensor_activity_ratio, 0.4}});
  job.set(2, {{pcie_width, 4}});
  job.run(100);
  EXPECT_EQ(job.finding().slowness->slowdown_percent, 20);
}

TEST(JobLinks, ANarrowSlotAndOldErrorsAreNoFault) {
  JobRig job;
  job.set(1, {{pcie_width, 8}, {pcie_width_max, 8}, {pcie_replays, 1e6}});
  job.run(300);
  EXPECT_EQ(job.changes, 0);
}

TEST(JobPorts, ASlowDownOrFlappingPortIsItsNodes) {
  using Fault = std::function<void(Port&, int)>;
  const std::vector<std::pair<Fault, std::string>> faults{
      {[](Port& port, int) { port.gigabits_per_second = 100; },
       "runs at 100 Gb/s, and at 400 on the job's other nodes"},
      {[](Port& port, int) { port.active = false; }, "is down, and runs at 400 Gb/s on the job's other nodes"},
      {[](Port& port, int second) { port.downs = std::floor(second / 60.0); }, "keeps dropping"}};
  for (const auto& fault : faults) {
    JobRig job(2, 2);
    add_ports(job);
    job.nodes[0].ports[1].active = false;
    job.run(300, [&](int second) { fault.first(job.nodes[1].ports[0], second); });
    EXPECT_EQ(job.found(), "n1 straggler infiniband warning");
    EXPECT_EQ(job.finding().summary, "Port mlx5_0/1 " + fault.second);
  }
}

TEST(JobPorts, ASecondDropIsAFlapAndOneThatSpansTwoPeriodsIsNot) {
  JobRig job(2, 2);
  add_ports(job);
  job.run(50, [&](int second) { job.nodes[1].ports[0].downs = std::clamp(second - 8, 0, 2); });
  EXPECT_EQ(job.changes, 0);
  job.nodes[1].ports[0].downs = 3;
  job.run(10);
  EXPECT_EQ(job.found(), "n1 straggler infiniband warning");
}

TEST(JobLinks, AFlapCountsBelowFullUtilizationUnlessTheGpuSlept) {
  for (const bool sleeps : {false, true}) {
    JobRig job;
    job.set_all({{utilization_percent, 75}, {pcie_generation, 5}});
    job.run(100, [&](int second) {
      const bool low = second % 30 == 5;
      job.set(2, {{pcie_generation, low ? 1 : 5}, {sm_clock_mhz, low && sleeps ? 345 : 1980}});
    });
    EXPECT_EQ(job.found(), sleeps ? "" : "n0 GPU 2 straggler pcie-link warning");
  }
}

TEST(JobPorts, AJobOnOneNodeDoesNotUseThem) {
  JobRig job;
  add_ports(job);
  job.run(300, [&](int second) { job.nodes[0].ports[0].downs = second; });
  EXPECT_EQ(job.changes, 0);
}

TEST(JobStalls, TheLateRankIsNamedAndNoGpuIsBlamed) {
  for (const char* name : {"job 7", ""}) {
    JobRig job(1, 8, name);
    stall(job, 0);
    job.run(300);
    EXPECT_EQ(job.found(), "n0 GPU 0 straggler host warning");
    const engine::Verdict verdict = engine::verdict_of({job.finding()}, job.gpu(0));
    EXPECT_EQ(verdict.status, Status::ok);
    EXPECT_EQ(verdict.action, Action::none);
  }
}

TEST(JobStalls, CheckpointsAreAllowedForAndOnlyTheFirstRankWritesThem) {
  JobRig job;
  for (int round = 0; round < 6; ++round) {
    work(job);
    job.run(600);
    stall(job, 0);
    job.run(120);
  }
  EXPECT_EQ(job.changes, 0);
  stall(job, 3);
  job.run(40);
  EXPECT_EQ(job.found(), "n0 GPU 3 straggler host warning");
}

TEST(JobStalls, AFileThatEndsInAStallSaysSo) {
  JobRig job(1, 8, "");
  stall(job, 0);
  job.run(100);
  job.watch.conclude(job.settings);
  EXPECT_EQ(job.found(), "n0 GPU 0 straggler host info");
}

TEST(JobStalls, ARankThatIsLateForPartOfEachStepIsFound) {
  JobRig job;
  job.run(60);
  job.set_all({{power_watts, 490}});
  job.set(0, {{utilization_percent, 75}, {power_watts, 480}});
  job.run(40);
  EXPECT_EQ(job.found(), "n0 GPU 0 straggler host warning");
  EXPECT_EQ(job.finding().slowness->slowdown_percent, 25);
}

TEST(JobStalls, ARankThatPausesInEachLongStepIsFoundUnlessAllDo) {
  for (const int every : {5, 20}) {
    JobRig job;
    job.run(200, [&](int second) { job.set(3, {{utilization_percent, second % every == 0 ? 0 : 100}}); });
    EXPECT_EQ(job.found(), every == 5 ? "n0 GPU 3 straggler host warning" : "");
  }
  JobRig on_the_host;
  on_the_host.run(300, [&](int second) {
    on_the_host.set_all({{utilization_percent, second % 5 == 0 ? 0 : 100}});
    if (second % 5 != 0) on_the_host.set(3, {{utilization_percent, 80}, {power_watts, 500}});
  });
  EXPECT_EQ(on_the_host.changes, 0);
}

TEST(JobStalls, MeansGiveTheCostOfPausesAndWithoutThemTheRankIsStillFound) {
  for (const bool means : {true, false}) {
    JobRig job;
    job.means = means;
    job.run(200, [&](int second) { job.set(3, {{utilization_percent, second % 5 == 0 ? 0 : 100}}); });
    EXPECT_EQ(job.found(), "n0 GPU 3 straggler host warning");
    EXPECT_EQ(job.finding().slowness->slowdown_percent, means ? std::optional(20.0) : std::nullopt);
  }
}

TEST(JobStalls, OneOfTwoIsLateOnlyInAJobThatHasShownThatItSpins) {
  for (const double before : {100, 95}) {
    JobRig job(1, 2);
    job.set_all({{utilization_percent, before}});
    job.run(100);
    job.set_all({{utilization_percent, 100}, {power_watts, 480}});
    job.set(1, {{utilization_percent, 75}});
    job.run(60);
    EXPECT_EQ(job.found(), before == 100 ? "n0 GPU 1 straggler host warning" : "");
  }
}

TEST(JobStalls, BelowFullUtilizationALateRankDrawsAsMuchAndOneWithLessToDoDoesNot) {
  for (const double watts : {590, 480}) {
    JobRig job;
    job.set_all({{utilization_percent, 85}});
    job.set(5, {{utilization_percent, 65}, {power_watts, watts}});
    job.run(300);
    EXPECT_EQ(job.found(), watts == 590 ? "n0 GPU 5 straggler host warning" : "");
  }
}

TEST(JobStalls, WithNoJobNamedARankIsLateIfItsPeersDrawLessForIt) {
  for (const double watts : {350, 600}) {
    JobRig node(1, 8, "");
    node.run(100);
    node.set_all({{power_watts, watts}});
    node.set(3, {{utilization_percent, 40}, {power_watts, 320}});
    node.run(100);
    EXPECT_EQ(node.found(), watts == 350 ? "n0 GPU 3 straggler host warning" : "");
  }
}

TEST(JobStalls, ARankThatWorksAloneIsNotLate) {
  JobRig job;
  job.run(200);
  job.set_all({{power_watts, 150}});
  job.set(0, {{utilization_percent, 85}, {power_watts, 400}});
  job.run(600);
  EXPECT_EQ(job.changes, 0);
}

TEST(JobStalls, TimeThatARanksTimingsLeaveOutIsItsHosts) {
  JobRig job;
  job.compute = [](unsigned, uint64_t) { return 0.7; };
  job.wait = [](unsigned rank, uint64_t) { return rank == 2 ? 0.05 : 0.3; };
  job.run(60);
  EXPECT_EQ(job.found(), "n0 GPU 2 straggler host warning");
  EXPECT_EQ(job.finding().slowness->slowdown_percent, 25);
  job.wait = [](unsigned, uint64_t) { return 0.05; };
  job.run(30);
  EXPECT_EQ(job.found(), "");
}

TEST(JobStalls, WaitsThatVaryOrAreAlwaysShortForHalfAreNoLateHost) {
  const std::vector<std::function<double(unsigned, uint64_t)>> waits{
      [](unsigned rank, uint64_t step) {
        return (rank == 2 ? 0.4 : 0.6) + 0.3 * std::sin(2.0 * static_cast<double>(step + rank));
      },
      [](unsigned rank, uint64_t) { return rank < 4 ? 0.05 : 0.3; }};
  for (const auto& wait : waits) {
    JobRig job;
    job.compute = [](unsigned, uint64_t) { return 0.7; };
    job.wait = wait;
    job.run(900);
    EXPECT_EQ(job.changes, 0);
  }
}

TEST(JobStalls, ARankThatStillMakesALittleProgressIsFound) {
  JobRig job;
  job.set_all({{tensor_activity_ratio, 0.03}});
  stall(job, 3);
  job.run(300);
  EXPECT_EQ(job.found(), "n0 GPU 3 straggler host warning");
}

TEST(JobStalls, ACheckpointIsForgivenByAsMuchWork) {
  JobRig job;
  for (int round = 0; round < 6; ++round) {
    work(job);
    job.run(300);
    stall(job, 0);
    job.run(200);
  }
  EXPECT_EQ(job.changes, 0);
}

TEST(JobStalls, AFasterChipThatIdlesMoreIsNotLate) {
  for (const auto& [clock, found] : {std::pair(1980, ""), std::pair(1680, "n0 GPU 4 straggler host warning")}) {
    JobRig job;
    job.set_all({{utilization_percent, 85}, {sm_clock_mhz, 1680}});
    job.set(4, {{utilization_percent, 71}, {sm_clock_mhz, clock}});
    job.run(300);
    EXPECT_EQ(job.found(), found);
  }
}

TEST(JobStalls, AnotherJobOffloadAndAnUnusedGpuAreNone) {
  const std::vector<std::pair<JobRig::Values, JobRig::Values>> scenes{
      {{{power_watts, 689}}, {{utilization_percent, 6}, {power_watts, 130}}},
      {{{utilization_percent, 3}, {power_watts, 120}}, {}},
      {{{power_watts, 160}}, {{utilization_percent, 0}, {power_watts, 70}, {memory_used_mib, 4}}},
      {{}, {{utilization_percent, 60}, {power_watts, 250}}}};
  for (const auto& [all, one] : scenes) {
    JobRig job;
    job.set_all(all);
    job.set(4, one);
    job.run(900);
    EXPECT_EQ(job.found(), "");
  }
}

TEST(JobHangs, SpinningGpusAreHungAndTheIdleRankIsNamed) {
  JobRig job(2, 4);
  job.run(100);
  job.set_all({{power_watts, 150}});
  job.run(280);
  EXPECT_EQ(job.found(), "");
  job.run(20);
  EXPECT_EQ(job.found(), "n0 hung-job hung warning");
  stall(job, 6, 0);
  job.run(60);
  EXPECT_EQ(job.found(), "n0 hung-job hung warning");
  EXPECT_EQ(job.finding().notes.back(), "They wait for the process on GPU 2 of n1 (rank 6), which is idle.");
  work(job);
  job.run(100);
  EXPECT_EQ(job.found(), "");
}

TEST(JobHangs, LightWorkAndAJobThatStillStepsAreNotHung) {
  JobRig light;
  light.set_all({{power_watts, 150}});
  light.run(900);
  EXPECT_EQ(light.changes, 0);
  JobRig stepping;
  stepping.compute = [](unsigned, uint64_t) { return 1; };
  stepping.run(100);
  stepping.set_all({{power_watts, 150}});
  stepping.run(900);
  EXPECT_EQ(stepping.changes, 0);
}

TEST(JobHangs, ALargeJobThatWaitsForALateRankIsNotHung) {
  JobRig job(8);
  job.run(100);
  stall(job, 3, 15);
  job.run(400);
  EXPECT_EQ(job.found(), "n0 GPU 3 straggler host warning");
}

TEST(JobHangs, SpinningShowsUnderALoweredLimit) {
  JobRig job;
  job.set_all({{power_limit_watts, 400}, {power_watts, 398}});
  job.run(100);
  job.set_all({{power_watts, 150}});
  job.run(300);
  EXPECT_EQ(job.found(), "n0 hung-job hung warning");
}

TEST(JobHangs, IdleRanksAreHungUnlessTheyHaveRestedBefore) {
  for (const int rest : {0, 60}) {
    for (const bool timed : {false, true}) {
      JobRig job;
      for (unsigned rank = 0; rank < job.size() && !timed; ++rank) {
        auto member = job.member(rank);
        member.world_size = job.size();
        job.watch.add_member(member);
      }
      for (const int idle : {rest, 320}) {
        work(job);
        if (timed) job.compute = [](unsigned, uint64_t) { return 1; };
        job.run(100);
        job.compute = nullptr;
        job.set_all({{utilization_percent, 0}, {power_watts, 120}});
        job.run(idle);
      }
      EXPECT_EQ(job.found(), rest == 0 ? "n0 hung-job hung warning" : "n0 hung-job hung info");
    }
  }
}

TEST(JobHangs, AJobThatOnlyIdlesIsAnInfo) {
  JobRig job;
  job.run(100);
  job.set_all({{utilization_percent, 0}, {power_watts, 120}});
  job.run(300);
  EXPECT_EQ(job.found(), "n0 hung-job hung info");
}

}  // namespace
}  // namespace gpuvigil::test
