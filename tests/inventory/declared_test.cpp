#include <gmock/gmock.h>

#include "inventory/nodes.hpp"

namespace gpuvigil::inventory::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// One cell is checked, and is true of the node or not.
bool holds(const std::string& heading, const std::string& cell, const Topology& node = node_of("a")) {
  const Audit result = audit_of("node;" + heading + "\na;" + cell + '\n', {node});
  EXPECT_EQ(result.compared, 1U) << heading << ": " << cell;
  EXPECT_THAT(result.not_checked, IsEmpty()) << heading << ": " << cell;
  return result.mismatches.empty();
}

TEST(Declared, ANameThatWasCutShortIsNotCheckedUnlessItContradicts) {
  const std::vector<std::tuple<std::string, Texts, Texts>> cases{
      {"NVIDIA GeForce ...", {"RTX 3090", "GeForce RTX 4090 24GB"}, {"A100", "Quadro RTX 6000", "RTX 3080 10GB"}},
      {"GeForce GTX 108...", {"GTX 1080", "1080 Ti", "GeForce GTX 108..."}, {"GTX 1070", "RTX 3090"}},
      {"Tesla V100-SXM2...", {"V100", "V100 SXM", "V100 SXM2"}, {"P100", "V100 PCIe", "V100 SXM3"}},
      {"NVIDIA RTX A5...", {"A5000", "RTX A5500"}, {"RTX A6000"}},
      {"NVIDIA RTX 4500 Ada Gene...", {"RTX 4500 Ada Generation"}, {"RTX 4500", "RTX 4000 Ada"}}};
  for (const auto& [model, possible, other] : cases) {
    const Topology node = node_of("a", model, 24576);
    for (const std::string& cell : other) EXPECT_FALSE(holds("model", cell, node)) << model << ": " << cell;
    for (const std::string& cell : possible) {
      const Audit result = audit_of("node,model\na," + cell, {node});
      ASSERT_EQ(result.not_checked.size(), 1U) << model << ": " << cell;
      EXPECT_THAT(result.not_checked[0].why, HasSubstr("cut the model's name short"));
    }
    EXPECT_THAT(as("gres", {node}), testing::AllOf(HasSubstr("Gres=gpu:3\n"), HasSubstr("# No Type: nvidia-smi cut"),
                                                   Not(HasSubstr("Type="))));
  }
  EXPECT_TRUE(holds("model", "GeForce GTX 108...", node_of("a", "GeForce GTX 1080 Ti")));
}

TEST(Declared, ACellThatNamesNoModelIsNotChecked) {
  for (const std::string csv : {"node,model\na,Пара", "node,model\na,NVIDIA GPU", "node,model\na,???",
                                "node,server\na,Сервер", "node,cpu model\na,Два"}) {
    const Audit result = audit_of(csv, {node_of("a")});
    ASSERT_EQ(result.not_checked.size(), 1U) << csv;
    EXPECT_EQ(result.not_checked[0].why, "it names no model");
  }
}

TEST(Declared, UnderGpusOnlyCountsAndModelsAreRead) {
  for (const std::string cell : {"about 1", "up to 100", "1 or 2", "3 (1 broken)", "about 3 A40", "3 total", "+"})
    EXPECT_FALSE(parse_declared("node,gpus\na," + cell)) << cell;
  for (const char* cell : {"A40", "NVIDIA A40", "3 Tesla A40", "gpu:3", "gpu:nvidia_a40:3"})
    EXPECT_TRUE(holds("gpus", cell)) << cell;
  for (const char* cell : {"RTX 6000", "3x 2080 Ti", "3 Titan V"}) EXPECT_FALSE(holds("gpus", cell)) << cell;
}

