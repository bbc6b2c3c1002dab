#include <gmock/gmock.h>

#include "support/timeline.hpp"

namespace gpuvigil::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

using enum Field;
using Kind = Act::Kind;

TEST(ErrorGrowth, EachCounterWarnsFromItsOwnRate) {
  for (const auto& [field, limit, code] : {std::tuple(ecc_corrected_volatile, 1000.0, "ecc"),
                                           {pcie_replays, 100, "pcie-replays"},
                                           {nvlink_replay_errors, 500, "nvlink"},
                                           {nvlink_crc_errors, 500, "nvlink"},
                                           {nvlink_recovery_errors, 3, "nvlink"}}) {
    Timeline t;
    t.run(600, [&](int second) {
      t.set(0, field, 5e7 + limit * 0.9 * second / 60);
      t.set(1, field, limit * 1.1 * second / 60);
    });
    EXPECT_THAT(t.open(), StartsWith(std::string("GPU 1 error-growth/") + code + " warning inspect"));
    EXPECT_THAT(t.open(), Not(HasSubstr("GPU 0 error-growth")));
    t.run(125);
    EXPECT_THAT(t.open(), Not(HasSubstr("error-growth"))) << code;
  }
}

TEST(ErrorGrowth, ABurstAfterALongCalmIsSeen) {
  Timeline t;
  t.set(0, pcie_replays, 7);
  t.run(3600);
  t.set(0, pcie_replays, 107);
  t.run(1);
  EXPECT_EQ(t.open(), "GPU 0 error-growth/pcie-replays warning inspect");
}

TEST(ErrorGrowth, NeitherARestartedCounterNorTimeAwayIsARate) {
  Timeline t;
  t.set(0, pcie_replays, 90000);
  t.set(1, pcie_replays, 0);
  t.run(100);
  t.restart(86400);
  t.set(0, pcie_replays, 0);
  t.set(1, pcie_replays, 5000);
  t.run(100);
  EXPECT_EQ(t.openings, 0);
}

TEST(ErrorGrowth, ALinkThatComesBackBringsNoGrowth) {
  Timeline t;
  t.run(300, [&](int second) {
    t.gpu(0).nvlinks = {{0, {.recovery_errors = 0}}};
    if (second % 100 < 50) t.gpu(0).nvlinks[1] = {.recovery_errors = 40};
    derive_readings(t.gpu(0));
  });
  EXPECT_THAT(t.open(), Not(HasSubstr("error-growth")));
  EXPECT_EQ(t.openings, 1) << "only the count itself is shown";
}

void fault_and_reset(Timeline& t, std::string_view xid) {
  t.xid(1, xid);
  t.run(5);
  t.act(Kind::reset, 1);
  t.run(100);
}

TEST(Recurrence, AFaultThatReturnsAfterTwoResetsCondemnsTheGpuUntilItIsAccepted) {
  Timeline t;
  fault_and_reset(t, "119, Timeout");
  t.xid(1, "120, GSP Error");
  t.run(1);
  EXPECT_EQ(t.open(), "GPU 1 xid/120 critical reset-gpu");
  t.reboot();
  fault_and_reset(t, "119, Timeout");
  t.reboot();
  t.run(100);
  EXPECT_EQ(t.open(), "GPU 1 recurrence/firmware critical replace-gpu");
  EXPECT_EQ(t.history.open.front().count, 3);
  t.act(Kind::accept, 1);
  EXPECT_EQ(t.open(), "");
  EXPECT_EQ(t.reason(), "an operator accepted it");
}

TEST(Recurrence, ANewCardStartsWithACleanRecord) {
  Timeline t;
  for (int times = 0; times < 3; ++times) fault_and_reset(t, "79, GPU has fallen off the bus.");
  EXPECT_EQ(t.open(), "GPU 1 recurrence/bus critical replace-gpu");
  t.gpu(1).id.uuid = "GPU-abc";
  t.reboot();
  EXPECT_EQ(t.open(), "");
}

TEST(Recurrence, AGpuThatIsLostFromTheBootOnIsKnownByItsSlot) {
  Timeline t;
  fault_and_reset(t, "79, GPU has fallen off the bus.");
  t.gpu(1) = {.id = {.index = 1, .pci = t.gpu(1).id.pci}, .outage = Outage{Outage::Kind::no_handle}};
  t.reboot();
  t.reboot();
  EXPECT_THAT(t.open(), StartsWith("GPU 1 recurrence/bus critical replace-gpu"));
}

