// Which pod a sender of timings is in, from a made-up /proc.
#include "agent/senders.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "support/files.hpp"

namespace gpuvigil::test {
namespace {

class Senders : public testing::Test {
 protected:
  static std::string in_pod(char pod, char container = 'c') {
    return fmt::format("/kubepods.slice/kubepods-pod{}_0000_4000_8000_000000000000.slice/cri-containerd-{}.scope",
                       std::string(8, pod), std::string(64, container));
  }

  static Workload pod(const char* name) { return {.kind = Workload::Kind::pod, .name = name, .name_space = "ml"}; }

  void start(unsigned pid, const std::string& cgroup) const {
    root.write(fmt::format("proc/{}/status", pid), "Name:\tpython3\nPPid:\t1\nUid:\t0\t0\t0\t0\n");
    root.write(fmt::format("proc/{}/cgroup", pid), "0::" + cgroup + '\n');
  }

  // As "train GPU 0 of 2": the pod, the GPU, and how many the pod has.
  std::string standing(unsigned pid) {
    host::ProcessTable processes(root.path());
    processes.refresh();
    const auto found = agent::standings_of({{pid, 0}}, gpus, processes, [](unsigned) { return ""; }).at({pid, 0});
    if (!found) return "none";
    return fmt::format("{} {} of {}", found->job ? found->job->name : "-", found->gpu ? label(*found->gpu) : "-",
                       found->gpus);
  }

  Scratch root;
  std::vector<Gpu> gpus{{.id = {.index = 0}, .processes = {{.pid = 10}}, .workloads = {pod("train")}},
                        {.id = {.index = 1}, .workloads = {pod("train")}}};
};

TEST_F(Senders, APodIsToldByTheGpuThatItsProcessesUse) {
  start(10, in_pod('a'));
  start(11, in_pod('a', 'd'));
  start(20, in_pod('b'));
  EXPECT_EQ(standing(10), "train GPU 0 of 2");
  EXPECT_EQ(standing(11), "train - of 2");
  EXPECT_EQ(standing(20), "none");
  gpus[0].workloads.clear();
  EXPECT_EQ(standing(10), "- GPU 0 of 1");
}

TEST_F(Senders, AGpuThatPodsShareTellsNone) {
  start(10, in_pod('a'));
  gpus[0].workloads.push_back(pod("other"));
  EXPECT_EQ(standing(10), "none");
  gpus[0].workloads.pop_back();
  start(20, in_pod('b'));
  gpus[0].processes.push_back({.pid = 20});
  EXPECT_EQ(standing(20), "none");
}

TEST_F(Senders, EachMigInstanceTellsItsOwnPod) {
  start(10, in_pod('a'));
  start(20, "/kubepods/besteffort/podbbbbbbbb-0000-4000-8000-000000000000/" + std::string(64, 'e'));
  gpus = {{.id = {.index = 0},
           .processes = {{.pid = 10, .gpu_instance = 1}, {.pid = 20, .gpu_instance = 2}},
           .workloads = {pod("one"), pod("two")}}};
  gpus[0].workloads[0].gpu_instance = 1;
  gpus[0].workloads[1].gpu_instance = 2;
  EXPECT_EQ(standing(10), "one GPU 0 of 1");
  EXPECT_EQ(standing(20), "two GPU 0 of 1");
}

TEST_F(Senders, ACgroupOfOnesOwnMakingIsNoPod) {
  start(10, in_pod('a'));
  start(20, "/user.slice/user-0.slice" + in_pod('a'));
  start(21, "/docker/" + std::string(64, 'f') + in_pod('a'));
  start(22, in_pod('b') + in_pod('a'));
  for (const unsigned pid : {20U, 21U, 22U}) EXPECT_EQ(standing(pid), "none") << pid;
}

}  // namespace
}  // namespace gpuvigil::test
