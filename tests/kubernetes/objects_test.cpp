#include "kubernetes/objects.hpp"

#include <boost/json/parse.hpp>
#include <gtest/gtest.h>

namespace gpuvigil::kubernetes {
namespace {

using Counts = std::map<std::string, unsigned>;

ApiNode node(const std::string& allocatable, const std::string& labels = "") {
  return parse_node(json::parse(R"({"metadata": {"labels": {)" + labels + R"(}}, "status": {"allocatable": {)" +
                                allocatable + R"(}, "conditions": [{"type": "Ready", "status": "True"}]}})"));
}

std::string container(const std::string& gpus, const std::string& more = "") {
  return R"({"name": "c", "resources": {"limits": {"cpu": "500m", "nvidia.com/gpu": ")" + gpus + R"("}})" + more + "}";
}

std::optional<ApiPod> pod(const std::string& spec, const std::string& metadata = "",
                          const std::string& phase = "Running") {
  return parse_pod(json::parse(R"({"metadata": {"name": "p", "namespace": "ml")" + metadata +
                               R"(}, "spec": {"nodeName": "n", )" + spec + R"(}, "status": {"phase": ")" + phase +
                               R"("}})"));
}

std::string asking(const std::string& gpus) { return R"("containers": [)" + container(gpus) + "]"; }

TEST(ApiNode, CountsOnlyWholePhysicalGpus) {
  const std::string eight = R"("nvidia.com/gpu": "8", "nvidia.com/gpumem": "80k")";
  EXPECT_EQ(node(eight).view.gpus, 8);
  EXPECT_TRUE(node(eight).view.may_be_shares);
  EXPECT_FALSE(node(eight, R"("nvidia.com/gpu.count": "8", "nvidia.com/gpu.replicas": "1")").view.may_be_shares);
  for (const char* label : {R"("nvidia.com/gpu.replicas": "4")", R"("nvidia.com/gpu.product": "Tesla-T4-SHARED")",
                            R"("cloud.google.com/gke-gpu-sharing-strategy": "time-sharing")",
                            R"("nvidia.com/gpu.product": "A100-SXM4-40GB-MIG-1g.5gb")"})
    EXPECT_EQ(node(eight, label).view.gpus, std::nullopt) << label;
  EXPECT_EQ(node(R"("nvidia.com/gpu.shared": "8")").view.gpus, std::nullopt);
  const ApiNode mixed = node(R"("nvidia.com/gpu": "1", "nvidia.com/mig-1g.10gb": "7", "nvidia.com/mig-2g.20gb": "0")");
  EXPECT_EQ(mixed.view.gpus, std::nullopt);
  EXPECT_EQ(mixed.view.offered, (Counts{{"", 1}, {"1g.10gb", 7}}));
}

TEST(ApiNode, IsDrainedWhenCordonedOrNotReady) {
  EXPECT_FALSE(node("").view.drained);
  const auto cordoned = parse_node(json::parse(R"({"spec": {"unschedulable": true},
      "status": {"conditions": [{"type": "Ready", "status": "True", "message": "fine"}]}})"));
  EXPECT_TRUE(cordoned.view.drained);
  EXPECT_EQ(cordoned.view.state + cordoned.view.reason, "Ready,SchedulingDisabled");
  const auto away = parse_node(
      json::parse(R"({"status": {"conditions": [{"type": "Ready", "status": "Unknown", "message": "no word"}]}})"));
  EXPECT_TRUE(away.view.drained);
  EXPECT_EQ(away.view.reason, "no word");
}

TEST(ApiPod, IsKeptOnlyWhileItHoldsGpus) {
  EXPECT_TRUE(pod(asking("1"), "", "Pending"));
  EXPECT_FALSE(pod(asking("1"), "", "Succeeded"));
  EXPECT_FALSE(pod(asking("0")));
  EXPECT_FALSE(pod(R"("containers": [7, {"resources": {"limits": []}}])"));
  EXPECT_FALSE(parse_pod(json::parse(R"({"spec": {)" + asking("1") + "}}")));
  EXPECT_FALSE(parse_pod(json::value(3)));
}