TEST(Recurrence, DifferentOldMildOrProvokedFaultsDoNotAddUp) {
  Timeline t;
  for (const char* xid :
       {"119, Timeout", "48, DBE", "79, GPU has fallen off the bus.", "13, Fault", "13, Fault", "13, Fault"})
    fault_and_reset(t, xid);
  for (int times = 0; times < 3; ++times) {
    t.xid(1, "31, MMU Fault");
    t.run(1);
    t.xid(1, "119, Timeout");
    t.run(700);
    t.act(Kind::reset, 1);
  }
  fault_and_reset(t, "48, DBE");
  t.restart(31 * 86400);
  t.xid(1, "48, DBE");
  t.run(1);
  EXPECT_EQ(t.open(), "GPU 1 xid/48 critical reset-gpu");
}

TEST(GpuCount, FewerGpusAreCriticalAcrossBootsUntilAccepted) {
  Timeline t;
  t.node.gpus.erase(t.node.gpus.begin() + 1);
  t.reboot();
  t.run(5);
  EXPECT_EQ(t.open(), "node gpu-count/fewer critical inspect");
  EXPECT_EQ(t.history.open.front().evidence.at(0).text, "GPU-1 at 0000:11:00.0 is missing");
  t.reboot();
  t.act(Kind::reset, std::nullopt);
  t.run(100);
  EXPECT_EQ(t.openings, 1);
  t.act(Kind::accept, std::nullopt);
  t.reboot();
  t.run(100);
  EXPECT_EQ(t.open(), "");
  EXPECT_EQ(t.openings, 1);
}

TEST(GpuCount, ADriverThatIsDownLosesNoGpuAndAReturnCloses) {
  Timeline t;
  const std::vector<Gpu> all = std::exchange(t.node.gpus, {});
  t.node.driver_problem = DriverProblem{DriverProblem::Kind::mismatch};
  t.run(100);
  EXPECT_EQ(t.open(), "node driver/mismatch info none");
  t.node.driver_problem->kind = DriverProblem::Kind::no_gpus;
  t.run(5);
  EXPECT_THAT(t.open(), StartsWith("node gpu-count/fewer critical"));
  t.node.driver_problem.reset();
  t.node.gpus = all;
  t.run(1);
  EXPECT_EQ(t.open(), "");
}

TEST(GpuCount, WithoutADriverTheBusTellsIfItEverShowedTheGpus) {
  for (const unsigned shown : {4U, 0U}) {
    Timeline t;
    t.node.gpus_on_bus = shown;
    t.run(1);
    t.node.gpus.clear();
    t.node.driver_problem = DriverProblem{DriverProblem::Kind::not_loaded};
    t.reboot();
    t.run(10);
    EXPECT_THAT(t.open(), Not(HasSubstr("gpu-count")));
    t.node.gpus_on_bus = 0;
    t.run(10);
    EXPECT_EQ(t.open().starts_with("node gpu-count/fewer critical"), shown > 0);
  }
}

TEST(BusyWithoutJob, NamesTheProcessOnlyWhereASchedulerIsSeen) {
  Timeline t("", 2);
  t.gpu(0).workloads = {{.name = "7"}};
  t.gpu(1).processes = {{.pid = 99, .name = "xmrig", .memory_mib = 100, .user = "eve", .command = "./xmrig -o pool"}};
  t.run(600);
  EXPECT_EQ(t.open(), "");
  t.node.scheduler = "Slurm";
  t.run(120);
  EXPECT_EQ(t.open(), "");
  t.run(1);
  EXPECT_EQ(t.open(), "GPU 1 busy-without-job/no-job warning inspect");
  EXPECT_EQ(t.history.open.front().summary, "is busy while Slurm has no job on it: xmrig (pid 99, user eve)");
  EXPECT_EQ(t.history.open.front().processes.at(0).command, "./xmrig -o pool");
}

TEST(BusyWithoutJob, HeldMemoryIsALeakAndADisplayServerIsNot) {
  Timeline t("", 2);
  t.node.scheduler = "Kubernetes";
  for (const unsigned gpu : {0U, 1U}) t.set(gpu, utilization_percent, 0);
  t.gpu(0).processes = {{.pid = 5, .name = "Xorg", .memory_mib = 4}};
  t.gpu(1).processes = {{.pid = 6, .name = "python", .memory_mib = 30000}};
  t.run(200);
  EXPECT_EQ(t.open(), "GPU 1 busy-without-job/no-job warning inspect");
}

