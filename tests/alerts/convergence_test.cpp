#include <random>

#include "alerts/scene.hpp"

namespace gpuvigil::alerts::test {
namespace {

using NoticeConvergence = Scene;

TEST_F(NoticeConvergence, WhateverHappensEachRouteEndsUpToldOfExactlyWhatFires) {
  std::vector<Route> routes{route(Route::Kind::alertmanager, "manager"), route(), route(Route::Kind::slack, "pager")};
  routes[2].severities = {Severity::critical};
  start(routes);
  std::map<int64_t, Alert> latest;
  std::mt19937 random(1);
  const auto change = [&] {
    Alert alert = fault(static_cast<int64_t>(random() % 12), static_cast<Severity>(random() % 3));
    alert.finding.code = std::to_string(alert.id % 3);
    if (latest.contains(alert.id) || random() % 2 == 0) alert.state = static_cast<Alert::State>(random() % 4);
    update(latest[alert.id] = alert);
  };
  for (int round = 0; round < 30; ++round) {
    status = [&](const Post&) { return std::array{200U, 200U, 400U, 503U}.at(random() % 4); };
    for (int turn = 0; turn < 30; ++turn) {
      change();
      while_in_flight = change;
      routes[random() % 3].group_wait_seconds = static_cast<double>(random() % 10);
      if (random() % 10 == 0) {
        ASSERT_TRUE(alerter->set_routes(routes));
      } else if (random() % 30 == 0) {
        start(routes);
        for (const auto& [id, alert] : latest) update(alert);
      }
      pass(static_cast<double>(random() % 40), 1);
    }
    while_in_flight = nullptr;
    answer_with(200);
    // Whether a silenced alert was told depends on the way there.
    for (auto& [id, alert] : latest)
      if (alert.state == Alert::State::silenced) update(alert = as(Alert::State::firing, alert));
    pass(900, 1);
    for (const Route& one : routes) {
      for (const auto& [id, alert] : latest) {
        const bool fires = alert.state != Alert::State::resolved && alert.finding.severity >= one.severities.front();
        const auto told = store.find({one.name, id});
        ASSERT_EQ(told != store.end(), fires) << one.name << ", alert " << id << ", round " << round;
        ASSERT_TRUE(!fires || told->second.severity == alert.finding.severity);
      }
    }
  }
}

}  // namespace
}  // namespace gpuvigil::alerts::test
