#include "scheduler/view.hpp"

#include <gtest/gtest.h>

#include "model/text.hpp"

namespace gpuvigil::scheduler {
namespace {

Observation node_with(const std::vector<std::optional<unsigned>>& minors) {
  Observation node;
  for (const auto minor : minors)
    node.gpus.push_back({.id = {.index = static_cast<unsigned>(node.gpus.size())}, .minor_number = minor});
  return node;
}

// As "7 - 8@3": each GPU's workloads, with their instances.
std::string holders(const NodeView& view, Observation node) {
  attribute(view, node);
  std::vector<std::string> all;
  for (const Gpu& gpu : node.gpus) {
    std::vector<std::string> names;
    for (const Workload& each : gpu.workloads)
      names.push_back(each.name + (each.gpu_instance ? '@' + std::to_string(*each.gpu_instance) : ""));
    all.push_back(names.empty() ? "-" : join(names, "+"));
  }
  return join(all, " ");
}

NodeView job_on_two_of_three() {
  return {.allocations = {{{.name = "7", .user = "ada"}, {0, 2}, {{"", 2}}}}, .offered = {{"", 3}}};
}

TEST(Attribute, PlacesAJobOnlyWhereSlurmsNumbersAreCertain) {
  NodeView view = job_on_two_of_three();
  EXPECT_EQ(holders(view, node_with({0, 1, 2})), "7 - 7");
  EXPECT_EQ(holders(view, node_with({1, 0, 2})), "- - -");
  EXPECT_EQ(holders(view, node_with({0, 1})), "- -");
  EXPECT_EQ(holders(view, node_with({0, 1, 2, 3})), "- - - -");
  const Observation scraped = node_with(std::vector<std::optional<unsigned>>(3));
  EXPECT_EQ(holders(view, scraped), "- - -");
  view.nvml_order = true;
  EXPECT_EQ(holders(view, scraped), "7 - 7");
  EXPECT_EQ(holders(view, node_with({0, 1})), "- -");
}

TEST(Attribute, BelievesTheNodeFirst) {
  Observation node = node_with({0, 1, 2});
  node.gpus[0].workloads = {{.name = "8"}};
  EXPECT_EQ(holders(job_on_two_of_three(), node), "8 - 7");
  node.scheduler = "Slurm";
  EXPECT_EQ(holders(job_on_two_of_three(), node), "8 - -");
  node.scheduler.clear();
  node.gpus[1].workloads = {{.name = "7"}};
  EXPECT_EQ(holders(job_on_two_of_three(), node), "8 7 -");
  attribute(job_on_two_of_three(), node);
  EXPECT_EQ(node.gpus[1].workloads[0].user, "ada");
  EXPECT_EQ(node.gpus[0].workloads[0].user, "");
}

TEST(Attribute, PlacesAPodOnlyIfItHasAllOfAProfile) {
  const Workload pod{
      .kind = Workload::Kind::pod, .name = "p", .name_space = "ml", .controller = "Job/train", .group = "JobSet/all"};
  NodeView view{.allocations = {{pod, {}, {{"", 2}}}}, .offered = {{"", 2}}};
  EXPECT_EQ(holders(view, node_with({1, 0})), "p p");
  EXPECT_EQ(holders(view, node_with({0, 1, 2})), "- - -");
  view.offered[""] = 4;
  EXPECT_EQ(holders(view, node_with({0, 1})), "- -");

  Observation node = node_with({0, 1});
  node.gpus[0].workloads = {{.kind = Workload::Kind::pod, .name = "p", .name_space = "ml"}};
  node.gpus[1].workloads = {{.kind = Workload::Kind::pod, .name = "p", .name_space = "other"}};
  attribute(view, node);
  EXPECT_EQ(node.gpus[0].workloads[0].controller, "Job/train");
  EXPECT_EQ(node.gpus[0].workloads[0].group, "JobSet/all");
  EXPECT_EQ(node.gpus[1].workloads[0].controller, "");
}

TEST(Attribute, NumbersMigInstancesAsDevices) {
  Observation node = node_with({0, 1});
  node.gpus[0].mig_instances = {{.index = 0, .gpu_instance = 5, .profile = "3g.40gb"},
                                {.index = 1, .gpu_instance = 6, .profile = "3g.40gb"}};
  const NodeView view{.allocations = {{{.name = "7"}, {1}, {{"3g.40gb", 1}}}, {{.name = "8"}, {2}, {{"", 1}}}},
                      .offered = {{"", 1}, {"3g.40gb", 2}}};
  EXPECT_EQ(holders(view, node), "7@6 8");
  node.gpus[0].mig_instances[1].profile = "2g.20gb";
  EXPECT_EQ(holders(view, node), "- 8");
}

}  // namespace
}  // namespace gpuvigil::scheduler
