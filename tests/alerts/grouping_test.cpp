#include "alerts/scene.hpp"

namespace gpuvigil::alerts::test {
namespace {

using testing::IsEmpty;
using NoticeGrouping = Scene;

TEST_F(NoticeGrouping, AFaultIsToldOnceAndThenResolved) {
  start({route()});
  update(fault(1));
  const Post opened = one_within(30);
  EXPECT_EQ(opened.time, 10);
  EXPECT_EQ(opened["/title"], "CRITICAL in east: gpu-1: GPU 5 fell off the bus (Xid 79)");
  EXPECT_EQ(opened["/link"], "https://hub.example/findings/1");
  EXPECT_EQ(store.size(), 1U);

  Alert again = fault(1);
  again.finding.count = 40;
  update(again);
  EXPECT_THAT(pass(600), IsEmpty());

  update(resolved(fault(1)));
  const Post ended = one_within(30);
  EXPECT_EQ(ended["/status"], "resolved");
  EXPECT_EQ(ended["/resolved/alerts/0/resolved_because"], "the node rebooted");
  EXPECT_THAT(store, IsEmpty());

  update(resolved(fault(1)));
  EXPECT_THAT(pass(600), IsEmpty());
}

TEST_F(NoticeGrouping, AHundredNodesWithOneCauseMakeOneNotice) {
  start({route()});
  for (int id = 1; id <= 100; ++id) {
    update(fault(id));
    ASSERT_THAT(pass(0.25), IsEmpty());
  }
  const Post notice = one_within(300);
  EXPECT_EQ(notice["/title"], "CRITICAL in east: 100 nodes, 100 GPUs: fell off the bus (Xid 79)");
  EXPECT_EQ(notice["/link"], "https://hub.example/");
  EXPECT_EQ(notice["/firing/node_names/99"], "gpu-99");
  EXPECT_EQ(notice["/firing/workload_names"], R"j(["job 7 (alice)"])j");

  for (int id = 1; id <= 100; ++id) {
    update(resolved(fault(id)));
    ASSERT_THAT(pass(0.25), IsEmpty());
  }
  EXPECT_EQ(one_within(300)["/resolved/nodes"], "100");
}

TEST_F(NoticeGrouping, ASteadyTrickleCannotHoldANoticeBack) {
  start({route()});
  std::vector<double> times;
  for (int id = 1; id <= 26; ++id) {
    update(fault(id));
    for (const Post& post : pass(5)) times.push_back(post.time);
  }
  EXPECT_THAT(times, testing::ElementsAre(60, 125));
}

TEST_F(NoticeGrouping, ALaterChangeWaitsForTheIntervalAndIsListedFirst) {
  start({route()});
  update(fault(1));
  one_within(11);
  update(fault(2));
  const Post later = one_within(100);
  EXPECT_EQ(later.time, 70);
  EXPECT_EQ(later["/firing/count"], "2");
  EXPECT_EQ(later["/firing/alerts/0/id"], "2");
  EXPECT_EQ(later["/firing/alerts/1/change"], "none");
}

TEST_F(NoticeGrouping, EachCauseHasItsOwnNoticeAndTheWorstGoesFirst) {
  start({route()});
  std::vector<Alert> alerts{fault(1, Severity::warning), fault(2), fault(3), fault(4), fault(5), fault(6)};
  alerts[2].cluster = "west";
  alerts[3].finding.code = "48";
  alerts[4].finding.rule = "sxid";
  alerts[5].simulated = true;
  for (const Alert& alert : alerts) update(alert);
  const auto posts = pass(30);
  ASSERT_EQ(posts.size(), 6U);
  EXPECT_EQ(posts.back()["/severity"], "warning");
}

TEST_F(NoticeGrouping, RoutesChooseBySeverityAndClusterAndAllHearOfTheHub) {
  Route pager = route();
  pager.severities = {Severity::critical};
  pager.clusters = {"west"};
  start({pager});
  Alert mild = fault(1, Severity::warning);
  mild.cluster = "west";
  update(mild);
  update(fault(2));
  update({.id = -1, .finding = {.rule = "disk", .severity = Severity::critical, .summary = "the hub's disk is full"}});
  const Post own = one_within(300);
  EXPECT_EQ(own["/title"], "CRITICAL: the hub's disk is full");
  EXPECT_EQ(own["/link"], "https://hub.example/");
}

TEST_F(NoticeGrouping, WorseningIsToldAgainAndEasingResolvesWhereItIsNoLongerTaken) {
  Route pager = route(Route::Kind::webhook, "pager");
  pager.severities = {Severity::critical};
  start({route(), pager});
  const auto by_route = [&] {
    std::map<std::string, std::string> told;
    for (const Post& post : pass(100)) told[post["/route"]] += post["/status"] + ' ' + post["/firing/alerts/0/change"];
    return told;
  };
  using Heard = std::map<std::string, std::string>;
  update(fault(1, Severity::warning));
  EXPECT_EQ(by_route(), (Heard{{"ops", "firing opened"}}));
  update(fault(1));
  EXPECT_EQ(by_route(), (Heard{{"ops", "firing worsened"}, {"pager", "firing opened"}}));
  update(fault(1, Severity::warning));
  EXPECT_EQ(by_route(), (Heard{{"ops", "firing eased"}, {"pager", "resolved absent"}}));
  EXPECT_EQ(store.size(), 1U);
}

TEST_F(NoticeGrouping, ARouteForWarningsGetsNoAllClearWhenOneTurnsCritical) {
  Route chat = route();
  chat.severities = {Severity::warning};
  start({chat});
  update(fault(1, Severity::warning));
  one_within(100);
  update(fault(1));
  EXPECT_EQ(one_within(100)["/firing/alerts/0/change"], "worsened");
}

TEST_F(NoticeGrouping, AnAlertRepeatsUntilItIsAcknowledged) {
  Route ops = route();
  ops.repeat_seconds = 300;
  start({ops});
  update(fault(1));
  const auto posts = pass(700);
  ASSERT_EQ(posts.size(), 3U);
  EXPECT_EQ(posts[2].time, 610);
  EXPECT_EQ(posts[2]["/repeat"], "true");
  EXPECT_NE(posts[2]["/id"], posts[1]["/id"]);
  update(as(Alert::State::acknowledged, fault(1)));
  EXPECT_THAT(pass(1000), IsEmpty());
}

TEST_F(NoticeGrouping, SilencedIsNotResolvedButItsEndIsTold) {
  start({route()});
  update(fault(1));
  update(fault(2));
  one_within(100);
  update(silenced(fault(1)));
  update(silenced(fault(2)));
  EXPECT_THAT(pass(86'400, 60), IsEmpty());
  update(resolved(fault(1)));
  const Post first = one_within(100);
  EXPECT_EQ(first["/status"], "silenced");
  EXPECT_EQ(first["/resolved/node_names"], R"(["gpu-1"])");
  update(resolved(fault(2)));
  EXPECT_EQ(one_within(100)["/status"], "resolved");
}

TEST_F(NoticeGrouping, AnAlertSilencedFromTheStartIsToldOnlyIfItOutlastsTheSilence) {
  start({route()});
  update(silenced(fault(1)));
  update(silenced(fault(2)));
  update(resolved(fault(2)));
  EXPECT_THAT(pass(100), IsEmpty());
  update(fault(1));
  const Post notice = one_within(100);
  EXPECT_EQ(notice["/firing/alerts/0/change"], "opened");
  EXPECT_EQ(notice["/missed/count"], "0");
}

TEST_F(NoticeGrouping, AFaultThatComesAndGoesIsToldOnceAnInterval) {
  Route ops = route();
  ops.group_wait_seconds = 0;
  start({ops});
  size_t notices = 0;
  for (int id = 1; id <= 60; ++id) {
    update(resolved(fault(id)));
    notices += pass(3).size();
  }
  EXPECT_EQ(notices, 3U);
}

TEST_F(NoticeGrouping, AnEndDuringTheCallIsStillTold) {
  start({route()});
  update(fault(1));
  while_in_flight = [&] { update(resolved(fault(1))); };
  const auto posts = pass(200);
  ASSERT_EQ(posts.size(), 2U);
  EXPECT_EQ(posts[1]["/resolved/count"], "1");
}

TEST_F(NoticeGrouping, AFaultThatReturnsWhileItsEndIsOnTheWayIsToldAgain) {
  start({route()});
  update(fault(-1));
  one_within(100);
  update(resolved(fault(-1)));
  while_in_flight = [&] { update(fault(-1)); };
  const auto posts = pass(200);
  ASSERT_EQ(posts.size(), 2U);
  EXPECT_EQ(posts[1]["/firing/alerts/0/change"], "opened");
}

}  // namespace
}  // namespace gpuvigil::alerts::test