TEST(Declared, ModelsMatchAsPeopleWriteThem) {
  const std::vector<std::tuple<std::string, double, Texts, Texts>> cases{
      {"NVIDIA A40",
       46068,
       {"A40", "nvidia a40", "Tesla A40", "A-40", "A40 48GB", "A40 PCIe", "3x A40", "A40 (x3)", "gpu:a40:3"},
       {"A4", "A400", "RTX A4000", "A40 24GB", "4x A40", "A40 SXM"}},
      {"NVIDIA RTX A4000", 16376, {"A4000", "RTXA4000"}, {"A40"}},
      {"NVIDIA A100-SXM4-80GB",
       81920,
       {"A100", "A100 80 GB", "a100_80g", "A100-80", "A100 SXM"},
       {"A10", "A100 40GB", "A100 PCIe"}},
      {"NVIDIA A10", 23028, {"A10"}, {"A100", "A10G"}},
      {"Tesla V100-PCIE-32GB", 32768, {"Tesla V100", "V100 32Gb"}, {"V100S", "V100 SXM2", "P100"}},
      {"NVIDIA H100 80GB HBM3", 81559, {"H100", "H100 SXM5", "HGX H100"}, {"H100 PCIe", "H100 NVL", "H200"}},
      {"NVIDIA RTX 6000 Ada Generation", 49140, {"RTX 6000 Ada", "RTX6000Ada"}, {"Quadro RTX 6000", "RTX A6000"}},
      {"NVIDIA GeForce RTX 2080 Ti", 11264, {"2080 Ti", "rtx2080ti"}, {"RTX 2080", "2080"}}};
  for (const auto& [model, mib, same, other] : cases) {
    for (const std::string& cell : same) EXPECT_TRUE(holds("model", cell, node_of("a", model, mib))) << cell;
    for (const std::string& cell : other) EXPECT_FALSE(holds("model", cell, node_of("a", model, mib))) << cell;
  }
}

TEST(Declared, CellsAndHeadingsAreReadAsPeopleWriteThem) {
  const std::vector<std::tuple<std::string, Texts, Texts>> cases{
      {"Memory",
       {"48Gb", "48 GB", "48", "48G GDDR6", "3 x 48GB", "46,068 MiB", "46068", "45 GiB", "46 GB", "48,0", "48\u00A0GB"},
       {"24Gb", "40", "144 GB"}},
      {"GPU RAM (MiB)", {"46068"}, {"48"}},
      {"RAM per node", {"384 GB", "376G", "12 x 32GB", "385000", "0.375 TB"}, {"512 GB", "352", "416 GB"}},
      {"No. of GPUs", {"3", "3x", "3.0", "x3", "3 GPUs", "3 \u00D7 A40"}, {"2", "4x", "0"}},
      {"CPUs",
       {"2 x 16 x 2", "2\u00D716\u00D72", "2:16:2", "2x16", "64", "32 cores", "2x Xeon Gold 6226R"},
       {"2 x 16 x 1", "2 x 32", "48", "4x Xeon 6226R"}},
      {"CPU Model",
       {"Xeon Gold 6226R", "Intel Xeon 6226R 2.9GHz 16-core", "Intel Xeon"},
       {"Xeon Gold 6226", "AMD EPYC"}},
      {"SERVER_MODEL", {"Dell R740", "Dell PowerEdge R740"}, {"R740xd", "R750"}},
      {"Cores", {"32"}, {"16", "64"}},
      {"Cores per socket", {"16"}, {"32"}},
      {"Driver Version", {"550.54.15", "550", "R550", "550.x"}, {"55", "550.54.14", "535"}},
      {"cuda", {"12.4", "12,4", "CUDA 12"}, {"12.40", "11"}},
      {"VBIOS", {"94.02.5c.00.03"}, {"94.02.5C.00.0F"}}};
  for (const auto& [heading, same, other] : cases) {
    for (const std::string& cell : same) EXPECT_TRUE(holds(heading, cell)) << heading << ": " << cell;
    for (const std::string& cell : other) EXPECT_FALSE(holds(heading, cell)) << heading << ": " << cell;
  }
}

