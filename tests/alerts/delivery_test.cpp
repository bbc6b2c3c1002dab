#include "alerts/scene.hpp"

namespace gpuvigil::alerts::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using NoticeDelivery = Scene;

TEST_F(NoticeDelivery, RetriesSlowDownKeepTheirIdAndAreSaidOnce) {
  Route ops = route();
  ops.headers = {{"Authorization", "Bearer secret"}};
  start({ops});
  answer_with(503);
  update(fault(1));
  const auto tries = pass(600);
  ASSERT_THAT(tries.size(), AllOf(testing::Gt(10U), testing::Lt(30U)));
  EXPECT_EQ(tries[0].authorization, "Bearer secret");
  EXPECT_LE(tries[1].time - tries[0].time, 2.25);
  EXPECT_GE(tries[9].time - tries[8].time, 30);
  EXPECT_THAT(alerter->health()[0].problem, AllOf(HasSubstr("503"), Not(HasSubstr("secret"))));
  EXPECT_THAT(store, IsEmpty());

  answer_with(200);
  EXPECT_EQ(one_within(100).body, tries[0].body);
  EXPECT_THAT(said, ElementsAre(AllOf(HasSubstr("503"), Not(HasSubstr("secret"))), HasSubstr("delivers again")));
  const RouteHealth health = alerter->health()[0];
  EXPECT_EQ(health.problem, "");
  EXPECT_EQ(health.delivered, 1U);
  EXPECT_EQ(health.failed, tries.size());
}

TEST_F(NoticeDelivery, AnUnreachableReceiverIsNamedWithoutItsPath) {
  start({route()});
  close_receiver();
  update(fault(1));
  pass(100);
  EXPECT_THAT(said, ElementsAre(AllOf(HasSubstr("cannot reach http://127.0.0.1:"), Not(HasSubstr("secret")))));
}

TEST_F(NoticeDelivery, RetryAfterIsHonoured) {
  start({route()});
  answer_with(429);
  response_headers = "Retry-After: 200\r\n";
  update(fault(1));
  one_within(209);
  answer_with(200);
  EXPECT_EQ(one_within(5)["/status"], "firing");
}

TEST_F(NoticeDelivery, ARefusedNoticeIsRetriedSlowlyAndBlocksNoOther) {
  start({route()});
  status = [](const Post& post) { return post["/severity"] == "critical" ? 400U : 200U; };
  update(fault(1));
  update(fault(2, Severity::warning));
  EXPECT_EQ(pass(300).size(), 4U);
  EXPECT_EQ(store.size(), 1U);
  EXPECT_THAT(alerter->health()[0].problem, AllOf(HasSubstr("400"), Not(HasSubstr("secret"))));
  EXPECT_EQ(said.size(), 1U);
  answer_with(200);
  one_within(130);
  EXPECT_EQ(alerter->health()[0].problem, "");
}

TEST_F(NoticeDelivery, ANoticeThatBreaksTheReceiverLetsOthersPass) {
  start({route()});
  status = [](const Post& post) { return post["/severity"] == "critical" ? 500U : 200U; };
  update(fault(1));
  update(fault(2, Severity::warning));
  pass(20);
  EXPECT_TRUE(store.contains({"ops", 2}));
}

TEST_F(NoticeDelivery, AFaultThatEndedWhileTheReceiverWasDownIsMentionedOnce) {
  start({route()});
  answer_with(503);
  update(fault(1));
  pass(100);
  update(resolved(fault(1)));
  pass(100);
  answer_with(200);
  const Post notice = one_within(1000);
  EXPECT_THAT(notice["/title"], testing::StartsWith("CRITICAL, NOW OVER"));
  EXPECT_EQ(notice["/missed/alerts/0/finding/evidence/0/text"], "NVRM: Xid 79");
  EXPECT_THAT(store, IsEmpty());
}

