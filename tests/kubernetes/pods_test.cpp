#include <fmt/core.h>
#include <gtest/gtest.h>

#include "kubernetes/pod_resources.hpp"

namespace gpuvigil::test {
namespace {

// By the field numbers of Kubernetes's api.proto, and not through our own.
std::string field(int number, const std::string& body) {
  std::string bytes{static_cast<char>(number << 3 | 2)};
  if (body.size() > 127) bytes += static_cast<char>(body.size() | 128);
  return bytes + static_cast<char>(body.size() > 127 ? body.size() >> 7 : body.size()) + body;
}

std::string holders(const std::string& container) {
  std::vector<Gpu> gpus;
  for (const unsigned index : {0U, 1U})
    gpus.push_back({.id = {index, fmt::format("GPU-a{}", index)}, .minor_number = index * 9 + 1});
  gpus[1].mig_instances = {{.gpu_instance = 1, .uuid = "MIG-b1"}, {.gpu_instance = 13, .uuid = "MIG-b13"}};
  const Allocations found = kubernetes::match_pods(
      field(1, field(1, "train") + field(2, "ml") + field(3, field(1, "main") + container)), {}, gpus);
  std::string text = found.problem;
  for (const auto& [gpu, pod] : found.holdings) {
    text += fmt::format("{}{} {}/{}{}", *gpu.index, pod.gpu_instance ? fmt::format(".{}", *pod.gpu_instance) : "",
                        label(pod), pod.container, pod.replica.empty() ? "" : " share " + pod.replica);
  }
  return text;
}

std::string device(const std::string& id, const std::string& resource = "nvidia.com/gpu") {
  return field(2, field(1, resource) + field(2, id));
}

TEST(Pods, EveryPluginsSpellingOfADeviceIsUnderstood) {
  for (const auto& [id, expected] :
       std::vector<std::pair<std::string, std::string>>{{"GPU-a0", "0 pod ml/train/main"},
                                                        {"GPU-a0::3", "0 pod ml/train/main share 3"},
                                                        {"GPU-a0-2", "0 pod ml/train/main share 2"},
                                                        {"nvidia1", "0 pod ml/train/main"},
                                                        {"nvidia1/vgpu4", "0 pod ml/train/main share 4"},
                                                        {"MIG-b13", "1.13 pod ml/train/main"},
                                                        {"MIG-b1::0", "1.1 pod ml/train/main share 0"},
                                                        {"MIG-GPU-a1/13/0", "1.13 pod ml/train/main"},
                                                        {"nvidia10/gi13", "1.13 pod ml/train/main"}})
    EXPECT_EQ(holders(device(id)), expected) << id;
}

TEST(Pods, AGpuUnderAnotherResourceNameIsFoundAndOtherDevicesAreNot) {
  EXPECT_EQ(holders(device("GPU-a0", "example.com/h100") + device("0", "rdma/hca")), "0 pod ml/train/main");
}

TEST(Pods, AClaimOfAWholeGpuIsFound) {
  EXPECT_EQ(holders(field(5, field(4, field(2, "gpu.nvidia.com") + field(4, "gpu-1")))), "0 pod ml/train/main");
}

TEST(Pods, AGpuThatCannotBePlacedMakesTheListIncomplete) {
  EXPECT_EQ(holders(device("GPU-a05")), "pod ml/train holds the device GPU-a05, which matches no GPU");
  EXPECT_EQ(kubernetes::match_pods("\xFF\xFF", {}, {}).problem, "the kubelet's answer cannot be read");
}

}  // namespace
}  // namespace gpuvigil::test
