#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <gmock/gmock.h>

#include <map>
#include <string>
#include <vector>

#include "alerts/alerter.hpp"
#include "net/http_server.hpp"
#include "support/json.hpp"

namespace gpuvigil::alerts::test {

namespace json = boost::json;

inline constexpr double epoch = 1'772'357'400;  // 2026-03-01T09:30:00Z.
inline constexpr std::string_view hub_url = "https://hub.example";

inline Alert fault(int64_t id, Severity severity = Severity::critical) {
  return {.id = id,
          .cluster = "east",
          .node = "gpu-" + std::to_string(id),
          .finding = {.rule = "xid",
                      .code = "79",
                      .severity = severity,
                      .action = Action::reboot_node,
                      .gpu = GpuId{.index = 5, .uuid = "GPU-" + std::to_string(id)},
                      .summary = "fell off the bus (Xid 79)",
                      .steps = {{"Reboot the node", "sudo reboot"}},
                      .evidence = {{.text = "NVRM: Xid 79"}},
                      .workloads = {{.name = "7", .user = "alice"}}},
          .opened = epoch};
}

inline Alert as(Alert::State state, Alert alert) {
  alert.state = state;
  if (state == Alert::State::resolved) alert.resolved_because = "the node rebooted";
  return alert;
}

inline Alert resolved(Alert alert) { return as(Alert::State::resolved, std::move(alert)); }
inline Alert silenced(Alert alert) { return as(Alert::State::silenced, std::move(alert)); }

struct Post {
  double time = 0;
  std::string target;
  std::string authorization;
  std::string body;

  std::string operator[](std::string_view pointer) const { return gpuvigil::test::json_at(body, pointer); }
};

// An alerter on a fake clock, a receiver on loopback, and the store that a hub would keep.
class Scene : public testing::Test {
 protected:
  Scene() {
    auto listener = net::listen_tcp("127.0.0.1:0").value();
    address_ = listener.address;
    const auto answer = [this](const net::Request& request, const net::Reply& reply) {
      Post post{now, std::string(request.target), std::string(request.authorization), std::string(request.body)};
      if (while_in_flight) std::exchange(while_in_flight, nullptr)();
      net::Response response = net::text_response(status(post), "no such path: " + post.target);
      response.headers = response_headers;
      posts_.push_back(std::move(post));
      reply(std::move(response));
    };
    const auto admit = [](const net::Request&) { return net::HttpServer::Admission{.largest_body = 1U << 20U}; };
    server_.emplace(loop, std::move(listener.socket), net::HttpServer::Service{answer, admit});
  }

  Route route(Route::Kind kind = Route::Kind::webhook, const std::string& name = "ops") const {
    return {.name = name, .kind = kind, .url = net::parse_url(address_ + "/secret/" + name, "/").value()};
  }

  // Also restarts: the uptime begins anew, and only the store is kept.
  void start(const std::vector<Route>& routes) {
    std::vector<Told> told;
    for (const auto& [key, one] : store) told.push_back(one);
    const auto keep = [this](const std::vector<Told>& added, const std::vector<Told>& ended) {
      for (const Told& one : added) store[{one.route, one.id}] = one;
      for (const Told& one : ended) EXPECT_EQ(store.erase({one.route, one.id}), 1U);
    };
    started_ = now;
    alerter.emplace(loop, std::string(hub_url), told,
                    Alerter::Hooks{keep, [this](const std::string& text) { said.push_back(text); }});
    ASSERT_TRUE(alerter->set_routes(routes));
  }

  // Lets that time pass, in which every call is answered at once, and returns what was posted.
  std::vector<Post> pass(double seconds, double step = 0.25) {
    for (const double end = now + seconds; now < end; now += step) {
      alerter->tend(now - started_, epoch + now);
      // Loopback delivers within the sender's system call, so a call has ended when nothing is ready.
      loop.context().restart();
      while (loop.context().poll() > 0) loop.context().restart();
    }
    return std::exchange(posts_, {});
  }

  // The only post in that time.
  Post one_within(double seconds) {
    const std::vector<Post> posts = pass(seconds);
    EXPECT_EQ(posts.size(), 1U);
    return posts.empty() ? Post{.body = "null"} : posts.front();
  }

  void update(Alert alert) { alerter->update(std::move(alert)); }
  void answer_with(unsigned code) {
    status = [code](const Post&) { return code; };
  }
  void close_receiver() { server_.reset(); }

  net::Loop loop;
  std::optional<Alerter> alerter;
  double now = 0;
  std::function<unsigned(const Post&)> status = [](const Post&) { return 200U; };
  std::string response_headers;
  std::function<void()> while_in_flight;  // Runs once, between a request and its answer.
  std::map<std::pair<std::string, int64_t>, Told> store;
  std::vector<std::string> said;

 private:
  std::optional<net::HttpServer> server_;
  std::string address_;
  std::vector<Post> posts_;
  double started_ = 0;
};

}  // namespace gpuvigil::alerts::test
