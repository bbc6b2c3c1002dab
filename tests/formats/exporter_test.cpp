#include <fmt/core.h>
#include <gtest/gtest.h>

#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

using enum Field;

TEST(Exporter, ReadsInstancesPodsAndBlanks) {
  const Checked result = check(fixture("exporter.prom"));
  EXPECT_EQ(result.node_list(), "exporter-x1: 2 GPUs, critical");
  EXPECT_EQ(result.only().node.driver, "520.56.06");
  EXPECT_EQ(result.gpu(0).mig_instances.size(), 2);
  EXPECT_EQ(result.gpu(0).value(memory_used_mib), 4390);
  EXPECT_EQ(result.gpu(1).value(temperature_celsius), 71);
  EXPECT_EQ(result.gpu(1).value(power_watts), 106.463);
  EXPECT_EQ(result.gpu(1).value(ecc_uncorrected_volatile), std::nullopt);
  EXPECT_EQ(result.findings(), "GPU 1 xid/119 critical reset-gpu");
  EXPECT_EQ(result.finding().processes.at(0).name, "pod lab/a \"b\", c}");
}

TEST(Exporter, ItsXid154DoesNotSayWhatIsAsked) {
  EXPECT_EQ(check("DCGM_FI_DEV_XID_ERRORS{gpu=\"0\"} 154\n").findings(), "GPU 0 xid/154 warning inspect");
}

TEST(Exporter, GroupsPodsByTheirLabelsOrElseTheirNames) {
  const std::string kubeflow = R"(a",training_kubeflow_org_job_name="llm",training_kubeflow_org_operator_name=")";
  for (const auto& [pod, group] : std::vector<std::pair<std::string, std::string>>{
           {R"(a",job_name="llm-w-0",jobset_sigs_k8s_io_jobset_name="llm)", "JobSet/llm"},
           {kubeflow + "pytorchjob-controller", "PyTorchJob/llm"},
           {kubeflow + "mpi-operator", "MPIJob/llm"},
           {R"(a",pod_label_batch_kubernetes_io_job_name="llm)", "Job/llm"},
           {"llm-master-0", "Pods/llm"},
           {"llm-worker-12", "Pods/llm"},
           {"llm-0-3-x7k2p", "Pods/llm"},
           {"serve-5d9c7b6f4d-x7k2p", ""},
           {"notebook-0", ""}}) {
    const Checked result = check(fmt::format("DCGM_FI_DEV_GPU_UTIL{{gpu=\"0\",namespace=\"ml\",pod=\"{}\"}} 9\n", pod));
    EXPECT_EQ(result.gpu().workloads.at(0).group, group) << pod;
  }
}

}  // namespace
}  // namespace gpuvigil::test
