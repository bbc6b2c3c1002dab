#include "scheduler/names.hpp"

#include <gtest/gtest.h>

#include "scheduler/view.hpp"

namespace gpuvigil::scheduler {
namespace {

TEST(SchedulerNames, FindAMigProfile) {
  EXPECT_EQ(profile_in("nvidia_a100_3g.20gb"), "3g.20gb");
  EXPECT_EQ(profile_in("nvidia.com/mig-1g.10gb.me"), "1g.10gb+me");
  for (const char* whole : {"h100", "a100_80gb", "g.10gb", "1g.", "1g.gb", ""})
    EXPECT_EQ(profile_in(whole), "") << whole;
}

TEST(SchedulerNames, MatchOnlyWhatCanBeOneNode) {
  const Feed::Listings theirs{{"a", {}},        {"b.example.org", {}},    {"C", {}},   {"twin", {}}, {"d.east", {}},
                              {"10.0.0.1", {}}, {"alias", {"e.example"}}, {"f.x", {}}, {"f.y", {}},  {"g", {}}};
  const std::vector<std::string> ours{"a.example.org", "b", "c", "twin.x", "twin.y", "d.west", "10", "e", "f",
                                      "g.x",           "g"};
  EXPECT_EQ(match_names(ours, theirs),
            (std::vector<std::string>{"a", "b.example.org", "C", "", "", "", "", "alias", "", "", "g"}));
}

}  // namespace
}  // namespace gpuvigil::scheduler
