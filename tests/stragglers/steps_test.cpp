#include <gmock/gmock.h>

#include <random>

#include "stragglers/rig.hpp"

namespace gpuvigil::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

using enum Field;
using Compute = std::function<double(unsigned rank, uint64_t step)>;

// A file of timings alone. With no `stages`, it has no such column.
JobRig saved(unsigned ranks, unsigned stages, uint64_t steps, const Compute& compute) {
  JobRig job(0, 8, "");
  for (unsigned rank = 0; rank < ranks; ++rank) {
    RankSteps timings{rank, stages > 0 ? std::optional(rank * stages / ranks) : std::nullopt};
    for (uint64_t step = 0; step < steps; ++step) timings.steps.push_back({step, compute(rank, step), 0});
    job.watch.add_saved_timings("", timings);
  }
  job.watch.conclude(job.settings);
  return job;
}

TEST(JobSteps, ASlowRankIsNamedWithinItsStageFromAFewSteps) {
  const JobRig job = saved(16, 4, 8, [](unsigned rank, uint64_t) { return rank == 5 ? 900 : 450; });
  EXPECT_EQ(job.found(), " straggler long-compute warning");
  const Finding finding = job.finding();
  EXPECT_EQ(finding.summary, "Rank 5 computes a step in 900 s, 2.00 times the 450 s of its stage");
  EXPECT_EQ(finding.slowness->rank, 5);
  EXPECT_EQ(finding.slowness->since, "step 0");
  EXPECT_EQ(finding.slowness->slowdown_percent, 50);
  EXPECT_EQ(finding.slowness->gpu_hours_lost, 16);
}

TEST(JobSteps, TheCostIsThatOfWhileItLastedAndNoneBehindAHeavierStage) {
  const auto passing = [](unsigned rank, uint64_t step) { return rank == 3 && step > 300 && step < 600 ? 1.4 : 1; };
  EXPECT_EQ(saved(8, 0, 1000, passing).finding().slowness->slowdown_percent, 29);
  const auto hidden = [](unsigned rank, uint64_t) { return rank >= 12 ? 1.6 : rank == 5 ? 1.3 : 1; };
  const Finding finding = saved(16, 4, 60, hidden).finding();
  EXPECT_EQ(finding.slowness->rank, 5);
  EXPECT_EQ(finding.slowness->slowdown_percent, std::nullopt);
}

TEST(JobSteps, ARankThatWasAlwaysSlowMustStandOutFromTheSpreadOfTheOthers) {
  for (const double spread : {0.0, 0.08}) {
    const auto compute = [=](unsigned rank, uint64_t) { return rank == 0 ? 1.16 : 1 + spread * (rank / 32.0 - 1); };
    EXPECT_EQ(saved(64, 0, 60, compute).found(), spread == 0 ? " straggler long-compute warning" : "");
  }
}

TEST(JobSteps, AHeavyLastStageIsTheJobsOwn) {
  const auto heavy = [](unsigned rank, uint64_t) { return rank >= 6 ? 1.6 : 1; };
  EXPECT_EQ(saved(8, 4, 30, heavy).finding().summary,
            "Stage 3 of the job computes 1.60 times as long as the other stages");
  EXPECT_EQ(saved(8, 4, 30, heavy).found(), " job-imbalance heavy-stage info");
  EXPECT_EQ(saved(8, 0, 30, heavy).found(), " job-imbalance heavy-stage info");
  EXPECT_THAT(saved(8, 0, 30, heavy).doubts(), HasSubstr("Add a stage"));
}

TEST(JobSteps, UnevenStepsAreTheJobsOwnAndHideNoSlowRank) {
  std::mt19937 dice(1);
  const auto uneven = [&](unsigned, uint64_t) { return std::lognormal_distribution(0.0, 0.13)(dice); };
  EXPECT_EQ(saved(64, 2, 2000, uneven).found(), " job-imbalance uneven-steps info");
  const JobRig job =
      saved(64, 2, 100, [&](unsigned rank, uint64_t step) { return uneven(rank, step) * (rank == 9 ? 1.25 : 1); });
  EXPECT_EQ(job.found(), " straggler long-compute warning\n job-imbalance uneven-steps info");
  EXPECT_EQ(job.finding().slowness->rank, 9);
}

