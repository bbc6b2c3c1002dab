#include "alerts/scene.hpp"

namespace gpuvigil::alerts::test {
namespace {

using testing::IsEmpty;

class Alertmanager : public Scene {
 protected:
  Alertmanager() { start({route(Route::Kind::alertmanager)}); }
};

TEST_F(Alertmanager, AnAlertIsSentAtOnceRefreshedAndEnded) {
  update(fault(1));
  const Post first = one_within(1);
  EXPECT_EQ(first.target, "/secret/ops/api/v2/alerts");
  EXPECT_EQ(json::parse(first["/0/labels"]), json::parse(R"({"alertname": "GpuvigilXid79", "severity": "critical",
      "finding_id": "1", "cluster": "east", "node": "gpu-1", "rule": "xid", "code": "79", "gpu": "5", "uuid": "GPU-1"})"));
  EXPECT_EQ(first["/0/annotations/workloads"], "job 7 (alice)");
  EXPECT_EQ(first["/0/annotations/evidence"], "NVRM: Xid 79");
  EXPECT_EQ(first["/0/annotations/next_step"], "Reboot the node: sudo reboot");
  EXPECT_EQ(first["/0/generatorURL"], "https://hub.example/findings/1");
  EXPECT_EQ(first["/0/endsAt"], "2026-03-01T09:36:00Z");

  update(as(Alert::State::acknowledged, fault(1)));
  const Post refresh = one_within(69);
  EXPECT_EQ(refresh["/0/labels"], first["/0/labels"]);
  EXPECT_EQ(refresh["/0/endsAt"], "2026-03-01T09:37:00Z");

  update(resolved(fault(1)));
  const Post last = one_within(600);
  EXPECT_EQ(last["/0/labels"], first["/0/labels"]);
  EXPECT_EQ(last["/0/endsAt"], "2026-03-01T09:31:10Z");
  EXPECT_THAT(store, IsEmpty());
}

TEST_F(Alertmanager, NewLabelsEndTheOldAlertEvenAcrossARestart) {
  update(fault(1, Severity::warning));
  const Post first = one_within(10);
  start({route(Route::Kind::alertmanager)});
  update(fault(1));
  const Post both = one_within(10);
  EXPECT_EQ(both["/0/labels"], first["/0/labels"]);
  EXPECT_EQ(both["/0/endsAt"], "2026-03-01T09:30:10Z");
  EXPECT_EQ(both["/1/labels/severity"], "critical");
  EXPECT_EQ(store.at({"ops", 1}).severity, Severity::critical);
}

TEST_F(Alertmanager, ASilencedAlertEndsAndFiresAgainAfterwards) {
  update(fault(1));
  one_within(10);
  update(silenced(fault(1)));
  EXPECT_EQ(one_within(600)["/0/endsAt"], "2026-03-01T09:30:10Z");
  update(fault(1));
  EXPECT_EQ(one_within(1)["/0/endsAt"], "2026-03-01T09:46:10Z");
}

TEST_F(Alertmanager, AnEndDuringTheCallIsStillSent) {
  update(fault(1));
  while_in_flight = [&] { update(resolved(fault(1))); };
  const auto posts = pass(600);
  ASSERT_EQ(posts.size(), 2U);
  EXPECT_EQ(posts[1]["/0/endsAt"], "2026-03-01T09:30:00Z");
}

TEST_F(Alertmanager, AnAlertNeverEndsBeforeItStarts) {
  Alert early = fault(1);
  early.opened = epoch + 1000;
  update(early);
  one_within(1);
  update(resolved(early));
  const Post last = one_within(1);
  EXPECT_EQ(last["/0/startsAt"], last["/0/endsAt"]);
}

TEST_F(Alertmanager, AFaultThatEndedUntoldFiresUntilItExpires) {
  update(fault(1));
  update(resolved(fault(1)));
  const Post only = one_within(600);
  EXPECT_EQ(only["/0/endsAt"], "2026-03-01T09:36:00Z");
  EXPECT_EQ(only["/0/annotations/ended_because"], "the node rebooted");
}

TEST_F(Alertmanager, ManyAlertsGoInBatchesAndEachIsRefreshed) {
  for (int id = 1; id <= 2000; ++id) update(fault(id));
  for (int minute = 0; minute < 2; ++minute) {
    const auto posts = pass(60);
    size_t alerts = 0;
    for (const Post& post : posts) alerts += json::parse(post.body).as_array().size();
    EXPECT_EQ(posts.size(), 8U);
    EXPECT_EQ(alerts, 2000U);
  }
}

TEST_F(Alertmanager, OneRefusedAlertDoesNotKeepItsBatchOut) {
  status = [](const Post& post) { return post.body.contains("\"gpu-3\"") ? 400U : 200U; };
  for (int id = 1; id <= 16; ++id) update(fault(id));
  pass(900);
  EXPECT_EQ(store.size(), 15U);
  EXPECT_THAT(alerter->health()[0].problem, testing::HasSubstr("400"));
  EXPECT_EQ(said.size(), 1U);
}

TEST_F(Alertmanager, TheHeartbeatExpiresAfterThreeMissedBeats) {
  Route watched = route(Route::Kind::alertmanager);
  watched.heartbeat_seconds = 20;
  start({watched});
  const auto beats = pass(30);
  ASSERT_EQ(beats.size(), 2U);
  EXPECT_EQ(beats[1]["/0/labels/alertname"], "GpuvigilHeartbeat");
  EXPECT_EQ(beats[1]["/0/labels"], beats[0]["/0/labels"]);
  EXPECT_EQ(beats[1]["/0/endsAt"], "2026-03-01T09:31:20Z");
}

}  // namespace
}  // namespace gpuvigil::alerts::test
