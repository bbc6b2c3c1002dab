#include <gtest/gtest.h>

#include "uplink/scene.hpp"

namespace gpuvigil::test {
namespace {

Pace sound_pace() {
  Pace pace{.gpus = std::vector<Restraints>(4),
            .ports = {{"mlx5_0/1", 400, 1, 250}, {"mlx5_1/1"}},
            .timings = {{.rank = 9,
                         .stage = 2,
                         .job = Workload{.name = "7", .user = "alice"},
                         .gpu = GpuId{.index = 1},
                         .steps = {{16, 0.25, 0.0}, {32, 0.5}}}}};
  pace.gpus[1][Restraint::power_cap_percent] = 0;
  pace.gpus[1][Restraint::nvlink_recoveries] = most_steps;
  pace.gpus[3][Restraint::power_limit_watts] = 700;
  return pace;
}

TEST_F(Uplink, APaceArrivesAsItWasGathered) {
  outbox.add_summary(std::vector<GpuSummary>(4), t.node.uptime, sound_pace());
  outbox.add_summary(std::vector<GpuSummary>(4), t.node.uptime);
  const HubReport sent = compose();
  EXPECT_EQ(sent.summaries.at(0).pace, sound_pace());
  EXPECT_EQ(sent.summaries.at(1).pace, Pace());
}

TEST_F(Uplink, WhatAHubWouldRefuseOfAPaceIsNotSent) {
  const std::vector<void (*)(Pace&)> faults{[](Pace& pace) { pace.gpus.pop_back(); },
                                            [](Pace& pace) { pace.gpus[0][Restraint::pcie_width] = -1; },
                                            [](Pace& pace) { pace.gpus[0][Restraint::hw_slowdown_percent] = 101; },
                                            [](Pace& pace) { pace.ports[0].name = "mlx5_0\n"; },
                                            [](Pace& pace) { pace.ports[0].name.clear(); },
                                            [](Pace& pace) { pace.ports[0].errors = -1; },
                                            [](Pace& pace) { pace.ports[0].gigabits_per_second = 1e300; },
                                            [](Pace& pace) { pace.ports.resize(65, pace.ports[0]); },
                                            [](Pace& pace) { pace.timings[0].rank = most_ranks; },
                                            [](Pace& pace) { pace.timings[0].stage = most_ranks; },
                                            [](Pace& pace) { pace.timings[0].job->name.resize(5000, 'x'); },
                                            [](Pace& pace) { pace.timings[0].steps[0].compute_seconds = 0; },
                                            [](Pace& pace) { pace.timings[0].steps[0].compute_seconds = NAN; },
                                            [](Pace& pace) { pace.timings[0].steps[0].compute_seconds = 1e6; },
                                            [](Pace& pace) { pace.timings[0].steps[0].wait_seconds = -1; },
                                            [](Pace& pace) { pace.timings[0].steps[0].step = ~uint64_t{0}; },
                                            [](Pace& pace) { pace.timings[0].steps.resize(65, {1, 1}); },
                                            [](Pace& pace) { pace.timings.resize(4000, pace.timings[0]); }};
  for (size_t i = 0; i < faults.size(); ++i) {
    Pace pace = sound_pace();
    faults[i](pace);
    const HubReport raw{.summaries = {{.gpus = std::vector<GpuSummary>(4), .pace = pace}}};
    EXPECT_FALSE(wire::decode_report(wire::encode(raw))) << i;
    outbox.add_summary(std::vector<GpuSummary>(4), t.node.uptime, pace);
    const auto sent = wire::decode_report(encoded());
    ASSERT_TRUE(sent) << i << ": " << sent.error().message;
    EXPECT_FALSE(sent->summaries.at(0).pace.ports.empty()) << i;
    outbox.forget_summaries();
  }
}

TEST_F(Uplink, TheLargestPacesAllFollowInReportsThatFit) {
  Pace pace = sound_pace();
  pace.timings[0].steps.assign(64, {uint64_t{1} << 52U, 1.0 / 3, 1.0 / 7});
  pace.timings.resize(300, pace.timings[0]);
  for (int turn = 0; turn < 5; ++turn) {
    t.run(1);
    outbox.add_summary(std::vector<GpuSummary>(4), t.node.uptime, pace);
  }
  for (int turn = 0; turn < 5; ++turn) {
    const HubReport sent = compose();
    ASSERT_EQ(sent.summaries.size(), 1);
    EXPECT_LE(wire::encode(HubReport{.summaries = sent.summaries}).size(), wire::most_pace_bytes);
    EXPECT_GT(sent.summaries[0].pace.timings.size(), 64);
    EXPECT_EQ(outbox.acknowledge({}), turn < 4);
  }
}

}  // namespace
}  // namespace gpuvigil::test
