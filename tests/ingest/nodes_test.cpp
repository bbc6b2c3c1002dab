#include <gtest/gtest.h>

#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

TEST(Join, ALogBesideATableNamesIndexAndUuid) {
  const Scratch folder;
  const std::string log = folder.write("dmesg", fixture("dmesg.txt"));
  const std::string table = folder.write("smi", fixture("table.txt"));
  for (const auto& paths : std::vector<std::vector<std::string>>{{log, table}, {table, log}, {folder.path()}}) {
    const Checked result = check_paths(paths);
    EXPECT_EQ(result.finding().gpu->index, 1);
    EXPECT_EQ(result.finding().gpu->uuid, "GPU-fa4e0001-0000-4000-8000-000000000000");
    EXPECT_EQ(result.node_list(), ": 2 GPUs, critical");
  }
}

TEST(Join, ComparesAddressesAsNumbers) {
  const Checked result =
      check("index, pci.bus_id\n0, 0000000A:00:00.0\n1, 0000000B:00:00.0\nNVRM: Xid (PCI:000b:00:00): 95, x\n");
  EXPECT_EQ(result.findings(), "GPU 1 xid/95 critical reset-gpu");
}

TEST(Join, AThirdSourceTiesTwoEntriesTogether) {
  const Checked result = check("$ nvidia-smi -L\nGPU 1: NVIDIA H100 80GB HBM3 (UUID: GPU-b)\n$ dmesg\n" +
                               xid_line(1, "9a", "79, x") + "$ nvidia-smi\n" + fixture("table.txt"));
  EXPECT_EQ(result.node_list(), ": 2 GPUs, critical");
  EXPECT_EQ(result.finding().gpu->uuid, "GPU-b");
}

TEST(Join, GpusWithBlankedUuidsStayApart) {
  EXPECT_EQ(check("GPU 0: X (UUID: GPU-0000)\nGPU 1: X (UUID: GPU-0000)\n").node_list(), ": 2 GPUs, ok");
}

TEST(Join, AFragmentBelongsToTheOnlyGpu) {
  EXPECT_EQ(
      check("GPU 0: X (UUID: GPU-a)\n$ nvidia-smi -q | grep Brake\n  HW Power Brake Slowdown : Active\n").findings(),
      "GPU 0 power-brake/asserted critical inspect");
}

TEST(Join, AnExportersPodNameIsNoOtherNode) {
  const Scratch folder;
  folder.write("metrics", fixture("exporter.prom"));
  folder.write("session",
               "root@oak:~# nvidia-smi -L\nGPU 0: NVIDIA A100 (UUID: GPU-fa4e0000-0000-4000-8000-000000000000)\n");
  EXPECT_EQ(check_paths({folder.path()}).node_list(), "oak: 2 GPUs, critical");
}

TEST(Join, AnotherFileCannotClearAFault) {
  const Scratch folder;
  folder.write("a", "uuid, remapped_rows.pending\nGPU-a, Yes\n");
  folder.write("b", "uuid, remapped_rows.pending\nGPU-a, No\n");
  EXPECT_EQ(check_paths({folder.path()}).findings(), "GPU-a row-remap/pending warning reset-gpu");
}

std::string healthy_table() { return replaced(fixture("table.txt"), "   2 |", "   0 |"); }

TEST(Split, ByWhatSurroundsTheOutput) {
  const std::string sick = fixture("table.txt");
  const std::string fine = healthy_table();
  const std::string rule = "---------------\n";
  for (const std::string& text :
       {"root@elm:~# nvidia-smi\n" + fine + "(venv) [ann@oak work]$ nvidia-smi\n" + sick,
        "ann@login:~$ ssh -p 22 root@elm nvidia-smi\n" + fine + "ann@login:~$ ssh oak nvidia-smi\n" + sick,
        prefixed("elm: ", fine) + prefixed("oak: ", sick),
        rule + "elm\n" + rule + fine + rule + "oak (1)\n" + rule + sick,
        "elm | CHANGED | rc=0 >>\n" + fine + "oak | CHANGED | rc=0 >>\n" + sick}) {
    EXPECT_EQ(check(text).node_list(), "elm: 2 GPUs, ok\noak: 2 GPUs, critical") << text;
  }
}

TEST(Split, InterleavedPrefixes) {
  const Checked result =
      check("n1: index, temperature.gpu\nn2: index, temperature.gpu\nn2: 0, 99\nn1: 0, 40\nn1: 1, 41\n");
  EXPECT_EQ(result.node_list(), "n1: 2 GPUs, ok\nn2: 1 GPU, warning");
}

TEST(Split, BySyslogHostWithShortAndFullNamesJoined) {
  const Checked result = check(
      "Mar  3 02:11:40 elm kernel: eth0: up\nMar  3 02:11:41 oak.example.test kernel: NVRM: Xid (PCI:0000:9a:00): 79, "
      "x\nroot@oak:~# nvidia-smi\n" +
      healthy_table());
  EXPECT_EQ(result.node_list(), "elm: 0 GPUs, ok\noak.example.test: 2 GPUs, critical");
}

