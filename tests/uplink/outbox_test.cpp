// A node's findings on their way into the hub's database, on a fake clock, through the real encoding.
#include "uplink/outbox.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "store/findings.hpp"
#include "store/nodes.hpp"
#include "support/files.hpp"
#include "support/timeline.hpp"
#include "wire/uplink.hpp"

namespace gpuvigil::test {
namespace {

using enum Field;

constexpr const char* off_the_bus = "79, pid=1, name=x, GPU has fallen off the bus.";

class Uplink : public testing::Test {
 protected:
  enum class Loss : uint8_t { nothing, report, reply };

  Uplink() {
    t.stepped = [this](const Observation& node, const engine::Changes& changes) {
      urgent = outbox.note(node, t.history, changes);
      ++now;
    };
    t.run(1);
  }

  HubReport compose() {
    const std::string bytes = wire::encode(outbox.compose(t.node, t.history, t.node.uptime, t.node.time));
    EXPECT_LE(bytes.size(), largest_report);
    return wire::decode_report(bytes).value();
  }

  // Gives how many stored findings changed.
  size_t take(const HubReport& report) {
    store::Tidings tidings{node_id, report.run, now, 0, report.findings};
    if (report.caught_up && report.settled) tidings.only_open = report.open;
    return store::take_findings(database, tidings).size();
  }

  void report(Loss loss = Loss::nothing) {
    for (bool more = true; more;) {
      const HubReport sent = compose();
      if (loss != Loss::report) take(sent);
      more = loss == Loss::nothing && outbox.acknowledge({});
    }
  }

