#include "pools/assignment.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "config/config.hpp"
#include "support/config_error.hpp"

namespace gpuvigil::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Two nodes of two whole GPUs, and one whose GPU 0 has seven slices and whose GPU 1 has two.
class Pools : public testing::Test {
 protected:
  Pools() {
    view.partitions = {"batch"};
    view.labels = {{"rack", "r1"}, {"tier", "2"}};
    add_node("train", "gpu-1", "NVIDIA H100", {{""}, {""}}, &view);
    add_node("train", "gpu-2", "NVIDIA A100", {{""}, {""}});
    add_node("serve", "mig-1", "NVIDIA A100", {std::vector<std::string_view>(7, "1g.10gb"), {"3g.40gb", "1g.10gb"}});
    inventory.is_used_by = [this](size_t slot, const std::string& project) { return users[slot] == project; };
  }

  void add_node(const char* cluster, const char* name, const char* model,
                const std::vector<std::vector<std::string_view>>& gpus, const scheduler::NodeView* seen = nullptr) {
    const size_t first = inventory.slots.size();
    for (unsigned index = 0; index < gpus.size(); ++index) {
      const GpuId& id = ids.emplace_back(index, "", PciAddress{0, static_cast<uint8_t>(0x10 + index), 0});
      for (const std::string_view profile : gpus[index]) inventory.slots.push_back({&id, model, profile});
    }
    inventory.nodes.push_back({cluster, name, seen, first, inventory.slots.size()});
  }

  void use(size_t slot, const char* project) {
    inventory.slots.at(slot).in_use = true;
    users[slot] = project;
  }

  // The pools are a, b and so on, each of the project of its name. A letter for each slot, and a space after each node.
  std::string divide(const std::vector<std::string>& selects) {
    std::vector<pools::Pool> all;
    for (const std::string& select : selects) {
      all.push_back(config::parse("[pools.x]\nselect = [" + select + "]", "t").value().hub.pools.at(0));
      all.back().name = all.back().project = std::string(1, static_cast<char>('a' + all.size() - 1));
    }
    std::vector<const pools::Pool*> pointers;
    for (const pools::Pool& pool : all) pointers.push_back(&pool);
    const pools::Assignment assignment = pools::assign(pointers, inventory);
    problems.clear();
    for (const auto& problem : assignment.problems) problems.push_back(all.at(problem.pool).name + ": " + problem.text);
    std::string drawn;
    for (const auto& node : inventory.nodes) {
      if (!drawn.empty()) drawn += ' ';
      for (size_t slot = node.first; slot < node.end; ++slot)
        drawn += assignment.pool_of[slot] == pools::no_pool ? "." : all.at(assignment.pool_of[slot]).name;
    }
    return drawn;
  }

  scheduler::NodeView view;
  std::deque<GpuId> ids;
  pools::Inventory inventory;
  std::map<size_t, std::string> users;
  std::vector<std::string> problems;
};

TEST_F(Pools, EachWayOfChoosingNarrows) {
  for (const auto& [select, drawn] : std::vector<std::pair<std::string, std::string>>{
           {R"({})", "aa aa aaaaaaaaa"},
           {R"({cluster = "serve"})", ".. .. aaaaaaaaa"},
           {R"({nodes = "gpu-[1-2]"})", "aa aa ........."},
           {R"({nodes = ["gpu-2", "mig-1"], gpus = 1})", ".. .a .......aa"},
           {R"({gpus = ["0000:10:00.0"], profile = "Whole"})", "a. a. ........."},
           {R"({labels = {rack = "r1", tier = 2}})", "aa .. ........."},
           {R"({partition = "batch"})", "aa .. ........."},
           {R"({model = "a100", profile = "whole"})", ".. aa ........."},
           {R"({nodes = "gpu-[1-2]", model = "H100"})", "aa .. ........."},
           {R"({profile = "1g.10gb", per_gpu = 1})", ".. .. a.......a"},
           {R"({profile = "3g.40gb"}, {nodes = "gpu-1", count = 1})", "a. .. .......a."}}) {
    EXPECT_EQ(divide({select}), drawn) << select;
    EXPECT_THAT(problems, IsEmpty()) << select;
  }
}

constexpr const char* three = R"({nodes = "mig-1", gpus = [0], count = 3})";
constexpr const char* four = R"({nodes = "mig-1", gpus = [0], count = 4})";

TEST_F(Pools, TwoShareTheSlicesOfOneGpu) {
  EXPECT_EQ(divide({three, four}), ".. .. aaabbbb..");
  EXPECT_THAT(problems, IsEmpty());
}

TEST_F(Pools, ACountFollowsItsProjectsWorkloadsAndAvoidsOthersAndFaults) {
  use(4, "b");
  use(10, "a");
  use(5, "stranger");
  inventory.slots[6].usable = false;
  EXPECT_EQ(divide({three}), ".. .. ...aa.a..");
  EXPECT_EQ(divide({three, four}), ".. .. bbbaaba..");
}

TEST_F(Pools, AWideCountLeavesANarrowOneItsSlots) {
  EXPECT_EQ(divide({R"({count = 2})", R"({nodes = "gpu-1", count = 2})"}), "bb aa .........");
  EXPECT_THAT(problems, IsEmpty());
}

