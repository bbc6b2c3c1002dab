#include "slurm/hostlist.hpp"

#include <gtest/gtest.h>

#include "model/text.hpp"

namespace gpuvigil::test {
namespace {

TEST(Hostlist, ExpandsAsSlurmFolds) {
  EXPECT_EQ(join(slurm::expand_hostlist("n[08-10,12],login,r[1-2]c[3]"), " "), "n08 n09 n10 n12 login r1c3 r2c3");
  for (const char* wrong : {"n[1-", "n[3-1]", "n[a]", "n[0-4000000000]", "n[0-999][0-999]"})
    EXPECT_TRUE(slurm::expand_hostlist(wrong).empty()) << wrong;
}

TEST(Hostlist, AShortListCannotFillTheMemory) {
  const std::string stem(248, 'n');
  const auto most = slurm::expand_hostlist(stem + "[00000-65535]");
  ASSERT_EQ(most.size(), 65536);
  EXPECT_EQ(most.back(), stem + "65535");
  std::string brackets;
  for (int i = 0; i < 300; ++i) brackets += "[1]";
  const std::string zeros(300, '0');
  for (const std::string& wrong : {stem + "n[00000-65535]", stem + "[00000-65535]n", "n[0-65535]" + brackets,
                                   "n[" + zeros + "-65535]", "n[1-30000]" + zeros + ",m[1-30000]" + zeros})
    EXPECT_EQ(slurm::expand_hostlist(wrong).size(), 0) << wrong;
  EXPECT_EQ(slurm::expand_hostlist("http://n[1-2]/" + zeros).size(), 2);
}

TEST(Hostlist, FoldsWhatExpandsToTheSameNames) {
  for (const char* list :
       {"login,n[08-10,12]", "n[9-11]", "n[1,01]", "n[099-100]", "10.0.0.[1-2]", "n7", "n99999999999"})
    EXPECT_EQ(slurm::fold_hostlist(slurm::expand_hostlist(list)), list);
  EXPECT_EQ(slurm::fold_hostlist({"n3", "n1", "n2", "n1"}), "n[1-3]");
}

}  // namespace
}  // namespace gpuvigil::test
