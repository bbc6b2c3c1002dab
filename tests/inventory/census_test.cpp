#include <gmock/gmock.h>

#include <algorithm>

#include "inventory/nodes.hpp"
#include "inventory/sizes.hpp"
#include "slurm/hostlist.hpp"

namespace gpuvigil::inventory::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Texts hosts_of(const Inventory& seen) {
  Texts hosts;
  for (const Kind& kind : seen.kinds) hosts.push_back(slurm::fold_hostlist(kind.names()));
  return hosts;
}

TEST(Inventory, OnlyHardwareSplitsAKind) {
  Nodes nodes;
  for (int i = 1; i <= 10; ++i) nodes.push_back(node_of("n" + std::to_string(i)));
  nodes[1].server.memory_mib = 384'990;
  nodes[2] = node_of("n3", "NVIDIA A40", 49140);  // Without ECC.
  nodes[3].server.driver = "535.104.05";
  nodes[4] = wired(nodes[4], "NV4");
  nodes[5].server.memory_mib = 353'000;
  nodes[6].devices.pop_back();
  nodes[7].server.threads_per_core = 1;
  nodes[8].simulated = true;
  EXPECT_THAT(hosts_of(census_of(nodes)), ElementsAre("n[1-5,10]", "n6", "n7", "n8", "n9"));
  const std::string forwards = as("json", nodes);
  std::ranges::reverse(nodes);
  EXPECT_EQ(as("json", nodes), forwards);
  for (const char* form : {"text", "markdown", "html"}) EXPECT_THAT(as(form, nodes), HasSubstr("n9 (simulated)"));
  EXPECT_THAT(as("gres", nodes), HasSubstr("NodeName=n9 Gres=gpu:a40:3\n# These nodes are simulated."));
}

TEST(Inventory, DriftIsAmongLikeNodesOnly) {
  Nodes nodes{node_of("n1"), node_of("n2"), node_of("n3"), mixed_node("other")};
  nodes[3].server.driver = "470.82.01";
  nodes[3].devices[3].vbios = "90.04.38.00.03";
  nodes[2].server.cuda = "";
  EXPECT_FALSE(census_of(nodes).drifts());
  nodes[0].server.driver = "535.104.05";
  nodes[0].server.cuda = "12.2";
  nodes[1].devices[2].vbios = "94.02.5C.00.0F";
  EXPECT_TRUE(census_of(nodes).drifts());
  const std::string text = as("html", nodes);
  EXPECT_THAT(text, HasSubstr("The driver differs among n[1-3]: 550.54.15 on n[2-3]; 535.104.05 on n1."));
  EXPECT_THAT(text, HasSubstr("The CUDA version differs among n[1-3]: 12.2 on n1; 12.4 on n2."));
  EXPECT_THAT(
      text,
      HasSubstr(
          "of the NVIDIA A40 differs among n[1-3]: 94.02.5C.00.03 on n[1,3]; 94.02.5C.00.03 + 94.02.5C.00.0F on n2."));
}

TEST(Inventory, NodesAreComparedByTheirSetsOfVbiosVersions) {
  Nodes nodes{node_of("n1"), node_of("n2"), node_of("n3")};
  nodes[0].devices[1].vbios = nodes[1].devices[2].vbios = "94.02.5C.00.04";
  EXPECT_FALSE(census_of({nodes[0]}).drifts());
  EXPECT_FALSE(census_of({nodes[0], nodes[1]}).drifts());
  EXPECT_THAT(as("json", {nodes[0], nodes[1]}), HasSubstr(R"("vbios":["94.02.5C.00.03","94.02.5C.00.04"])"));
  EXPECT_TRUE(census_of(nodes).drifts());
  nodes[2].devices[1] = {};
  EXPECT_FALSE(census_of(nodes).drifts());
}

