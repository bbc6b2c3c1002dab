#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ingest/topology_input.hpp"
#include "model/text.hpp"

namespace gpuvigil::test {
namespace {

using testing::HasSubstr;

const std::string p2p = " \tGPU0\tGPU1\tGPU2\t\n GPU0\tX\tOK\tCNS\t\n GPU1\tOK\tX\tDR\t\n GPU2\tCNS\tDR\tX\t\n";
const std::string bandwidth =
    "Unidirectional P2P=Disabled Bandwidth Matrix (GB/s)\n   D\\D 0 1 2\n"
    "0 700.00 9.00 9.00\n1 9.00 700.00 9.00\n2 9.00 9.00 700.00\n";

// "oak: 5 devices, 1 run".
std::string nodes(const ingest::Inputs& inputs) {
  std::vector<std::string> lines;
  for (const ingest::Node& node : inputs.nodes) {
    lines.push_back(fmt::format("{}: {}, {}", node.observation.name, counted(node.topology.devices.size(), "device"),
                                counted(node.measurements.size(), "run")));
  }
  return join(lines, "\n");
}

TEST(TopoMatrix, GivesPathsAffinitiesAndLegends) {
  const Topology found = topology_of(matrix());
  ASSERT_EQ(found.devices.size(), 5U);
  EXPECT_EQ(found.gpu_count(), 3U);
  EXPECT_EQ(found.between(0, 1).path, (Path{Path::Kind::nvlink, 12}));
  EXPECT_EQ(found.between(4, 2).path, Path{Path::Kind::pxb});
  EXPECT_EQ(found.between(1, 1), Connection{});
  EXPECT_EQ(found.between(0, 1).p2p(), std::nullopt);
  EXPECT_EQ(found.devices[2],
            (TopologyDevice{
                .label = "GPU2", .id = {.index = 2}, .cpus = "16-31,48-63", .numa_nodes = "1", .own_numa_node = 4}));
  EXPECT_EQ(found.devices[0].own_numa_node, std::nullopt);
  EXPECT_EQ(found.devices[4].name, "mlx5_bond_0");
  EXPECT_EQ(found.legend.at(2), (std::pair<std::string, std::string>("NV#", "A bonded set of # NVLinks")));
}

TEST(TopoMatrix, IsTheSameHoweverItWasPasted) {
  const Topology clean = topology_of(matrix());
  const std::string plain = replaced(replaced(matrix(), "\x1B[4m", ""), "\x1B[0m", "");
  for (const std::string& text : Paths{
           replaced(matrix(), "\n", "\r\n"), replaced(matrix(), "\t", " "), replaced(matrix(), "\t", " \t\t"),
           replaced(matrix(), "\x1B", ""), replaced(matrix(), "\x1B", "\uFFFD"), replaced(matrix(), "\x1B", "^["),
           replaced(plain, "\t", " | "), replaced(matrix(), "SYS", "SOC"), prefixed("> ", matrix()),
           prefixed("gpu-07: ", matrix()), "GPU Topology:" + matrix(), "```\n" + matrix() + "```\nAny idea?\n",
           replaced(matrix(), "\t4\n", "\t4 <-- this one\n"), replaced(plain, "NUMA ID", "NUMA ID (after the repair)"),
           // A terminal loses the tab at its edge, and mail wraps.
           replaced(replaced(plain, "NIC0\tNIC1", "NIC0NIC1"), "NODE\tSYS", "NODESYS"),
           replaced(replaced(replaced(plain, "\tNIC1\tCPU ", "\nNIC1\tCPU\n"), "\tSYS\t0-15", "\nSYS\t0-15"), "\t16-31",
                    "\n16-31")}) {
    const Topology found = topology_of(text);
    EXPECT_EQ(found.devices, clean.devices) << text;
    EXPECT_EQ(found.connections, clean.connections) << text;
    EXPECT_EQ(found.legend, clean.legend) << text;
    EXPECT_EQ(found.imported.at(0).text, text);
  }
}

TEST(TopoMatrix, ANicMayHeadItsColumnByName) {
  const Topology found = topology_of("GPU0 mlx5_0 CPU Affinity\nGPU0 X PHB 0-7\nmlx5_0 PHB X\n");
  EXPECT_EQ(found.devices.at(1),
            (TopologyDevice{.kind = TopologyDevice::Kind::nic, .label = "mlx5_0", .name = "mlx5_0"}));
}

TEST(TopoMatrix, ACpuListThatWasCutIsMarked) {
  const auto cpus = [](const std::string& list) {
    const TopologyDevice gpu = topology_of("GPU0 CPU Affinity\nGPU0 X " + list).devices.at(0);
    return gpu.cpus + (gpu.cpus_cut ? " cut" : "");
  };
  EXPECT_EQ(cpus("0,2,4,6,8,10\n"), "0,2,4,6,8,10 cut");
  EXPECT_EQ(cpus("0-7,16-23,\n"), "0-7,16-23 cut");
  EXPECT_EQ(cpus("0-7,16-\n"), "0-7,16 cut");
  EXPECT_EQ(cpus("0-7,16-2"), "0-7,16-2 cut");
  EXPECT_EQ(cpus("112-127,240-255\n"), "112-127,240-255");
  EXPECT_EQ(cpus("0,2,4,6\n"), "0,2,4,6");
  EXPECT_EQ(cpus("0,2,4,6,8,10,12,14,16\n"), "0,2,4,6,8,10,12,14,16");
  EXPECT_EQ(cpus("N/A\n"), "");
}

TEST(TopoMatrix, DamageNamesTheRowAndFailsAllButCheck) {
  const std::string whole = matrix();
  const std::string second_row = "GPU1\tNV12\t X \tSYS\tNODE\tSYS\t0-15,32-47\t0\t\tN/A\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {replaced(whole, "GPU1\tNV12\t X \tSYS", "GPU1\tNV12\t X "), "3: row GPU1 has 4 cells for 5 columns"},
      {replaced(whole, "GPU1\tNV12", "GPU1\tNV12\tSYS"), "3: row GPU1 has 6 cells for 5 columns"},
      {replaced(whole, "GPU1\tNV12", "GPU1\tNV6"),
       R"(3: row GPU1 has "NV6" under GPU0, but row GPU0 has "NV12" under GPU1)"},
      {replaced(whole, "PXB", "QPI"), R"(4: row GPU2 has "QPI" under NIC1, which is no path)"},
      {replaced(whole, "GPU0\t X ", "GPU0\tPIX"), R"(2: row GPU0 has "PIX" under GPU0, where X belongs)"},
      {replaced(whole, second_row, ""), "3: row GPU2 stands where row GPU1 should"},
      {replaced(whole, second_row, second_row + second_row), "4: row GPU1 comes twice"},
      {replaced(whole, "GPU2\tSYS", "GPU9\tSYS"), "4: row GPU9 has no column"},
      {whole.substr(0, whole.find("NIC1\tSYS")), "5: row NIC1 is missing after this line"},
      {whole.substr(0, whole.find("\tNODE")), "3: row GPU1 breaks off after 3 of its 5 cells"},
      {whole.substr(whole.find('\n') + 1), "1: row GPU0 has no heading of columns above it"},
      {replaced(p2p, "DR", "SYS"), R"(3: row GPU1 has "SYS" under GPU2, which is no status of P2P)"}};
  for (const auto& [text, fault] : cases) {
    const std::string message = fault + ", so the matrix is not used";
    const ingest::Inputs inputs = read(text);
    EXPECT_EQ(problems(inputs), "unusable " + message);
    EXPECT_EQ(nodes(inputs), "");
    EXPECT_EQ(check(text).status(), Status::unknown);
    if (!text.ends_with('\n')) continue;
    const Checked ticket = check(text + "GPU 0: X (UUID: GPU-a)\nGPU 1: X (UUID: GPU-b)\n");
    EXPECT_EQ(ticket.node_list(), ": 2 GPUs, ok");
    EXPECT_EQ(ticket.status(), Status::ok);
    EXPECT_THAT(ticket.problem_list(), HasSubstr(message));
  }
}

TEST(TopoMatrix, AnotherTableOfGpusIsNone) {
  const ingest::Inputs inputs =
      read("GPU0 GPU1\nGPU0 0 15\nGPU1 15 0\n\nGPU0 GPU1\nnode1 OK OK\n" + fixture("table.txt"));
  EXPECT_EQ(problems(inputs), "");
  EXPECT_EQ(nodes(inputs), ": 0 devices, 0 runs");
}

TEST(TopoMatrix, TheCommandNamesTheCapability) {
  using Capabilities = std::map<std::string, P2p>;
  EXPECT_EQ(topology_of(p2p).between(2, 1).capabilities, (Capabilities{{"", P2p::disabled}}));
  const Topology found = topology_of(typed("oak", "nvidia-smi topo -p2p r; nvidia-smi topo -p2p a") + p2p +
                                     replaced(p2p, "OK", "NS") + typed("oak", "nvidia-smi topo -m") + matrix());
  EXPECT_EQ(found.between(0, 1).capabilities, (Capabilities{{"read", P2p::supported}, {"atomics", P2p::unsupported}}));
  EXPECT_EQ(found.between(2, 0).p2p(), P2p::chipset);
  EXPECT_EQ(found.between(2, 0).path, Path{Path::Kind::sys});
  EXPECT_EQ(found.between(0, 3).p2p(), std::nullopt);
}

TEST(TopoMatrix, ASecondOneThatDiffersIsSaid) {
  EXPECT_EQ(topology_of(matrix() + matrix()).devices.size(), 5U);
  const ingest::Inputs changed = read(matrix() + replaced(matrix(), "NV12", "NV6"));
  EXPECT_EQ(problems(changed),
            "0: two matrices of this node differ, and the later is not used: row GPU0 has NV6 under GPU1, not NV12");
  EXPECT_EQ(changed.nodes.at(0).topology.between(1, 0).path->links, 12U);
  EXPECT_THAT(problems(read(matrix() + "GPU0 GPU1\nGPU0 X OK\nGPU1 OK X\n")), HasSubstr("it has 2 GPUs, not 3"));

  const ingest::Inputs both = read("$ nvidia-smi topo -mp\n" + replaced(matrix(), "NV12", "PHB") + matrix());
  EXPECT_THAT(problems(both), HasSubstr("topo -mp leaves NVLinks out"));
  EXPECT_THAT(problems(both), HasSubstr("the one with them is used"));
  EXPECT_EQ(both.nodes.at(0).topology.between(1, 0).path->links, 12U);
}

TEST(TopoImport, EachHostKeepsItsOwnPartOfAPaste) {
  const std::string oak =
      typed("oak", "nvidia-smi") + fixture("table.txt") + typed("oak", "nvidia-smi topo -p2p r") + p2p;
  const std::string elm = typed("elm", "nvidia-smi topo -m") + matrix();
  const ingest::Inputs inputs = read(oak + elm);
  ASSERT_EQ(nodes(inputs), "oak: 3 devices, 0 runs\nelm: 5 devices, 0 runs");
  EXPECT_EQ(inputs.nodes[0].topology.imported.at(0).text, oak);
  EXPECT_EQ(inputs.nodes[1].topology.imported.at(0).text, elm);
  EXPECT_EQ(inputs.nodes[0].topology.tool, "nvidia-smi 550.90.07");
  EXPECT_EQ(inputs.nodes[1].topology.tool, "nvidia-smi");
}

TEST(TopoImport, OfAHugeTextOnlyTheMatrixIsKept) {
  const ingest::Inputs inputs = read(replaced(std::string(60000, '\n'), "\n", "Some prose of no interest.\n") + p2p);
  EXPECT_THAT(problems(inputs), HasSubstr("keeps only the lines of its matrices"));
  EXPECT_EQ(inputs.nodes.at(0).topology.imported.at(0).text, p2p);
}

TEST(TopoImport, AMatrixAndItsMeasurementsAreOneNode) {
  const std::vector<std::tuple<std::string, std::string, std::string>> hosts{{"", "", ""},
                                                                             {"oak", "", "oak"},
                                                                             {"", "oak", "oak"},
                                                                             {"oak", "oak.example.org", "oak"},
                                                                             {"localhost", "oak", "oak"}};
  for (const auto& [first, second, expected] : hosts) {
    const Scratch folder;
    const std::string topo =
        folder.write("a/out", (first.empty() ? "" : typed(first, "nvidia-smi topo -m")) + matrix());
    const std::string text = (second.empty() ? "" : typed(second, "./p2pBandwidthLatencyTest")) + bandwidth;
    const std::string run = folder.write("b/run", text);
    EXPECT_EQ(nodes(read_paths({topo, run})), expected + ": 5 devices, 1 run");
    EXPECT_EQ(nodes(read_paths({run, topo})), expected + ": 5 devices, 1 run");
    const std::string apart = (expected.empty() ? "a" : expected) + ": 5 devices, 1 run";
    EXPECT_EQ(nodes(read_paths({folder.path("a"), folder.path("b")})), apart);
    EXPECT_EQ(nodes(read_paths({topo, folder.write("c/out", text)})), apart);
  }
}

TEST(TopoImport, OtherNodesStayApart) {
  const Scratch folder;
  EXPECT_EQ(nodes(read(typed("oak", "nvidia-smi topo -m") + matrix() + typed("elm", "./p2pBandwidthLatencyTest") +
                       bandwidth)),
            "oak: 5 devices, 0 runs\nelm: 0 devices, 1 run");

  const ingest::Inputs loose =
      read_paths({folder.write("n1-topo", matrix()), folder.write("n2-topo", matrix()),
                  folder.write("n2-smi", fixture("table.txt")), folder.write("n1-p2p", bandwidth)});
  EXPECT_EQ(nodes(loose),
            folder.path("n2-smi") + ": 5 devices, 0 runs\n" + folder.path("n1-topo") + ": 5 devices, 1 run");

  folder.write("all/n1/topo", matrix());
  folder.write("all/n1/p2p", bandwidth);
  folder.write("all/n2/p2p", bandwidth);
  EXPECT_EQ(nodes(read_paths({folder.path("all")})), "n1: 5 devices, 1 run\nn2: 0 devices, 1 run");
}

TEST(TopoImport, OurOwnSnapshotIsKeptWholeAndNotJudged) {
  const std::string document = R"({"schema": 1, "snapshots": [{"node": ")" + std::string(2'000'000, 'a') + "\"}]}\n";
  const ingest::Inputs inputs = read(document);
  EXPECT_EQ(problems(inputs), "");
  EXPECT_TRUE(inputs.snapshots.at(0).text == document);
  EXPECT_THAT(check(document).problem_list(), HasSubstr("a snapshot of a topology, with nothing to judge"));
  EXPECT_EQ(check(document).status(), Status::unknown);
  EXPECT_TRUE(read(R"({"volume": {"snapshots": []}})").snapshots.empty());
}

TEST(TopoImport, CheckListsEachGpuOnce) {
  EXPECT_EQ(check(matrix()).node_list(), ": 3 GPUs, ok");
  EXPECT_EQ(check(bandwidth).node_list(), ": 3 GPUs, ok");
  EXPECT_EQ(check(matrix() + bandwidth + fixture("table.txt")).node_list(), ": 3 GPUs, critical");
  // Which row the log's GPU has is not known.
  EXPECT_EQ(check(matrix() + xid_line(1, "9a", "79, x")).node_list(), ": 1 GPU, critical");
}

}  // namespace
}  // namespace gpuvigil::test
