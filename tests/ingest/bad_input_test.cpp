#include <gmock/gmock.h>

#include <filesystem>

#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

using testing::EndsWith;

TEST(BadInput, EachKindIsNamed) {
  EXPECT_EQ(check("").problem_list(), "0: it is empty");
  EXPECT_EQ(check(std::string("\x7F"
                              "ELF\2\1\1\0\0\0",
                              10))
                .problem_list(),
            "0: it is binary, not text");
  EXPECT_EQ(check("Dear team,\nour GPU is slow. Driver Version: 550.90\n").problem_list(),
            "0: it holds nothing that gpuvigil recognises");
  EXPECT_EQ(check_paths({"/nonexistent"}).problem_list(), "0: cannot read it: No such file or directory");
  const Checked empty = check_paths({Scratch().path()});
  EXPECT_EQ(empty.problem_list(), "0: the folder holds nothing that gpuvigil recognises");
  EXPECT_EQ(empty.status(), Status::unknown);
}

TEST(BadInput, OneBadFileHidesNoOtherAndIsNotHealthy) {
  const Scratch folder;
  const std::string bad = folder.write("notes", "hello\n");
  EXPECT_EQ(check_paths({bad, folder.write("sick", fixture("dmesg.txt"))}).status(), Status::critical);
  const Checked fine = check_paths({bad, folder.write("fine", "GPU 0: X (UUID: GPU-a)\n")});
  EXPECT_EQ(fine.node_list(), ": 1 GPU, ok");
  EXPECT_EQ(fine.status(), Status::unknown);
}

TEST(BadInput, StrayFilesInAFolderAreSkipped) {
  const Scratch folder;
  folder.write("notes", "hello\n");
  folder.write("list", "GPU 0: X (UUID: GPU-a)\n");
  folder.link("loop", folder.path());
  EXPECT_EQ(check_paths({folder.path()}).status(), Status::ok);
  EXPECT_EQ(check_paths({folder.path()}).problem_list(), "0: skipped: it holds nothing that gpuvigil recognises");
}

TEST(BadInput, TheNulsThatACrashLeavesAreNotBinary) {
  EXPECT_EQ(check("[ 1.000000] eth0: up\n" + std::string(900, '\0') + xid_line(2, "1a", "79, x")).status(),
            Status::critical);
}

TEST(BadInput, ATruncatedGzipGivesWhatItHolds) {
  std::string log = fixture("dmesg.txt");
  for (int i = 0; i < 5000; ++i) log += "[ 9000.000000] eth" + std::to_string(i * 7919) + ": up\n";
  const Scratch folder;
  const std::string path = folder.write_gzip("log.gz", log);
  std::filesystem::resize_file(path, std::filesystem::file_size(path) / 2);
  const Checked result = check_paths({path});
  EXPECT_EQ(result.status(), Status::critical);
  EXPECT_THAT(result.problem_list(), EndsWith("the gzip data ends early: the input breaks off here"));
  EXPECT_GT(result.problems.back().line, 1000);
}

TEST(Limits, ALineOfOneMebibyte) {
  const std::string fine = "[ 1.000000] eth0: up\n";
  EXPECT_EQ(check(fine + std::string(1 << 20, 'a') + "\n").status(), Status::ok);
  const Checked result = check(fine + std::string((1 << 20) + 1, 'a') + "\n");
  EXPECT_EQ(result.problem_list(), "2: this line is longer than 1 MiB, so the rest was not read");
  EXPECT_EQ(result.status(), Status::unknown);
}

TEST(Limits, AFileOfOverSixteenGibibytesIsRefusedUnread) {
  const Scratch folder;
  const std::string path = folder.write("log", fixture("dmesg.txt"));
  std::filesystem::resize_file(path, (uint64_t{16} << 30U) + 1);
  EXPECT_EQ(check_paths({path}).problem_list(), "0: it is larger than 16 GiB, so it was not read");
}

TEST(Limits, SizeCountsAfterDecompression) {
  std::string log;
  while (log.size() < (size_t{3} << 20U)) log += "[ 1.000000] eth0: up\n";
  const Checked result = check_paths({Scratch().write_gzip("log.gz", log)}, "", {.input_bytes = 1 << 20});
  EXPECT_THAT(result.problem_list(), EndsWith("it is larger than 1 MiB, so the rest was not read"));
  EXPECT_EQ(result.status(), Status::unknown);
}

TEST(Limits, JsonSize) {
  std::string large = "[\n";
  for (int i = 0; i < 130; ++i) large += "{" + std::string(1 << 19, ' ') + "},\n";
  EXPECT_THAT(check(large).problem_list(), EndsWith("it is larger than 64 MiB, so the rest was not read"));
}

TEST(Limits, XmlSizeAndDepth) {
  std::string deep = "<nvidia_smi_log>";
  for (int i = 0; i < 64; ++i) deep += "<a>";
  EXPECT_EQ(check(deep + "\n").problem_list(), "1: the XML document nests deeper than 64 levels");
  std::string large = "<nvidia_smi_log>\n";
  for (int i = 0; i < 130; ++i) large += "<a>" + std::string(1 << 19, 'x') + "</a>\n";
  EXPECT_EQ(check(large).problem_list(), "129: the XML document is larger than 64 MiB");
}

TEST(BadInput, TheNulsThatRotationLeavesAreNotBinary) {
  const std::string hole(size_t{3} << 20U, '\0');
  EXPECT_EQ(check(hole + xid_line(2, "1a", "79, x")).status(), Status::critical);
  EXPECT_EQ(check(hole).problem_list(), "0: it is binary, not text");
}

}  // namespace
}  // namespace gpuvigil::test
