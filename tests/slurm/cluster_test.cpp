#include "slurm/cluster.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "model/text.hpp"
#include "slurm/gres.hpp"

namespace gpuvigil::slurm {
namespace {

using testing::StartsWith;

using Counts = std::map<std::string, unsigned>;
using Texts = std::vector<std::string>;

constexpr const char* mark = "|5eed|";

std::string row(const Texts& fields) { return join(fields, mark) + mark + '\n'; }

std::string node(const std::string& name, const std::string& gres, const std::string& used,
                 const std::string& state = "mixed") {
  return row({name, name, "gpu", state, gres, used, "(null)", "none"});
}

std::string job(const std::string& id, const std::string& nodes) { return row({id, "ada", "physics", "gpu", nodes}); }

std::string detail(const std::string& nodes, const std::string& gres) {
  return fmt::format("   JOB_GRES=gpu:9\n     Nodes={} CPU_IDs=0 Mem=0 GRES={}\n", nodes, gres);
}

std::string record(const std::string& id, const std::string& details, const std::string& name = "train",
                   const std::string& comment = "") {
  return fmt::format("JobId={} JobName={}\n   UserId=ada(1000)\n{}   MinCPUsNode=1\n   Comment={}\n\n", id, name,
                     details, comment);
}

// As "7:01 8:2".
std::string jobs_on(const Cluster& cluster, const std::string& name) {
  Texts all;
  for (const scheduler::Allocation& each : cluster.at(name).view.allocations) {
    all.push_back(each.workload.name + ':');
    for (const unsigned index : each.indexes) all.back() += std::to_string(index);
  }
  return join(all, " ");
}

TEST(Gres, ReadsEachForm) {
  EXPECT_EQ(parse_gres("gpu:h100:4(S:0-1),gpu:a100:2(S:0,2),nic:2,bandwidth:lustre:no_consume:4G")->counts,
            (Counts{{"", 6}}));
  EXPECT_EQ(parse_gres("gpu:nvidia_a100_1g.10gb:7(S:0),gpu:a100:1")->counts, (Counts{{"", 1}, {"1g.10gb", 7}}));
  EXPECT_EQ(parse_gres("gpu:(null):3(IDX:0,2-3),gpu:a100:0(IDX:N/A)")->indexes, (std::vector<unsigned>{0, 2, 3}));
  EXPECT_EQ(parse_gres("gpu:h100(CNT:2)")->devices(), 2);
  EXPECT_EQ(parse_gres("shard:h100:3(0/4,3/4)")->shared, (std::vector{false, true}));
  EXPECT_EQ(parse_gres("gpu:8,shard:1K,mps:200")->shares, 1224);
  EXPECT_EQ(parse_gres("")->devices(), 0);
  for (const char* wrong : {"gpu:x", "gpu:2(IDX:0", "gpu:2(IDX:3-1)", "gpu:2(IDX:0-60000)"})
    EXPECT_FALSE(parse_gres(wrong)) << wrong;
}

TEST(SlurmCluster, DescribesNodes) {
  const auto in = [](const char* partition) {
    return row({"n1", "host1", partition, "idle+drain", "gpu:4", "gpu:0", "ib,h100", "fan|\nn2|x"});
  };
  const Cluster cluster =
      parse_cluster({mark, in("long") + in("debug") + node("mig", "gpu:1g.10gb:7,gpu:a100:1", "gpu:0") +
                               node("cpu", "(null)", "gpu:0", "idle+powered_down") +
                               node("epilog", "gpu:4", "gpu:0", "idle+completing") +
                               node("shared", "gpu:2,shard:8", "gpu:0(IDX:N/A),shard:3(0/4,3/4)")})
          .value();
  EXPECT_EQ(cluster.size(), 5);
  EXPECT_EQ(cluster.at("n1").host, "host1");
  EXPECT_EQ(cluster.at("n1").view, (scheduler::NodeView{.scheduler = "Slurm",
                                                        .partitions = {"debug", "long"},
                                                        .labels = {{"h100", "true"}, {"ib", "true"}},
                                                        .drained = true,
                                                        .state = "idle+drain",
                                                        .reason = "fan|\nn2|x",
                                                        .gpus = 4,
                                                        .offered = {{"", 4}},
                                                        .held = 0}));
  EXPECT_EQ(cluster.at("mig").view.gpus, std::nullopt);
  EXPECT_FALSE(cluster.at("cpu").view.drained);
  EXPECT_EQ(cluster.at("cpu").view.held, std::nullopt);
  EXPECT_EQ(cluster.at("epilog").view.held, std::nullopt);
  EXPECT_EQ(cluster.at("shared").view.gpus, 2);
  EXPECT_EQ(cluster.at("shared").view.held, 1);
}

TEST(SlurmCluster, GivesEachNodeItsPartOfAJob) {
  const Cluster cluster =
      parse_cluster({mark,
                     node("n1", "gpu:4", "gpu:2(IDX:0-1)") + node("n2", "gpu:4", "gpu:2(IDX:0-1)") +
                         node("n3", "gpu:2,shard:8", "gpu:1(IDX:0),shard:3(0/4,3/4)"),
                     job("7", "n[1-3]") + job("8", "n3") + job("9", "n1"),
                     record("7", detail("n[1-2]", "gpu:2(IDX:0-1)") + "  Nodes=n3 CPU_IDs=0 GRES=gpu:1(IDX:0)\n") +
                         record("8", detail("n3", "shard:3(0/4,3/4)")) + record("9", detail("n1", ""))})
          .value();
  EXPECT_EQ(jobs_on(cluster, "n1"), "7:01");
  EXPECT_EQ(jobs_on(cluster, "n2"), "7:01");
  EXPECT_EQ(jobs_on(cluster, "n3"), "7:0 8:1");
  EXPECT_EQ(cluster.at("n1").view.allocations[0].workload,
            (Workload{.name = "7", .user = "ada", .account = "physics", .partition = "gpu"}));
}

TEST(SlurmCluster, KeepsAJobWithShardsAsSlurm2205CountsThem) {
  const Cluster cluster = parse_cluster({mark, node("n1", "gpu:4,shard:16", "gpu:0(IDX:N/A),shard:h100:1(IDX:0)"),
                                         job("7", "n1"), record("7", detail("n1", "shard:2(IDX:0)"))})
                              .value();
  EXPECT_EQ(jobs_on(cluster, "n1"), "7:");
  EXPECT_EQ(cluster.at("n1").view.held, 1);
}

TEST(SlurmCluster, ForgedLinesGiveNoJobAGpuThatIsNotItsOwn) {
  const auto with = [](const std::string& name, const std::string& comment = "") {
    const Cluster cluster =
        parse_cluster(
            {mark, node("n1", "gpu:4", "gpu:2(IDX:0-1)") + node("n2", "gpu:4", "gpu:1(IDX:0)"),
             job("7", "n1") + job("8", "n1"),
             record("7", detail("n1", "gpu:1(IDX:0)")) + record("8", detail("n1", "gpu:1(IDX:1)"), name, comment)})
            .value();
    EXPECT_EQ(cluster.at("n1").view.held, 2);
    EXPECT_EQ(jobs_on(cluster, "n2"), "");
    return jobs_on(cluster, "n1");
  };
  EXPECT_EQ(with("a|b JobId=7 GRES=gpu:4(IDX:0-3)\nc"), "7:0 8:1");
  EXPECT_EQ(with("x", '\n' + record("99", detail("n1", "gpu:1(IDX:3)"))), "7:0 8:1");
  EXPECT_EQ(with("x", '\n' + record("7", detail("n1", "gpu:1(IDX:1)"))), "8:1");
  EXPECT_EQ(with("x\n" + detail("n1", "gpu:1(IDX:3)")), "7:0");
  EXPECT_EQ(with("x\n" + detail("n1", "gpu:1(IDX:3)") + "\nJobId=99 JobName=y"), "7:0");
  EXPECT_EQ(with("x\n" + detail("n2", "gpu:1(IDX:0)") + "\nJobId=99 JobName=y"), "7:0");
  EXPECT_EQ(with("x\n" + detail("n1", "gpu:1(IDX:0)") + "\nJobId=99 JobName=y"), "7: 8:");
}

TEST(SlurmCluster, RefusesOutputThatIsCutOrOfAnotherForm) {
  const std::string whole = node("n1", "gpu:4", "gpu:0");
  EXPECT_THAT(parse_cluster({mark, whole.substr(0, whole.size() - 4)}).error().message,
              StartsWith("sinfo did not print"));
  EXPECT_THAT(parse_cluster({mark, whole, "JOBID USER\n"}).error().message, StartsWith("squeue did not print"));
}

}  // namespace
}  // namespace gpuvigil::slurm