TEST(Declared, TablesAreReadAsSpreadsheetsSaveThem) {
  const Nodes nodes{node_of("n1"), node_of("n2"), node_of("n4")};
  for (const char* csv :
       {"nodes,gpus\n\"n[1-2,4]\",2\n", "nodes,gpus\nn[1-2,4],2", "nodes,gpus\n\"n1, n2\nn4\",2\n",
        "\uFEFFsep=;\r\nOur cluster;;\r\n;;\r\n\"Host Names\";\"# GPUs\";\r\n\r\nn[1\u20132];2;\r\n;;\r\nN4;2;\r\n",
        "\tNode\tGPU count\r\tn1 n2 n4\t2\r", "Nodes,Hostname,GPUs\n3,\"n[1-2, 4]\",2\nLast checked by Ann,,\n",
        "nodes,gpus,notes\nn[1-2],2,19\" rack\nnodes,gpus,notes\nn4,2,\"two\nlines, \"\"quoted\"\"\"\n"}) {
    EXPECT_THAT(wrong(csv, nodes), ElementsAre("n1 gpus 3", "n2 gpus 3", "n4 gpus 3")) << csv;
    EXPECT_THAT(audit_of(csv, nodes).not_observed, IsEmpty()) << csv;
  }
}

TEST(Declared, ABareHeadingYieldsToAPlainOne) {
  EXPECT_THAT(wrong("Name,Model,Memory,GPU type,VRAM,Qty\na,R750,512,A40,48,2\n", {node_of("a")}),
              ElementsAre("a server_model PowerEdge R740", "a ram 376 GiB", "a gpus 3"));
  EXPECT_THAT(wrong("nodes,count,gpus\n\"a,b\",3,3\n", {node_of("a")}), ElementsAre("a,b node_count by rows 2"));
}

TEST(Declared, EachModelOfAMixedNodeHasItsOwnNumbers) {
  const Nodes nodes{mixed_node("a")};
  EXPECT_THAT(wrong("node,gpus,memory\na,1x T4 + 3x A40,16 + 48\n", nodes), IsEmpty());
  EXPECT_THAT(wrong("node,gpus,memory\na,3x T4 + 1x A40,48 + 16\n", nodes),
              ElementsAre("a gpus 3x NVIDIA A40 + 1x Tesla T4", "a memory 46,068 MiB + 15,360 MiB"));
  EXPECT_THAT(wrong("node,model\na,A40\n", nodes), ElementsAre("a model NVIDIA A40 + Tesla T4"));
}

TEST(Declared, TotalsAreHeldAgainstTheRowsAndAgainstAWholeCluster) {
  const std::string rows = "nodes,gpus,ram,cpus,memory\nn[1-2],4,384GB,2x16x2,48\n";
  const Nodes both{node_of("n1"), node_of("n2"), node_of("stranger")};
  EXPECT_THAT(wrong(rows + "Total (2 nodes),8,768 GB,64,\n", both),
              ElementsAre("n1 gpus 3", "n2 gpus 3", "total gpus 6"));
  EXPECT_THAT(wrong(rows + "TOTAL:,8,0.75 TB,128,\n", {node_of("n1")}), ElementsAre("n1 gpus 3"));
  EXPECT_THAT(wrong(rows + "Total 3 nodes,4,1TB,100,\n", {}),
              ElementsAre("total gpus by rows 8", "total ram by rows 768 GiB", "total cpus by rows 128",
                          "total node_count by rows 2"));
  EXPECT_THAT(wrong(rows + ",9,,,\n", {}), ElementsAre("total gpus by rows 8"));
  const Audit summed = audit_of(rows + "Total,,,,384\n", {});
  ASSERT_EQ(summed.not_checked.size(), 1U);
  EXPECT_THAT(summed.not_checked[0].why, HasSubstr("do not add up"));
}

