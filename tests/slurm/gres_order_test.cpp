#include "slurm/gres_order.hpp"

#include <gtest/gtest.h>

namespace gpuvigil::test {
namespace {

// NVML's order is 0, 1, 2, and their device files are nvidia2, nvidia0, nvidia1.
std::string order(std::string_view conf, std::initializer_list<unsigned> minors = {2, 0, 1}) {
  std::vector<Gpu> gpus;
  for (const unsigned minor : minors) gpus.push_back({.id = {.index = gpus.size()}, .minor_number = minor});
  const auto slots = slurm::gres_order(conf, "n2", gpus);
  std::string text = slots ? "" : "unknown";
  for (const slurm::GresSlot& slot : slots.value_or(std::vector<slurm::GresSlot>()))
    text += slot.gpu != nullptr ? std::to_string(*slot.gpu->id.index) : "-";
  return text;
}

TEST(GresOrder, FollowsTheDeviceFilesUnlessSlurmAsksNvml) {
  EXPECT_EQ(order("Name=gpu Type=h100 File=/dev/nvidia[0-2]"), "120");
  EXPECT_EQ(order("AutoDetect=nvml"), "012");
  EXPECT_EQ(order("AutoDetect=nvidia"), "120");
  EXPECT_EQ(order("AutoDetect=nvml\nNodeName=n[2-3] AutoDetect=off Name=gpu File=/dev/nvidia[1-3]\r\n"), "20-");
  EXPECT_EQ(
      order("NodeName=n1 Name=gpu File=/dev/nvidia0\nnodename=n2\tname=gpu\tfile=/dev/nvidia2 # File=/dev/nvidia1"),
      "0");
}

TEST(GresOrder, IsNotGuessedWhereTheOrdersDiffer) {
  EXPECT_EQ(order(""), "unknown");
  EXPECT_EQ(order("", {0, 1, 2}), "012");
}

}  // namespace
}  // namespace gpuvigil::test