TEST_F(Pools, CountsThatFitTogetherAreFilledWhereverTheJobsLand) {
  EXPECT_EQ(divide({R"({cluster = "train", count = 2})", R"({nodes = "gpu-1,mig-1", count = 11})"}), "bb aa bbbbbbbbb");
  EXPECT_THAT(problems, IsEmpty());
  use(0, "b");
  EXPECT_EQ(divide({R"({nodes = "gpu-1", count = 2})", R"({cluster = "train", count = 2})"}), "aa bb .........");
  EXPECT_THAT(problems, IsEmpty());
}

TEST_F(Pools, AnOverlapLeavesTheSlotWithOneAndNamesIt) {
  EXPECT_EQ(divide({R"({model = "A100"})", R"({cluster = "train"})"}), "bb aa aaaaaaaaa");
  EXPECT_THAT(problems, ElementsAre("b: It overlaps the pool a, which has GPU 0 of gpu-2 in train"));
  EXPECT_EQ(divide({four, four}), ".. .. aaaabbb..");
  EXPECT_THAT(problems, ElementsAre("b: It overlaps the pool a, which has a 1g.10gb slice of GPU 0 of mig-1 in serve"));
}

TEST_F(Pools, EachWayOfFallingShortIsTold) {
  for (const auto& [select, problem] : std::vector<std::pair<std::string, std::string>>{
           {R"({nodes = "gpu-[1-4]"})", "all slots on gpu-[1-4]: the hub knows no such slot on gpu-[3-4]"},
           {R"({nodes = "gpu-1,mig-1", profile = "whole"})", "no such slot on mig-1"},
           {R"({nodes = "gpu-1", gpus = [1, 5]})", "there is no such slot on GPU 5 of gpu-1"},
           {R"({profile = "3g.40gb", count = 2})", "2 slots of 3g.40gb: there are only 1 of 2"},
           {R"({profile = "1g.10gb", per_gpu = 2})", "there are only 3 of 4"},
           {R"({labels = {rack = "r2"}})", "all slots with rack=r2: the hub knows no such slot"},
           {R"({nodes = "gpu-1"}, {nodes = "gpu-1", count = 1})", "its other parts leave only 0"}}) {
    divide({select});
    EXPECT_THAT(problems, ElementsAre(HasSubstr(problem))) << select;
  }
  inventory.nodes.front().view = nullptr;
  divide({R"({partition = "batch"})"});
  EXPECT_THAT(problems, ElementsAre(HasSubstr("only where the hub reads the scheduler")));
}

TEST(PoolSettings, ACertainOverlapIsRefusedByNameAndAPossibleOneIsNot) {
  const auto both = [](const std::string& a, const std::string& b) {
    return config_error("[pools.a]\nselect = " + a + "\n[pools.b]\nselect = " + b);
  };
  EXPECT_THAT(
      both(R"({nodes = "n[1-4]"})", R"({nodes = "n[4-8]", gpus = 0})"),
      HasSubstr("site.toml:3: the pool b overlaps the pool a: it takes all slots on n[4-8], GPU 0, and a takes"));
  EXPECT_NE(both(R"({cluster = "x"})", R"({cluster = "x", partition = "p"})"), "");
  EXPECT_EQ(both(R"({nodes = "n[1-4]"})", R"({nodes = "n[5-8]"})"), "");
  EXPECT_EQ(both(R"({nodes = "n1", gpus = 0})", R"({nodes = "n1", gpus = 1})"), "");
  EXPECT_EQ(both(R"({nodes = "n1"})", R"({model = "A100"})"), "");
  EXPECT_EQ(both(R"({nodes = "n1", cluster = "x"})", R"({nodes = "n1", cluster = "y"})"), "");
  EXPECT_EQ(both(three, four), "");
}

TEST(PoolSettings, AMistakeIsToldWithItsLineAndNeverWidensThePool) {
  for (const auto& [line, message] : std::vector<std::pair<std::string, std::string>>{
           {R"(select = {node = "n1"})", "unknown key \"node\""},
           {R"(select = {nodes = []})", "nodes is empty"},
           {R"(select = {nodes = "n[1-"})", "is no host list"},
           {R"(select = {profile = "H100"})", "A GPU's name goes in model"},
           {R"(select = {gpus = "GPU-abc"})", "when its card is swapped"},
           {R"(select = {count = 1.5})", "a whole number from 1"},
           {R"(select = {labels = {nvidia.com = "x"}})", "in quotes if it has a dot"},
           {R"(select = ["n1"])", "as a table"},
           {R"(created = "2026-03-01")", "a date without quotes"},
           {R"(nodes = "n1")", "The keys are: project, created, select"}})
    EXPECT_THAT(config_error("[pools.a]\n" + line),
                testing::AllOf(testing::StartsWith("site.toml:2: "), HasSubstr(message)));
  EXPECT_THAT(config_error("[pools.a]\nproject = \"p\""), HasSubstr("must say which slots"));
  EXPECT_EQ(config::parse("[pools.a]\ncreated = 1970-01-03\n[[pools.a.select]]", "t").value().hub.pools.at(0).created,
            172'800);
}

}  // namespace
}  // namespace gpuvigil::test