  // Oldest first.
  std::vector<store::StoredFinding> stored() {
    auto all = store::list_findings(database, {{.limit = 10'000}});
    std::ranges::reverse(all);
    return all;
  }

  // A critical finding that opens now, and is reset `seconds` later.
  void incident(unsigned gpu, int seconds = 1) {
    t.xid(gpu, off_the_bus);
    t.run(seconds);
    t.act(Act::Kind::reset, gpu);
  }

  Scratch scratch;
  store::Database database = store::open(scratch.path("hub"), store::Database::Mode::bulk).value();
  int64_t node_id = store::enrol(database, {.cluster = "lab", .name = "n1", .credential = "hash"})->id;
  Timeline t;
  uplink::Outbox outbox{{}};
  double now = 1.7e9;  // By the hub's clock, from which the node's is years away.
  bool urgent = false;
};

TEST_F(Uplink, OnlyNewsIsUrgent) {
  t.run(1);
  EXPECT_FALSE(urgent);
  t.xid(1, off_the_bus);
  t.run(1);
  EXPECT_TRUE(urgent);
  t.run(1);
  EXPECT_FALSE(urgent);
  t.act(Act::Kind::reset, 1);
  EXPECT_TRUE(urgent);
}

TEST_F(Uplink, AFindingStaysUntilItIsAcknowledgedAndAResendChangesNothing) {
  t.xid(1, off_the_bus);
  t.run(1);
  EXPECT_EQ(take(compose()), 1);
  EXPECT_EQ(outbox.unsent().size(), 1);
  t.run(30);
  EXPECT_EQ(take(compose()), 0);
  outbox.acknowledge({});
  EXPECT_TRUE(outbox.unsent().empty());
  EXPECT_EQ(stored().size(), 1);
}

TEST_F(Uplink, AClosingThatComesWhileTheOpeningIsOnItsWayIsSentToo) {
  t.xid(1, off_the_bus);
  t.run(1);
  take(compose());
  t.act(Act::Kind::reset, 1);
  outbox.acknowledge({});
  ASSERT_EQ(outbox.unsent().size(), 1);
  report();
  EXPECT_EQ(stored().at(0).closed, now);
}

TEST_F(Uplink, AnHourAwayKeepsEachTimeAndTheOrderThoughTheNodesClockJumps) {
  const double start = now;
  for (unsigned minute = 0; minute < 60; minute += 10) {
    incident(minute / 10 % 4, 299);
    t.node.time -= 86400;
    t.run(300, [&](int second) { second % 10 == 0 ? report(Loss::report) : void(); });
  }
  report();
  const auto all = stored();
  ASSERT_EQ(all.size(), 6);
  for (size_t i = 0; i < all.size(); ++i) {
    EXPECT_EQ(all[i].finding.gpu->index, i % 4);
    EXPECT_EQ(all[i].opened, start + 1 + 600 * i);
    EXPECT_EQ(all[i].closed, start + 300 + 600 * i);
  }
}

TEST_F(Uplink, LostReportsLostRepliesAndRestartsNeitherLoseNorDouble) {
  std::minstd_rand random(4);
  for (int second = 0; second < 3000; ++second) {
    const unsigned gpu = random() % 4;
    if (random() % 10 == 0) t.xid(gpu, off_the_bus);
    random() % 10 == 0 ? t.act(Act::Kind::reset, gpu) : t.run(1);
    if (random() % 3 == 0) report(static_cast<Loss>(random() % 3));
    if (random() % 100 != 0) continue;
    t.restart();
    outbox = uplink::Outbox({}, outbox.unsent());
  }
  t.run(1);
  report();
  const auto all = stored();
  EXPECT_GT(t.openings, 100);
  EXPECT_EQ(all.size(), t.openings);
  EXPECT_EQ(std::ranges::count_if(all, &store::StoredFinding::active), t.history.open.size());
}

TEST_F(Uplink, AFullSpoolDropsClosedFindingsAndCountsThem) {
  t.xid(0, off_the_bus);
  for (int each = 0; each < 1200; ++each) incident(1);
  EXPECT_EQ(compose().findings_dropped, t.openings - outbox.unsent().size());
  report();
  const auto all = stored();
  EXPECT_EQ(all.size(), 1000 + t.history.open.size());
  EXPECT_TRUE(all.front().active());
  EXPECT_EQ(all.front().finding.gpu->index, 0);
}

TEST_F(Uplink, AFindingThatTheNodeLostClosesOnlyOnceTheNodeHasWatchedLongEnough) {
  t.set(1, reason_sw_thermal, 1);
  t.run(70);
  report();
  t.set(1, reason_sw_thermal, 0);
  t.history = {};
  outbox = uplink::Outbox({});
  t.run(100);
  report();
  EXPECT_TRUE(stored().at(0).active());
  t.run(30);
  report();
  EXPECT_EQ(stored().at(0).closed_because, "its node no longer reports it");
}

TEST_F(Uplink, AFindingThatTheNodeLostAndFoundAgainIsStillOne) {
  t.set(1, reason_sw_thermal, 1);
  t.run(70);
  report();
  t.history = {};
  outbox = uplink::Outbox({});
  t.run(200, [&](int second) { second % 10 == 9 ? report() : void(); });
  ASSERT_EQ(stored().size(), 1);
  EXPECT_TRUE(stored().front().active());
}

TEST_F(Uplink, AConditionThatPassesFromJobToJobHurtsBoth) {
  t.set(1, reason_sw_thermal, 1);
  for (const char* job : {"7", "8"}) {
    t.gpu(1).workloads = {{.name = job}};
    t.run(70);
    EXPECT_EQ(take(compose()), 1);
    EXPECT_EQ(take(compose()), 0);
  }
  EXPECT_EQ(store::list_findings(database, {{.job = "7"}}).at(0).finding.workloads,
            (std::vector<Workload>{{.name = "8"}, {.name = "7"}}));
}

TEST_F(Uplink, TheNewestSummariesWaitForTheHub) {
  for (int32_t turn = 0; turn < 360; ++turn) {
    t.run(10);
    outbox.add_summary({4, {{Spread{turn, turn, turn}}}}, t.node.uptime);
  }
  const HubReport sent = compose();
  ASSERT_EQ(sent.summaries.size(), 30);
  EXPECT_EQ(sent.summaries.front().ago, 290);
  EXPECT_EQ(sent.summaries.back().gpus.at(3).spreads[0]->median, 359);
  outbox.acknowledge({.wants_snapshot = true});
  EXPECT_EQ(compose().summaries.size(), 30);
  outbox.acknowledge({});
  EXPECT_TRUE(compose().summaries.empty());
}

TEST_F(Uplink, WaitingSummariesLoseTheirInstancesToANewLayoutAndKeepTheirGpus) {
  t.gpu(1).mig_instances = {{.gpu_instance = 1}, {.gpu_instance = 2}};
  t.run(1);
  std::vector<GpuSummary> parts(6);
  parts[5].spreads[6] = Spread{30, 20, 50};
  outbox.add_summary(parts, t.node.uptime);
  EXPECT_EQ(compose().summaries.at(0).instances, std::vector(parts.begin() + 4, parts.end()));
  t.gpu(1).mig_instances[1].gpu_instance = 5;
  t.run(1);
  const NodeSummary sent = compose().summaries.at(0);
  EXPECT_EQ(sent.gpus.size(), 4);
  EXPECT_TRUE(sent.instances.empty());
}

TEST_F(Uplink, SummariesThatOutgrowOneReportAllFollowInOrder) {
  for (unsigned id = 0; id < 296; ++id) t.gpu(id % 4).mig_instances.push_back({.gpu_instance = id});
  GpuSummary widest;
  widest.spreads.fill(Spread{0, -most_steps, most_steps});
  for (int turn = 0; turn < 25; ++turn) {
    t.run(1);
    outbox.add_summary({300, widest}, t.node.uptime);
  }
  std::vector<double> ages;
  for (const bool more : {true, true, false}) {
    for (const NodeSummary& summary : compose().summaries) ages.push_back(summary.ago);
    EXPECT_EQ(outbox.acknowledge({}), more);
  }
  EXPECT_EQ(ages.size(), 25);
  EXPECT_EQ(std::ranges::adjacent_find(ages, std::less_equal()), ages.end());
}

TEST_F(Uplink, APlacementOrAnOwnerIsToldAtOnce) {
  t.gpu(1).mig_instances = {{.gpu_instance = 2}};
  t.gpu(1).workloads = {{.kind = Workload::Kind::pod, .name = "train-x7k2p"}};
  t.run(2);
  const auto told = [&] {
    compose();
    outbox.acknowledge({});
    t.run(1);
    EXPECT_TRUE(urgent);
    return wire::unpack_snapshot(compose().snapshot).value().gpus.at(1);
  };
  t.gpu(1).mig_instances[0].placement = {4, 4};
  EXPECT_EQ(told().mig_instances.at(0).placement, MigPlacement(4, 4));
  t.gpu(1).workloads[0].controller = "Job/train";
  EXPECT_EQ(told().workloads.at(0).controller, "Job/train");
  for (const MigPlacement impossible : {MigPlacement{5, 4}, {0, 0}, {~0U, 2}}) {
    t.gpu(1).mig_instances[0].placement = impossible;
    EXPECT_EQ(told().mig_instances.at(0).placement, std::nullopt);
  }
}

TEST_F(Uplink, ARankAGroupAndFarCpusAreToldAtOnce) {
  t.gpu(1).processes = {{.pid = 7}};
  t.gpu(1).workloads = {{.kind = Workload::Kind::pod, .name = "train-0"}};
  t.run(2);
  const auto is_urgent = [&] {
    t.run(1);
    return urgent;
  };
  t.gpu(1).processes[0].memory_mib = 900;
  EXPECT_FALSE(is_urgent());
  t.gpu(1).processes[0].rank = 0;
  EXPECT_TRUE(is_urgent());
  t.gpu(1).processes[0].world_size = 8;
  EXPECT_TRUE(is_urgent());
  t.gpu(1).processes[0].far_cpus = "32-63";
  EXPECT_TRUE(is_urgent());
  t.gpu(1).workloads[0].group = "JobSet/train";
  EXPECT_TRUE(is_urgent());
  const Gpu told = wire::unpack_snapshot(compose().snapshot).value().gpus.at(1);
  EXPECT_EQ(told.processes, t.gpu(1).processes);
  EXPECT_EQ(told.workloads, t.gpu(1).workloads);
}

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
    EXPECT_EQ(compose().summaries.back().pace.ports.back().name.size(), 8) << i;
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

TEST(Report, IsRefusedWithUnsoundOrTooManySummariesOfInstances) {
  const auto refusal = [](size_t summaries, size_t instances, Spread spread) {
    const HubReport report{.summaries = {summaries, NodeSummary{.instances = {instances, {{spread}}}}}};
    const auto read = wire::decode_report(wire::encode(report));
    return read ? "" : read.error().message;
  };
  EXPECT_EQ(refusal(64, 64, {2, 1, 3}), "");
  EXPECT_EQ(refusal(64, 65, {2, 1, 3}), "it holds more than one report may");
  EXPECT_TRUE(refusal(1, 1, {2, 3, 3}).contains("not between its minimum and its maximum"));
  EXPECT_TRUE(refusal(1, 1, {2, 1, most_steps + 1}).contains("out of range"));
}

TEST_F(Uplink, ASnapshotGoesWithEverySixthReportAndWithAChange) {
  const auto next = [&] {
    const bool has = !compose().snapshot.empty();
    outbox.acknowledge({});
    return has ? 'S' : '.';
  };
  std::string sent;
  while (sent.size() < 9) sent += next();
  t.gpu(2).workloads = {{.name = "7"}};
  t.run(1);
  while (sent.size() < 11) sent += next();
  EXPECT_EQ(sent, "S.....S..S.");
}

}  // namespace
}  // namespace gpuvigil::test
