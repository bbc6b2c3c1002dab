#include "slurm/job_record.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace gpuvigil::test {
namespace {

using Numbers = std::vector<unsigned>;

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

}  // namespace
}  // namespace gpuvigil::test
