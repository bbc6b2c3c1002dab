#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/timeline.hpp"

namespace gpuvigil::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

uint64_t total(const Timeline& t) {
  uint64_t sum = 0;
  for (const XidCount& entry : t.keeper.book().counts) sum += entry.count;
  return sum;
}

void signal(Timeline& t, unsigned gpu, unsigned code) {
  t.keeper.add_signalled(t.gpu(gpu).id, code, t.node.uptime, 0.5);
}

TEST(Logbook, ALineAndItsSignalAreOneWhicheverComesFirst) {
  for (const int lag : {-5, 0, 5}) {
    Timeline t;
    t.run(11, [&](int second) {
      if (second == 5) signal(t, 1, 48);
      if (second == 5 + lag) t.xid(1, "48, DBE");
    });
    EXPECT_EQ(total(t), 1) << lag;
    EXPECT_EQ(t.openings, 1) << lag;
    EXPECT_EQ(t.history.open.at(0).count, 1) << lag;
    EXPECT_THAT(t.history.open.at(0).evidence.at(0).text, HasSubstr("DBE")) << lag;
  }
}

TEST(Logbook, ASignalWithNoLineCountsByItself) {
  Timeline t;
  t.xid(1, "48, DBE");
  signal(t, 1, 48);
  signal(t, 1, 48);
  signal(t, 2, 48);
  t.run(1);
  EXPECT_EQ(total(t), 3);
  EXPECT_EQ(t.open(), "GPU 1 xid/48 critical reset-gpu\nGPU 2 xid/48 critical reset-gpu");
}

TEST(Logbook, AnOldLineDoesNotSwallowANewSignal) {
  Timeline t;
  t.xid(1, "31, MMU Fault");
  t.run(120);
  signal(t, 1, 31);
  t.run(1);
  EXPECT_EQ(total(t), 2);
}

TEST(Logbook, TheLinesDetailOverrulesTheBareCode) {
  Timeline t;
  signal(t, 1, 149);
  t.xid(1, "149, NETIR_LINK_EVT Nonfatal XC0 i0 Link 08 (0x00000001 0x00000000 0x00000000)");
  t.run(2);
  EXPECT_EQ(t.open(), "GPU 1 xid/149 info none");
}

TEST(Logbook, NoFloodOfOtherEventsKeepsAFaultOutOrPushesItOut) {
  Timeline t("", 8);
  t.xid(0, "48, DBE");
  for (unsigned code = 1000; code < 1400; ++code) t.xid(code % 8, fmt::format("{}, unknown", code));
  t.xid(5, "79, GPU has fallen off the bus.");
  t.run(1);
  EXPECT_THAT(t.open(), StartsWith("GPU 5 xid/79 critical reboot-node\nGPU 0 xid/48 critical reset-gpu"));
  EXPECT_LE(t.keeper.book().events.size(), 128);
  EXPECT_EQ(total(t), 402);
}

}  // namespace
}  // namespace gpuvigil::test
