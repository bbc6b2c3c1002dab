#include <gtest/gtest.h>

#include "uplink/scene.hpp"

namespace gpuvigil::test {
namespace {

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
