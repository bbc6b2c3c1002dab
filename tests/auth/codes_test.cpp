#include "auth/codes.hpp"

#include <gtest/gtest.h>

namespace gpuvigil::auth {
namespace {

TEST(Codes, EachGivesItsOwnTokenOnce) {
  Codes codes;
  const std::string first = codes.make("gv_1", 0);
  const std::string second = codes.make("gv_2", 0);
  EXPECT_EQ(codes.redeem(first.substr(1), 1), std::nullopt);
  EXPECT_EQ(codes.redeem(hash_of(first), 1), std::nullopt);
  EXPECT_EQ(codes.redeem(second, 1), "gv_2");
  EXPECT_EQ(codes.redeem(second, 1), std::nullopt);
  EXPECT_EQ(codes.redeem(first, 1), "gv_1");
}

TEST(Codes, OneLastsFifteenMinutes) {
  Codes codes;
  const std::string early = codes.make("gv_1", 100);
  const std::string late = codes.make("gv_1", 101);
  EXPECT_EQ(codes.redeem(early, 1000), std::nullopt);
  EXPECT_EQ(codes.redeem(late, 1000), "gv_1");
}

}  // namespace
}  // namespace gpuvigil::auth