TEST(Declared, WhatEitherSideLacksIsNamed) {
  Nodes nodes{node_of("a.example.org"), node_of("b"), node_of("extra"), node_of("c.one"), node_of("c.two")};
  nodes[1].server = {};
  const Audit result = audit_of("nodes,ram,Rack\n\"A,b.example.org,c,gone[1-2]\",384,R1\n", nodes);
  EXPECT_EQ(result.compared, 2U);
  EXPECT_THAT(result.mismatches, IsEmpty());
  EXPECT_THAT(result.not_observed, ElementsAre("c", "gone1", "gone2"));
  EXPECT_THAT(result.not_declared, ElementsAre("extra", "c.one", "c.two"));
  ASSERT_EQ(result.not_checked.size(), 2U);
  EXPECT_THAT(result.not_checked[0].nodes, ElementsAre("b"));
  EXPECT_EQ(result.not_checked[1].column, "Rack");
}

TEST(Declared, ABadTableGetsAMessageThatNamesTheCause) {
  const std::map<std::string, std::string> cases{
      {"", "no row of headings"},
      {"a,A40,3\n", "no row of headings"},
      {std::string("PK\3\4\0", 5), "Save the sheet as CSV"},
      {"nodes,gpus\n", "no row below the headings"},
      {"nodes,gpus\n\na,lots\n", R"(line 3: "lots" under "gpus" cannot be read)"},
      {"nodes,gpus\na,2.5\n", "line 2: \"2.5\""},
      {"nodes,memory\na,big\n", "write a size"},
      {"nodes,gpus\nn[4-1],2\n", "line 2: \"n[4-1]\""},
      {"nodes,gpus\nn1 to n4,2\n", "write names and ranges"},
      {"nodes,gpus\nn1 - n4,2\n", "write names and ranges"},
      {"nodes,gpus\na,b,2\n", "line 2 has 3 cells under 2 headings"},
      {"nodes,gpus\n\"a,2\nb,2\n", "line 2: a quote is opened"},
      {"nodes,model,gpus\na,A40,2\n,T4,1\n", "line 3 names no node"},
      {"nodes,gpus\nn[1-3],2\nn3,4\n", "line 3: n3 is already declared on line 2"},
      {"nodes,gpus\na[1-60000],2\nb[1-60000],2\n", "more than 100000 nodes"},
      {"nodes,gpus\n" + std::string(5000, 'a') + "[1-60000],2\n", "write names and ranges"}};
  for (const auto& [csv, message] : cases) {
    const auto declared = parse_declared(csv);
    EXPECT_THAT(declared ? "accepted" : declared.error().message, HasSubstr(message)) << csv.substr(0, 80);
  }
}

TEST(Inventory, OurOwnCsvReadsBack) {
  Nodes nodes{node_of("n1"), node_of("n2"), node_of("n4"), mixed_node("m"), node_of("big", "NVIDIA H200", 143771),
              node_of("sim")};
  nodes[1].server.driver = "535.104.05";
  nodes[3].devices[0].vbios = "94.02.5C.00.0F";
  nodes[4].server = {"=Big, \"iron\"; +1", "Neoverse-V2", 1, 72, 1, 2'063'900};
  nodes[5].simulated = true;
  for (const bool with_a_bare_node : {false, true}) {
    if (with_a_bare_node) nodes.push_back({"bare"});
    const Audit result = audit_of(as("csv", nodes), nodes);
    EXPECT_EQ(result.compared, nodes.size());
    EXPECT_THAT(wrong(as("csv", nodes), nodes), IsEmpty());
    EXPECT_THAT(result.not_checked, IsEmpty());
  }
  const std::string before = as("csv", nodes);
  nodes[0].devices.pop_back();
  EXPECT_THAT(wrong(before, nodes), testing::Contains("n1 gpus 2"));
}

}  // namespace
}  // namespace gpuvigil::inventory::test
