#include "uplink/document_queue.hpp"

#include <gtest/gtest.h>

namespace gpuvigil::test {
namespace {

class Topologies : public testing::Test {
 protected:
  enum class Hub : uint8_t { keeps, old, drops, refuses };

  // The versions that go in the next ten reports.
  std::string sent(Hub hub = Hub::keeps) {
    std::string all;
    for (int report = 0; report < 10; ++report) {
      if (const auto wanted = queue.wanted()) queue.supply(*wanted, std::to_string(*wanted));
      const std::string packed = queue.compose();
      all += packed;
      if (hub == Hub::refuses && !packed.empty()) {
        queue.refused();
        continue;
      }
      if (hub == Hub::keeps && !packed.empty()) hub_has = static_cast<unsigned>(std::stoul(packed));
      queue.acknowledge(hub == Hub::old ? std::nullopt : std::optional(hub_has));
    }
    return all;
  }

  std::string sent_after_a_start(unsigned latest, unsigned hub) {
    queue = {};
    queue.note_latest(latest, 1);
    hub_has = hub;
    return sent();
  }

  uplink::DocumentQueue queue;
  unsigned hub_has = 0;
};

TEST_F(Topologies, AStartSendsWhatTheHubLacksOrElseTheLatestOnce) {
  EXPECT_EQ(sent_after_a_start(0, 2), "");
  EXPECT_EQ(sent_after_a_start(3, 0), "123");
  EXPECT_EQ(sent_after_a_start(3, 1), "23");
  EXPECT_EQ(sent_after_a_start(3, 3), "3");
  EXPECT_EQ(sent_after_a_start(2, 5), "12");
  EXPECT_EQ(sent(), "");
}

TEST_F(Topologies, EitherSideMayForget) {
  sent_after_a_start(3, 0);
  hub_has = 1;
  EXPECT_EQ(sent(), "23");
  queue.note_latest(2, 2);
  EXPECT_EQ(sent(), "12");
  queue.note_latest(2, 3);
  EXPECT_EQ(sent(), "2");
}

TEST_F(Topologies, NothingGoesAgainAndAgain) {
  queue.note_latest(2, 1);
  EXPECT_EQ(sent(Hub::old), "");
  EXPECT_EQ(sent(Hub::drops), "12");
  queue.note_latest(3, 2);
  EXPECT_EQ(sent(Hub::refuses), "33");
}

TEST_F(Topologies, OneThatWasNotAnsweredGoesAgain) {
  queue.note_latest(1, 1);
  queue.acknowledge(0);
  ASSERT_TRUE(queue.supply(1, "1"));
  queue.compose();
  EXPECT_EQ(sent(), "1");
}

}  // namespace
}  // namespace gpuvigil::test
