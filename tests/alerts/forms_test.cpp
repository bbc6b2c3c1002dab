#include "alerts/scene.hpp"

namespace gpuvigil::alerts::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class NoticeForms : public Scene {
 protected:
  std::vector<Route> every_kind() const {
    return {route(Route::Kind::alertmanager, "manager"), route(Route::Kind::webhook, "hook"),
            route(Route::Kind::slack, "chat")};
  }

  static Alert full_of(const std::string& text, int64_t id, size_t items) {
    Alert alert = fault(id);
    alert.cluster = alert.finding.code = alert.finding.summary = alert.resolved_because = text;
    alert.node = std::to_string(id) + text;
    alert.finding.steps.assign(items, {text, text});
    alert.finding.evidence.assign(items, {.text = text});
    alert.finding.workloads.assign(items, {.name = alert.node, .user = text});
    return alert;
  }
};

TEST_F(NoticeForms, EachHoldsTheEvidenceTheJobTheNextStepAndALink) {
  start(every_kind());
  update(fault(1));
  const auto posts = pass(20);
  ASSERT_EQ(posts.size(), 3U);
  for (const Post& post : posts) {
    EXPECT_THAT(post.body, AllOf(HasSubstr("NVRM: Xid 79"), HasSubstr("job 7 (alice)"), HasSubstr("sudo reboot"),
                                 HasSubstr("https://hub.example/findings/1"), Not(HasSubstr("SIMULATED"))));
    EXPECT_EQ(post["/schema"], post.target.ends_with("hook") ? "1" : "absent");
  }
}

TEST_F(NoticeForms, WhatIsSimulatedSaysSoFromStartToEnd) {
  start(every_kind());
  Alert alert = fault(1);
  alert.simulated = true;
  for (const Alert& version : {alert, resolved(alert)}) {
    update(version);
    const auto posts = pass(59);
    ASSERT_EQ(posts.size(), 3U);
    for (const Post& post : posts) EXPECT_THAT(post.body, HasSubstr("[SIMULATED]"));
  }
}

TEST_F(NoticeForms, ControlsAndStrayBytesReachNoReceiver) {
  start(every_kind());
  update(full_of("a\x1b[2J\xff", 1, 1));
  const auto posts = pass(20);
  ASSERT_EQ(posts.size(), 3U);
  for (const Post& post : posts)
    EXPECT_THAT(post.body, AllOf(HasSubstr("a\uFFFD[2J\uFFFD"), Not(HasSubstr("\\u001b")), Not(HasSubstr("\xff"))));
}

TEST_F(NoticeForms, UsersTextIsNeverMarkupInSlack) {
  start({route(Route::Kind::slack)});
  update(full_of("<!channel> @here *now* <https://a.example|b> www.c.example", 1, 1));
  const Post post = one_within(20);
  for (const std::string_view live : {"<", "@here", "*", "://", "c.example"})
    EXPECT_THAT(post["/text"], Not(HasSubstr(std::string(live))));
  json::array blocks = json::parse(post["/blocks"]).as_array();
  EXPECT_EQ(blocks.back().at_pointer("/text/text"), "<https://hub.example/findings/1|Open in gpuvigil>");
  blocks.pop_back();
  for (const json::value& block : blocks) EXPECT_EQ(block.at_pointer("/text/type"), "plain_text");
  EXPECT_THAT(json::serialize(blocks), AllOf(HasSubstr("&lt;!channel&gt;"), Not(HasSubstr("<"))));
}

TEST_F(NoticeForms, LongTextsAreCutBetweenCharactersAndWithinSlacksLimits) {
  start(every_kind());
  std::string text;
  for (int i = 0; i < 1000; ++i) text += "\u20AC&";
  for (int id = 1; id <= 20; ++id) update(full_of(text, id, 20));
  const auto posts = pass(20);
  ASSERT_EQ(posts.size(), 3U);
  for (const Post& post : posts) {
    EXPECT_LT(post.body.size(), 100'000U);
    EXPECT_THAT(post.body, Not(HasSubstr("\uFFFD")));
    const json::value body = json::parse(post.body);
    if (!post.target.ends_with("chat")) continue;
    for (const json::value& block : body.at("blocks").as_array())
      EXPECT_LE(block.at_pointer("/text/text").as_string().size(), 3000U);
  }
}

TEST_F(NoticeForms, AWholeSilentFleetIsOneSmallNoticeWithWholeCounts) {
  start({route(), route(Route::Kind::slack, "chat")});
  for (int id = 1; id <= 12'500; ++id) {
    Alert alert = fault(id);
    alert.finding = {.rule = "node-silent", .severity = Severity::warning, .summary = "has stopped reporting"};
    update(alert);
  }
  const auto posts = pass(100);
  ASSERT_EQ(posts.size(), 2U);
  for (const Post& post : posts) {
    EXPECT_LT(post.body.size(), 16'000U);
    EXPECT_THAT(post.body, HasSubstr("WARNING in east: 12500 nodes: has stopped reporting"));
    EXPECT_THAT(post.body, HasSubstr(post.target.ends_with("chat") ? "and 12400 more" : R"("count":12500)"));
  }
  EXPECT_EQ(store.size(), 25'000U);
}

}  // namespace
}  // namespace gpuvigil::alerts::test
