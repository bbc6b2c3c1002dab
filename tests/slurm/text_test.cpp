#include "model/text.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "slurm/gres_order.hpp"
#include "slurm/hostlist.hpp"
#include "slurm/job_record.hpp"

namespace gpuvigil::test {
namespace {

using Numbers = std::vector<unsigned>;

TEST(Hostlist, ExpandsAsSlurmFolds) {
  EXPECT_EQ(join(slurm::expand_hostlist("n[08-10,12],login,r[1-2]c[3]"), " "), "n08 n09 n10 n12 login r1c3 r2c3");
  for (const char* wrong : {"n[1-", "n[3-1]", "n[a]", "n[0-4000000000]", "n[0-999][0-999]"})
    EXPECT_TRUE(slurm::expand_hostlist(wrong).empty()) << wrong;
}

TEST(Hostlist, FoldsWhatExpandsToTheSameNames) {
  for (const char* list :
       {"login,n[08-10,12]", "n[9-11]", "n[1,01]", "n[099-100]", "10.0.0.[1-2]", "n7", "n99999999999"})
    EXPECT_EQ(slurm::fold_hostlist(slurm::expand_hostlist(list)), list);
  EXPECT_EQ(slurm::fold_hostlist({"n3", "n1", "n2", "n1"}), "n[1-3]");
}

TEST(Duration, TakesSecondsOrUnits) {
  for (const auto& [text, seconds] :
       {std::pair("90", 90), {" 90s ", 90}, {"1.5h", 5400}, {"1h30m", 5400}, {"2 d", 172'800}, {"1w", 604'800}})
    EXPECT_EQ(parse_duration(text), seconds) << text;
  for (const char* wrong : {"", "h", "-1h", "1h30", "5ms", "1y", "nan", "1e99s"})
    EXPECT_EQ(parse_duration(wrong), std::nullopt) << wrong;
}

std::string record(std::string_view nodes, std::string_view head = "JobId=7 JobName=train",
                   std::string_view state = "RUNNING") {
  return fmt::format(
      "{}\n   UserId=alice(1000) GroupId=lab(1000) MCS_label=N/A\n   Priority=1 Nice=0 Account=vision QOS=(null)\n"
      "   JobState={} Reason=None\n   Partition=gpu AllocNode:Sid=login:1\n   NumNodes=2\n   JOB_GRES=gpu:h100:6\n{}\n"
      "   MinCPUsNode=1\n   Command=/bin/true\n\n",
      head, state, nodes);
}

constexpr std::string_view two_kinds =
    "     Nodes=n[1-2] CPU_IDs=0 Mem=0 GRES=gpu:h100:2(IDX:0,2)\n"
    "     Nodes=n3 CPU_IDs=0-3,8 Mem=0 GRES=nic:1(IDX:0),gpu:a100:1(IDX:1),gpu:h100:2(IDX:4-5)";

TEST(JobRecord, GivesTheOwnerAndThisNodesGpus) {
  const auto job = slurm::parse_job_record(record(two_kinds), "7", "n2").value();
  EXPECT_EQ(job.user + " " + job.account + " " + job.partition, "alice vision gpu");
  EXPECT_FALSE(job.over);
  EXPECT_EQ(job.gpus, (Numbers{0, 2}));
  EXPECT_EQ(slurm::parse_job_record(record(two_kinds), "7", "n3")->gpus, (Numbers{1, 4, 5}));
  EXPECT_EQ(slurm::parse_job_record(record(two_kinds), "7", "other")->gpus, std::nullopt);
}

TEST(JobRecord, TellsNoGpusFromUnknownOnes) {
  const auto gpus = [](std::string_view gres) {
    return slurm::parse_job_record(record(fmt::format("Nodes=n1 CPU_IDs=0 Mem=0 GRES={}", gres)), "7", "")->gpus;
  };
  EXPECT_EQ(gpus(""), Numbers{});
  EXPECT_EQ(gpus("gpu(IDX:3)"), Numbers{3});
  EXPECT_EQ(gpus("gpu:2"), std::nullopt);
  EXPECT_EQ(gpus("shard:1(1/4,0/4)"), std::nullopt);
  EXPECT_TRUE(slurm::parse_job_record(record("", "JobId=7 JobName=x", "COMPLETED"), "7", "n1")->over);
}

TEST(JobRecord, PicksItsOwnTaskOutOfAnArray) {
  const std::string text = record("Nodes=n9 GRES=gpu:1(IDX:0)", "JobId=8 ArrayJobId=7 ArrayTaskId=0 JobName=a") +
                           record("Nodes=n1 GRES=gpu:1(IDX:3)", "JobId=7 ArrayJobId=7 ArrayTaskId=1 JobName=a") +
                           record("Nodes=n9 GRES=gpu:1(IDX:1)", "JobId=9 ArrayJobId=7 ArrayTaskId=2 JobName=a");
  EXPECT_EQ(slurm::parse_job_record(text, "7", "n1")->gpus, Numbers{3});
}

TEST(JobRecord, AJobsNameCannotSpeakForSlurm) {
  EXPECT_EQ(
      slurm::parse_job_record(record(two_kinds, "JobId=7 JobName=x Account=boss UserId=root"), "7", "n1")->account,
      "vision");
  EXPECT_FALSE(slurm::parse_job_record(record(two_kinds, "JobId=7 JobName=x\nPriority=1 Account=boss"), "7", "n1"));
  EXPECT_FALSE(slurm::parse_job_record(record(two_kinds, "JobId=7 JobName=x\nUserId=root\nJobState=RUNNING\n\nJobId=8"),
                                       "7", "n1"));
}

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
