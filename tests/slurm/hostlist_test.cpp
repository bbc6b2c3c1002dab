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

TEST(Hostlist, FoldsWhatExpandsToTheSameNames) {
  for (const char* list :
       {"login,n[08-10,12]", "n[9-11]", "n[1,01]", "n[099-100]", "10.0.0.[1-2]", "n7", "n99999999999"})
    EXPECT_EQ(slurm::fold_hostlist(slurm::expand_hostlist(list)), list);
  EXPECT_EQ(slurm::fold_hostlist({"n3", "n1", "n2", "n1"}), "n[1-3]");
}

}  // namespace
}  // namespace gpuvigil::test