TEST(Split, AWordBeforeOneLineIsProse) {
  EXPECT_EQ(check("seen: NVRM: Xid (PCI:0000:9a:00): 79, x\n" + healthy_table()).node_list(), ": 2 GPUs, critical");
}

TEST(Split, HeadingsAndLineNumbersAreNoHosts) {
  EXPECT_EQ(check("C2C:\n" + healthy_table() + "gpu1:\n12: " + xid_line(1, "9a", "79, x")).node_list(),
            ": 2 GPUs, critical");
}

TEST(Split, ByFolder) {
  const Scratch folder;
  const std::vector<std::string> files{folder.write("elm/smi", healthy_table()),
                                       folder.write("oak/smi", healthy_table()),
                                       folder.write("oak/dmesg", fixture("dmesg.txt"))};
  for (const auto& paths :
       std::vector<std::vector<std::string>>{{folder.path()}, {folder.path("elm/"), folder.path("oak")}, files}) {
    EXPECT_EQ(check_paths(paths).node_list(), "elm: 2 GPUs, ok\noak: 2 GPUs, critical");
  }
}

TEST(Split, TheSameCommandInSeveralFiles) {
  const Scratch folder;
  folder.write("elm-smi", healthy_table());
  folder.write("oak-smi", healthy_table());
  folder.write("oak-dmesg", fixture("dmesg.txt"));
  EXPECT_EQ(check_paths({folder.path()}).node_list(), "elm-smi: 2 GPUs, ok\noak-smi: 2 GPUs, critical");
}

TEST(Split, DifferentCardsInOnePlace) {
  EXPECT_EQ(check("GPU 0: X (UUID: GPU-a)\n$ nvidia-smi -L\nGPU 0: X (UUID: GPU-b)\n").nodes.size(), 2);
}

TEST(Split, ByEveryKindOfPrompt) {
  for (const std::string prompt :
       {"ann@HOST:~> nvidia-smi", "[HOST ~]$ nvidia-smi", "root@HOST:~#nvidia-smi", "HOST$ nvidia-smi",
        "HOST:~ # nvidia-smi", "ann@HOST ~> nvidia-smi", "**root@HOST:~# nvidia-smi**",
        "ann@login:~$ srun -N1 -w HOST nvidia-smi", "HOST:"}) {
    const std::string text = replaced(prompt, "HOST", "n1") + "\n" + fixture("table.txt") +
                             replaced(prompt, "HOST", "n2") + "\n" + healthy_table();
    EXPECT_EQ(check(text).node_list(), "n1: 2 GPUs, critical\nn2: 2 GPUs, ok") << prompt;
  }
}

TEST(Order, ALaterTableClearsAFaultOnlyInOneHostsSession) {
  const std::string prompt = "root@oak:~# nvidia-smi\n";
  EXPECT_EQ(check(prompt + fixture("table.txt") + prompt + healthy_table()).status(), Status::ok);
  EXPECT_EQ(check(prompt + "Failed to initialize NVML: Driver/library version mismatch\n" + prompt + healthy_table())
                .status(),
            Status::ok);
  EXPECT_EQ(check(fixture("table.txt") + "On Monday you wrote:\n" + prefixed("> ", healthy_table())).status(),
            Status::critical);
  EXPECT_EQ(check("index, remapped_rows.failure\n0, Yes\nindex, remapped_rows.failure\n0, No\n").status(),
            Status::critical);
}

TEST(Join, LogsInTheirUsualFoldersAndUnderLocalhost) {
  const Scratch folder;
  folder.write("sos_commands/nvidia/smi", "root@oak:~# nvidia-smi\n" + healthy_table());
  folder.write("var/log/messages", "Mar  3 02:11:41 localhost kernel: NVRM: Xid (PCI:0000:9a:00): 79, x\n");
  EXPECT_EQ(check_paths({folder.path()}).findings(), "GPU 1 xid/79 critical reboot-node");
}

TEST(Join, ByTheEndOfAFilesName) {
  const Scratch folder;
  folder.write("smi-n1.txt", healthy_table());
  folder.write("smi-n2.txt", healthy_table());
  folder.write("dmesg-n2.log", fixture("dmesg.txt"));
  EXPECT_EQ(check_paths({folder.path()}).node_list(), "smi-n1.txt: 2 GPUs, ok\nsmi-n2.txt: 2 GPUs, critical");
}

TEST(Order, QuotedSessionsAndSecondCsvsClearNothing) {
  const std::string prompt = "root@oak:~# nvidia-smi\n";
  EXPECT_EQ(check(prompt + fixture("table.txt") + prefixed("> ", prompt + healthy_table())).status(), Status::critical);
  const std::string header = "timestamp, index, name, remapped_rows.failure\n";
  const std::string sick = header + "2026/01/20 10:18:26.100, 0, X, 1\n";
  const std::string fine = "2026/01/20 10:18:28.100, 0, X, 0\n";
  EXPECT_EQ(check(sick + header + fine).status(), Status::critical);
  EXPECT_EQ(check(sick + "and on the other node:\n" + fine).status(), Status::critical);
  EXPECT_EQ(check(sick + fine).status(), Status::ok);
}

}  // namespace
}  // namespace gpuvigil::test
