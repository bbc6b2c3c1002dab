#include "telemetry/promql.hpp"

#include <gmock/gmock.h>

#include <utility>

#include "telemetry/rig.hpp"

namespace gpuvigil::telemetry {
namespace {

using testing::HasSubstr;

TEST(Promql, APlanCoversTheRangeOnceAndFetchesItsEndRaw) {
  const int64_t now = t0 + 13 * hour + 1230;
  for (const int64_t step : {raw_step, minute, hour, 7 * day}) {
    const Query query = aligned({.from = now - std::min(9000 * step, 900 * day), .to = now, .step = step});
    int64_t covered = query.from;
    for (const Stretch& stretch : plan(query, now - 600, now)) {
      EXPECT_EQ(std::exchange(covered, stretch.to), stretch.from);
      EXPECT_EQ(stretch.from % stretch.step + stretch.to % stretch.step, 0);
      EXPECT_LE(stretch.to - stretch.from, stretch.step == raw_step ? longest_raw : 4000 * stretch.step);
      EXPECT_TRUE(stretch.step == raw_step || stretch.to <= now - 600);
    }
    EXPECT_GE(covered, now);
  }
}

TEST(Promql, AUuidCannotLeaveItsQuotes) {
  EXPECT_THAT(form_for({t0, t0 + 60}, "a\\\"} or b{\n")[0].second, HasSubstr("uuid=\"a\\\\\\\"} or b{\uFFFD\"}"));
}

}  // namespace
}  // namespace gpuvigil::telemetry
