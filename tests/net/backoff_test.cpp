#include "net/backoff.hpp"

#include <gtest/gtest.h>

#include <set>

namespace gpuvigil::test {
namespace {

TEST(Backoff, DoublesUpToTheLongestWaitAndSpreadsThoseWhoFailedTogether) {
  std::set<double> last_waits;
  for (int caller = 0; caller < 100; ++caller) {
    net::Backoff backoff;
    for (const double most : {1, 2, 4, 8, 16, 20, 20}) {
      const double wait = backoff.next(1, 20);
      EXPECT_GE(wait, most / 2);
      EXPECT_LE(wait, most);
    }
    last_waits.insert(backoff.next(1, 20));
    backoff.reset();
    EXPECT_LE(backoff.next(1, 20), 1);
  }
  EXPECT_LT(*last_waits.begin(), 13);
  EXPECT_GT(*last_waits.rbegin(), 17);
}

}  // namespace
}  // namespace gpuvigil::test