TEST(JobSteps, PausesWarmUpAndASmallExcessAreNoFault) {
  const JobRig job = saved(8, 0, 500, [](unsigned rank, uint64_t step) {
    return (rank == 0 && step % 10 == 0) || (rank == 1 && step < 10) ? 5 : rank == 2 ? 1.07 : 1;
  });
  EXPECT_THAT(job.found(), Not(HasSubstr("straggler")));
}

TEST(JobSteps, TooFewPeersOrStepsCannotTell) {
  const auto slow = [](unsigned rank, uint64_t) { return rank + 1; };
  EXPECT_THAT(saved(4, 4, 30, slow).doubts(), StartsWith("cannot tell: too few peers: for 4 ranks"));
  EXPECT_EQ(saved(4, 0, 3, slow).found(), "");
  EXPECT_EQ(saved(4, 0, 3, slow).doubts(), "cannot tell: the timings have fewer than 6 steps of 4 ranks");
  EXPECT_EQ(saved(2, 0, 30, slow).finding().slowness->rank, 1);
}

TEST(JobSteps, OnlyTimingsAndTelemetryTogetherAreCritical) {
  JobRig job(2, 4);
  job.set(5, {{sm_clock_mhz, 1200}, {clock_event_reasons, 0x68}, {temperature_celsius, 95}});
  job.run(300);
  EXPECT_EQ(job.found(), "n1 GPU 1 straggler thermal-hardware warning");
  job.compute = [](unsigned rank, uint64_t) { return rank == 5 || rank == 2 ? 1.25 : 1; };
  job.run(60);
  EXPECT_EQ(job.found(), "n1 GPU 1 straggler thermal-hardware critical\nn0 GPU 2 straggler long-compute warning");
  EXPECT_EQ(job.finding().slowness->signals, 2);
  EXPECT_EQ(job.finding().slowness->slowdown_percent, 20);
}

TEST(JobSteps, ALateHostOrAHotExpertWithLongStepsBlamesNoGpu) {
  JobRig job;
  job.set_all({{tensor_activity_ratio, 0.4}});
  job.set(2, {{utilization_percent, 70}});
  job.set(6, {{tensor_activity_ratio, 0.55}});
  job.compute = [](unsigned rank, uint64_t) { return rank == 2 || rank == 6 ? 1.4 : 1; };
  job.run(200);
  EXPECT_EQ(job.found(), "n0 GPU 2 straggler host warning\nn0 job-imbalance heavy-work info");
}

TEST(JobSteps, AChipWithinTheSpreadOfSoundOnesIsNeverCritical) {
  for (const double speed : {0.85, 0.7}) {
    JobRig job;
    job.set_all({{clock_event_reasons, 0x4}, {power_watts, 695}, {sm_clock_mhz, 1800}, {tensor_activity_ratio, 0.4}});
    job.set(2, {{sm_clock_mhz, 1800 * speed}, {tensor_activity_ratio, 0.4 / speed}});
    job.compute = [&](unsigned rank, uint64_t) { return rank == 2 ? 1 / speed : 1; };
    job.run(200);
    EXPECT_EQ(job.found(), std::string("n0 GPU 2 straggler power-cap ") + (speed > 0.8 ? "warning" : "critical"));
  }
}

TEST(JobSteps, RanksAreComparedWithinTheirModel) {
  JobRig job(2, 4);
  for (const unsigned rank : {5U, 6U}) {
    job.gpu(rank).model = "NVIDIA A100-SXM4-80GB";
    job.watch.add_member(job.member(rank));
  }
  job.compute = [](unsigned rank, uint64_t) { return rank == 5 || rank == 6 ? 2.2 : 1; };
  job.run(300);
  EXPECT_EQ(job.found(), "");
}

TEST(JobSteps, WhereWorkIsUnevenOnlyARankThatHasSlowedIsBlamed) {
  std::mt19937 dice(1);
  JobRig job;
  job.compute = [&](unsigned rank, uint64_t step) {
    return std::lognormal_distribution(0.0, 0.04)(dice) * (rank == 2 || (rank == 5 && step > 300) ? 1.3 : 1);
  };
  job.run(300);
  EXPECT_EQ(job.found(), "n0 job-imbalance heavy-work info");
  EXPECT_THAT(job.doubts(), HasSubstr("may only have more of it"));
  job.run(60);
  EXPECT_EQ(job.found(), "n0 GPU 5 straggler long-compute warning\nn0 job-imbalance heavy-work info");
}

}  // namespace
}  // namespace gpuvigil::test