TEST(BusyWithoutJob, MemoryWithNoOwnerIsALeakUnlessTheSystemSharesIt) {
  Timeline t("", 3);
  t.node.scheduler = "Slurm";
  for (const unsigned gpu : {0U, 1U, 2U}) {
    t.set(gpu, utilization_percent, 0);
    t.set(gpu, memory_total_mib, 80000);
    t.set(gpu, memory_used_mib, gpu == 0 ? 700 : 60000);
  }
  t.gpu(2).model = "NVIDIA GH200 480GB";
  t.run(200);
  EXPECT_EQ(t.open(), "GPU 1 busy-without-job/no-job warning inspect");
}

TEST(IdleAllocation, OutlastsASchedulerThatDoesNotAnswer) {
  Timeline t("[thresholds]\nidle_seconds = 5", 1);
  t.set(0, utilization_percent, 0);
  t.gpu(0).workloads = {{.name = "7"}};
  t.run(10);
  t.gpu(0).workloads.clear();
  t.node.gaps = {{"busy-without-job", "the kubelet cannot be asked"}};
  t.run(300);
  EXPECT_EQ(t.open(), "GPU 0 idle-allocation/idle info none");
  t.node.gaps.clear();
  t.run(60);
  EXPECT_EQ(t.open(), "");
}

TEST(IdleAllocation, NeedsHalfAnHourOfOneJobWithNoWork) {
  Timeline t("", 3);
  t.run(1801, [&](int second) {
    for (const unsigned gpu : {0U, 1U, 2U}) {
      t.gpu(gpu).workloads = {{.name = gpu == 2 && second > 900 ? "8" : "7", .user = "alice"}};
      t.set(gpu, utilization_percent, gpu == 1 && second % 600 == 300 ? 40 : 0);
    }
  });
  EXPECT_EQ(t.open(), "GPU 0 idle-allocation/idle info none");
  EXPECT_EQ(t.history.open.front().summary, "is allocated to job 7 (alice), and idle");
}

class Mig : public testing::Test {
 protected:
  Mig() {
    t.node.scheduler = "Kubernetes";
    t.set(0, mig_mode, 1);
    t.gpu(0).readings.erase(utilization_percent);
    for (const unsigned id : {1U, 2U})
      t.gpu(0).mig_instances.push_back({.gpu_instance = id, .profile = "3g.40gb", .memory_used_mib = 37});
  }

  void occupy(unsigned id, double mib) {
    t.gpu(0).processes.push_back({.pid = id, .name = "serve", .memory_mib = mib, .gpu_instance = id});
    t.gpu(0).mig_instances.at(id - 1).memory_used_mib = mib + 37;
  }

  void allocate(unsigned id) {
    t.gpu(0).workloads.push_back({.kind = Workload::Kind::pod, .name = "p", .gpu_instance = id});
  }

  std::string verdict() {
    t.run(70);
    return t.history.open.empty() ? ""
                                  : t.open() + " on " + std::to_string(t.history.open.front().gpu_instance.value());
  }

  Timeline t{"[thresholds]\nidle_seconds = 5\nno_job_seconds = 5", 1};
};

TEST_F(Mig, AnEmptyInstanceIsIdleThoughItsNeighbourDrawsPower) {
  allocate(1);
  allocate(2);
  occupy(1, 9000);
  EXPECT_EQ(verdict(), "GPU 0 idle-allocation/idle info none on 2");
}

TEST_F(Mig, AnOccupiedInstanceIsIdleOnlyWhenTheGpuRests) {
  allocate(1);
  occupy(1, 9000);
  EXPECT_EQ(verdict(), "");
  t.set(0, power_watts, 90);
  EXPECT_EQ(verdict(), "GPU 0 idle-allocation/idle info none on 1");
}

TEST_F(Mig, AStrayInOneInstanceIsFoundBesideAPodInAnother) {
  allocate(1);
  occupy(1, 9000);
  occupy(2, 30);
  EXPECT_EQ(verdict(), "");
  t.gpu(0).processes.pop_back();
  occupy(2, 5000);
  EXPECT_EQ(verdict(), "GPU 0 busy-without-job/no-job warning inspect on 2");
}

TEST_F(Mig, ActivityDecidesWhereThereIsSome) {
  allocate(1);
  occupy(1, 9000);
  t.gpu(0).mig_instances[0].activity[engine_activity_ratio] = 0;
  EXPECT_EQ(verdict(), "GPU 0 idle-allocation/idle info none on 1");
}

}  // namespace
}  // namespace gpuvigil::test