TEST(ApiPod, HoldsTheMostThatItEverNeeds) {
  const auto with_init = [](const std::string& init) {
    return pod(asking("2") + R"(, "initContainers": [)" + init + "]")->requests.at("nvidia.com/gpu");
  };
  const std::string sidecar = container("1", R"(, "restartPolicy": "Always")");
  EXPECT_EQ(with_init(container("1")), 2);
  EXPECT_EQ(with_init(container("4")), 4);
  EXPECT_EQ(with_init(sidecar), 3);
  EXPECT_EQ(with_init(sidecar + ',' + container("4")), 5);
}

TEST(ApiPod, NamesItsController) {
  const auto owner = [](const std::string& reference) {
    return pod(asking("1"), R"(, "labels": {"pod-template-hash": "5d9"}, "ownerReferences": [)" + reference + "]")
        ->workload.controller;
  };
  EXPECT_EQ(owner(R"({"kind": "Job", "name": "train", "controller": true})"), "Job/train");
  EXPECT_EQ(owner(R"({"kind": "ReplicaSet", "name": "serve-5d9", "controller": true})"), "Deployment/serve");
  EXPECT_EQ(owner(R"({"kind": "ReplicaSet", "name": "bare", "controller": true})"), "ReplicaSet/bare");
  EXPECT_EQ(owner(R"({"kind": "ConfigMap", "name": "x"})"), "");
}

TEST(ApiPod, IsInTheGroupOfItsTrainingRun) {
  const auto group = [](const std::string& kind, const std::string& labels = R"("app": "x")") {
    const auto object =
        json::parse(R"({"spec": {"nodeName": "n", )" + asking("1") + R"(}, "metadata": {"labels": {)" + labels +
                    R"(}, "ownerReferences": [{"controller": true, "name": "own-5d9", "kind": ")" + kind + R"("}]}})");
    return parse_pod(object, {"example.org/run", "team"})->workload.group;
  };
  for (const std::string kind : {"Job", "PyTorchJob", "MPIJob"}) EXPECT_EQ(group(kind), kind + "/own-5d9");
  const std::string set = R"("jobset.sigs.k8s.io/jobset-name": "train")";
  EXPECT_EQ(group("Job", set), "JobSet/train");
  EXPECT_EQ(group("Job", R"("training.kubeflow.org/operator-name": "mpi-operator",
                            "training.kubeflow.org/job-name": "pi")"),
            "MPIJob/pi");
  EXPECT_EQ(group("Job", set + R"(, "team": "a", "example.org/run": "r7")"), "run/r7");
  EXPECT_EQ(group("StatefulSet", R"("team": "a", "example.org/run": "")"), "team/a");
  EXPECT_EQ(group("StatefulSet"), "");
  EXPECT_EQ(group("DaemonSet", R"("team": "a")"), "");
  EXPECT_EQ(group("ReplicaSet", R"("team": "a", "pod-template-hash": "5d9")"), "");
}

TEST(ApiPod, HasWhatTheNodesResourceStandsFor) {
  const ApiPod two = pod(asking("2")).value();
  const std::string eight = R"("nvidia.com/gpu": "8")";
  EXPECT_EQ(view_of(node(eight), {&two, &two}).held, 4);
  EXPECT_EQ(view_of(node(eight, R"("nvidia.com/gpu.product": "A100-MIG-1g.5gb")"), {&two}).allocations[0].counts,
            (Counts{{"1g.5gb", 2}}));
  EXPECT_EQ(view_of(node(eight, R"("nvidia.com/gpu.replicas": "4")"), {&two}).allocations[0],
            (scheduler::Allocation{.workload = two.workload, .shares = 2}));
  const ApiPod claiming = pod(R"("resourceClaims": [{"name": "gpu"}])").value();
  EXPECT_EQ(view_of(node(eight), {&two, &claiming}).held, std::nullopt);
  EXPECT_EQ(view_of(node(""), {}).held, std::nullopt);
}

}  // namespace
}  // namespace gpuvigil::kubernetes
