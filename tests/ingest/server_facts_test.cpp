#include <fmt/core.h>
#include <gtest/gtest.h>

#include "ingest/topology_input.hpp"

namespace gpuvigil::test {
namespace {

const std::string lscpu =
    "Architecture: x86_64\nModel name:   Example 9000\n  BIOS Model name: Other\n  Thread(s) per core: 2\n"
    "  Core(s) per socket: 16\n  Socket(s): 2\n";

TEST(ServerFacts, ComeFromLscpuMeminfoAndDmidecode) {
  const std::string dmi =
      "Handle 0x0100, DMI type 1\nSystem Information\n\tManufacturer: Acme Inc.\n\tProduct Name: Rack 740\n\n"
      "Handle 0x0200, DMI type 2\nBase Board Information\n\tManufacturer: Other\n\tProduct Name: 0ABC\n";
  EXPECT_EQ(topology_of(lscpu + "MemTotal:  2097152 kB\n" + dmi).server,
            (Server{"Acme Inc. Rack 740", "Example 9000", 2, 16, 2, 2048}));
  EXPECT_EQ(topology_of(replaced(dmi, "Acme Inc.", "Rack")).server.model, "Rack 740");
  EXPECT_EQ(topology_of(lscpu + replaced(dmi, "Rack 740", "To Be Filled By O.E.M.")).server.model, "");
  EXPECT_EQ(topology_of("Model name: a language model\n" + matrix()).server, Server{});
}

TEST(ServerFacts, OnlyAWholeCpuinfoCountsSockets) {
  const auto processor = [](int socket) {
    return fmt::format(
        "processor\t: 0\nmodel name\t: Example 9000\nphysical id\t: {}\nsiblings\t: 2\ncpu cores\t: 1\n\n", socket);
  };
  EXPECT_EQ(topology_of(processor(0) + processor(1) + processor(0) + processor(1)).server,
            (Server{"", "Example 9000", 2, 1, 2}));
  EXPECT_EQ(topology_of(processor(0)).server, (Server{"", "Example 9000", std::nullopt, 1, 2}));
}

TEST(ServerFacts, FreeNeedsItsUnit) {
  const auto memory = [](std::string_view command, std::string_view total) {
    return topology_of(fmt::format("{}{}   total  used  free\nMem:  {} 1 1\nSwap: 8 0 8\n", matrix(), command, total))
        .server.memory_mib;
  };
  EXPECT_EQ(memory("$ free\n", "4194304"), 4096);
  EXPECT_EQ(memory("$ free -m\n", "4096"), 4096);
  EXPECT_EQ(memory("$ lscpu; free -g\n", "4"), 4096);
  EXPECT_EQ(memory("", "376Gi"), 376 * 1024);
  EXPECT_EQ(memory("", "1,5T"), 1536 * 1024);
  EXPECT_EQ(memory("", "4096"), std::nullopt);
}

TEST(ServerFacts, ComeFromABugReport) {
  const std::string rule = std::string(44, '_') + "\n\n";
  const std::string report = replaced(fixture("bug-report.log"), "*** /var/log/Xorg.0.log",
                                      "*** /proc/meminfo\nMemTotal: 1048576 kB\n" + rule +
                                          "/sbin/dmidecode\nSystem Information\n\tProduct Name : Rack 740\n" + rule +
                                          "*** /var/log/Xorg.0.log");
  const Server server = topology_of(report).server;
  EXPECT_EQ(server.model, "Rack 740");
  EXPECT_EQ(server.memory_mib, 1024);
  EXPECT_EQ(check(report).node_list(), check(fixture("bug-report.log")).node_list());
}

TEST(ServerFacts, CudaComesFromEachFormOfNvidiaSmi) {
  EXPECT_EQ(topology_of(fixture("table.txt")).server.cuda, "12.4");
  EXPECT_EQ(topology_of(replaced(fixture("query.txt"), "Attached GPUs", "CUDA UMD Version : 13.3\nAttached GPUs"))
                .server.cuda,
            "13.3");
  EXPECT_EQ(topology_of(
                replaced(fixture("report.xml"), "<attached_gpus>", "<cuda_version>12.2</cuda_version><attached_gpus>"))
                .server.cuda,
            "12.2");
}

TEST(ServerFacts, AreNothingToJudge) {
  EXPECT_EQ(check(lscpu).status(), Status::unknown);
  EXPECT_EQ(check(typed("login", "lscpu") + lscpu + typed("oak", "nvidia-smi") + fixture("table.txt")).node_list(),
            "oak: 2 GPUs, critical");
}

}  // namespace
}  // namespace gpuvigil::test