TEST_F(NoticeDelivery, ABacklogKeepsABoundedNumberAndRoomForCriticalFaults) {
  start({route()});
  for (int id = 1; id <= 16'000; ++id) update(resolved(fault(id, Severity::warning)));
  update(resolved(fault(16'001)));
  const auto posts = pass(100);
  ASSERT_EQ(posts.size(), 2U);
  EXPECT_EQ(posts[0]["/missed/alerts/0/id"], "16001");
  EXPECT_EQ(posts[0]["/dropped"], "1000");
  EXPECT_EQ(posts[1]["/missed/count"], "15000");
  EXPECT_EQ(posts[1]["/dropped"], "0");
}

TEST_F(NoticeDelivery, ARestartRepeatsNothingAndLosesNoResolution) {
  Route ops = route();
  ops.repeat_seconds = 1000;
  start({ops});
  update(fault(1));
  update(fault(2, Severity::warning));
  EXPECT_EQ(pass(500).size(), 2U);

  start({ops});
  update(fault(1));
  update(resolved(fault(2, Severity::warning)));
  EXPECT_EQ(one_within(500)["/resolved/alerts/0/id"], "2");
  const Post repeat = one_within(100);
  EXPECT_EQ(repeat.time, 1010);
  EXPECT_EQ(repeat["/repeat"], "true");
}

TEST_F(NoticeDelivery, ARouteKeepsWhatItWasToldForAsLongAsItsName) {
  start({route()});
  update(fault(1));
  one_within(100);
  Route moved = route(Route::Kind::slack);
  moved.url.target = "/moved";
  ASSERT_TRUE(alerter->set_routes({moved, route(Route::Kind::webhook, "new")}));
  EXPECT_EQ(one_within(100)["/route"], "new");

  ASSERT_TRUE(alerter->set_routes({moved}));
  update(resolved(fault(1)));
  EXPECT_EQ(one_within(100).target, "/moved");
  EXPECT_THAT(store, IsEmpty());
}

TEST_F(NoticeDelivery, AChangeOfRouteDuringACallDoesNotRepeatIt) {
  start({route()});
  update(fault(1));
  Route changed = route();
  changed.group_wait_seconds = 1;
  while_in_flight = [&] { ASSERT_TRUE(alerter->set_routes({changed})); };
  one_within(200);
  update(resolved(fault(1)));
  EXPECT_EQ(one_within(2)["/status"], "resolved");
}

TEST_F(NoticeDelivery, WhatAVanishedRouteWasToldIsForgottenAfterARestart) {
  store[{"old", 1}] = {"old", 1, Severity::critical, epoch};
  start({});
  update(fault(1));
  pass(1);
  EXPECT_THAT(store, IsEmpty());
}

TEST_F(NoticeDelivery, BadRoutesAreRefusedAndTheOldOnesStay) {
  start({route()});
  Route no_authority = route();
  no_authority.url.tls = true;
  no_authority.ca_file = "/nonexistent.pem";
  EXPECT_THAT(alerter->set_routes({no_authority}).error().message, HasSubstr("/nonexistent.pem"));
  EXPECT_THAT(alerter->set_routes({route(), route()}).error().message, HasSubstr("two alert routes"));
  update(fault(1));
  EXPECT_EQ(one_within(100)["/route"], "ops");
}

TEST_F(NoticeDelivery, AHeartbeatGoesOnItsOwnRoute) {
  Route watchdog = route();
  watchdog.severities = {};
  watchdog.heartbeat_seconds = 60;
  start({watchdog});
  update(fault(1));
  const auto beats = pass(150);
  ASSERT_EQ(beats.size(), 3U);
  EXPECT_EQ(beats[2]["/type"], "heartbeat");
  EXPECT_EQ(beats[2]["/time"], "2026-03-01T09:32:00Z");
}

TEST_F(NoticeDelivery, ATestSaysThatItIsOneAndIsNotRetried) {
  start({});
  std::vector<std::string> results;
  const auto test = [&](Route::Kind kind) {
    send_test(loop, route(kind), std::string(hub_url), epoch,
              [&](const Result<void>& result) { results.push_back(result ? "ok" : result.error().message); });
    return one_within(300);
  };
  for (const auto kind : {Route::Kind::alertmanager, Route::Kind::webhook, Route::Kind::slack})
    EXPECT_THAT(test(kind).body, HasSubstr("TEST"));
  answer_with(404);
  test(Route::Kind::slack);
  EXPECT_THAT(results, ElementsAre("ok", "ok", "ok", AllOf(HasSubstr("404: check url"), Not(HasSubstr("secret")))));
}

}  // namespace
}  // namespace gpuvigil::alerts::test