TEST(Inventory, AGpuThatCouldNotBeReadIsCountedWithItsLike) {
  Nodes nodes{node_of("n1"), node_of("n2"), node_of("n3")};
  nodes[1].devices[0].memory_mib.reset();
  nodes[2].devices[1] = {};
  EXPECT_THAT(hosts_of(census_of(nodes)), ElementsAre("n[1-3]"));
  EXPECT_THAT(census_of(nodes).totals.models, ElementsAre(Gpus{"NVIDIA A40", 9, 46068}));
  EXPECT_THAT(as("text", nodes), HasSubstr("2 GPUs of n[2-3] could not be read"));
  EXPECT_THAT(as("json", nodes), HasSubstr(R"("unread_gpus":2,"unread_hosts":"n[2-3]")"));
  EXPECT_THAT(as("text", {nodes[0]}), Not(HasSubstr("could not be read")));

  // It may be of another model, so neither agreement nor a mismatch is claimed.
  const Audit result = audit_of("node,gpus,memory\nn3,2x A40 + 1x T4,48 + 16\n", nodes);
  EXPECT_THAT(result.mismatches, IsEmpty());
  ASSERT_EQ(result.not_checked.size(), 2U);
  EXPECT_EQ(result.not_checked[0].why, "a GPU could not be read");
  EXPECT_THAT(wrong("node,model\nn3,T4\n", nodes), ElementsAre("n3 model NVIDIA A40"));

  Topology mixed = mixed_node("m");
  mixed.devices[0] = {};
  EXPECT_THAT(census_of({mixed}).totals.models,
              ElementsAre(Gpus{"", 1}, Gpus{"NVIDIA A40", 2, 46068}, Gpus{"Tesla T4", 1, 15360}));
}

TEST(Inventory, RamIsRoundedHalfUp) {
  const std::map<double, std::string> texts{{64'000, "62.5 GiB"}, {772'608, "755 GiB"}, {2'063'900, "1.97 TiB"}};
  for (const auto& [mib, text] : texts) EXPECT_EQ(ram_text(mib), text);
}

TEST(Inventory, TotalsAreOfWhatIsKnown) {
  Nodes nodes{node_of("n1"), mixed_node("n2"), node_of("bare")};
  nodes[2].server = {};
  const Totals totals = census_of(nodes).totals;
  EXPECT_EQ(totals.gpus, 10U);
  EXPECT_THAT(totals.models, ElementsAre(Gpus{"NVIDIA A40", 9, 46068}, Gpus{"Tesla T4", 1, 15360}));
  EXPECT_THAT(as("text", nodes),
              HasSubstr("4 sockets, 64 cores and 128 threads, in the 2 nodes of which that is known"));
  EXPECT_THAT(as("text", nodes), HasSubstr("752 GiB of RAM, in the 2 nodes"));
}

TEST(Inventory, AFleetIsHeldAsOneExampleForEachWiring) {
  Census census;
  for (int i = 1; i <= 12'500; ++i) census.add(wired(node_of("n" + std::to_string(i)), i == 7 ? "NV2" : "NV4"));
  const report::InventoryResult result{census.take()};
  ASSERT_THAT(hosts_of(result.seen), ElementsAre("n[1-12500]"));
  ASSERT_EQ(result.seen.kinds[0].wirings.size(), 2U);
  EXPECT_THAT(result.seen.kinds[0].wirings[1].nodes, ElementsAre("n7"));
  EXPECT_THAT(report::inventory_as("text", result), HasSubstr("The paths differ from those of n1,"));
  EXPECT_THAT(report::inventory_as("text", result), HasSubstr("12,500 nodes with 37,500 GPUs"));
}

TEST(Inventory, MemoryIsNamedAsItIsSold) {
  const std::map<double, double> sold{{23040, 24}, {46068, 48}, {81559, 80}, {15360, 16},   {143771, 141}, {11264, 11},
                                      {11441, 12}, {95830, 94}, {97871, 96}, {183359, 180}, {40536, 40},   {32768, 32}};
  for (const auto& [mib, gb] : sold) EXPECT_EQ(nominal_gb(mib), gb) << mib;
}

TEST(Inventory, WhatANodeSaysStaysText) {
  Topology node = node_of("-2+3\nName=mps", "<script>|`x`\x1b[2J");
  node.server.model = "=cmd()";
  node.server.cpu_model = "x; @SUM(A1)";
  const std::string csv = as("csv", {node});
  EXPECT_THAT(csv, HasSubstr("\n'-2+3"));
  EXPECT_THAT(csv, HasSubstr(",'=cmd(),\"x;' @SUM(A1)\","));
  EXPECT_THAT(as("html", {node}), Not(HasSubstr("<script>")));
  EXPECT_THAT(as("markdown", {node}), HasSubstr(R"(\<script\>\|\`x\`)"));
  for (const auto form : report::inventory_forms)
    EXPECT_THAT(as(std::string(form).c_str(), {node}), Not(testing::AnyOf(HasSubstr("\x1b"), HasSubstr("\nName="))))
        << form;
  EXPECT_THAT(as("gres", {node}), Not(HasSubstr("NodeName")));
  node.node = "a";
  EXPECT_THAT(as("gres", {node}), HasSubstr("Type=_script___x___2j File="));
}

}  // namespace
}  // namespace gpuvigil::inventory::test
