#include "alerts/alerter.hpp"

#include <fmt/core.h>

#include <deque>
#include <set>
#include <unordered_set>

#include "alerts/channel.hpp"

namespace gpuvigil::alerts {
namespace {

// The alerts that ended last, so that one which is said to end twice is not taken for a missed one.
class RecentEnds {
 public:
  // False if it is there already.
  bool add(int64_t id) {
    if (!ids_.insert(id).second) return false;
    order_.push_back(id);
    if (order_.size() > most) {
      ids_.erase(order_.front());
      order_.pop_front();
    }
    return true;
  }

 private:
  static constexpr size_t most = 50'000;

  std::unordered_set<int64_t> ids_;
  std::deque<int64_t> order_;
};

}  // namespace

struct Alerter::State {
  std::unique_ptr<Channel>* find(const std::string& name) {
    const auto found =
        std::ranges::find_if(channels, [&](const auto& one) { return one && one->health().name == name; });
    return found == channels.end() ? nullptr : &*found;
  }

  void abandon(Channel& channel) {
    for (const Standing& standing : channel.outbox().standings())
      if (standing.told)
        abandoned.push_back({channel.health().name, standing.alert->id, *standing.told, standing.told_at});
  }

  // Gives each route what it was told of this alert before the restart.
  void restore(const AlertPtr& alert) {
    while (auto node = stored.extract(alert->id)) {
      Told& told = node.mapped();
      if (auto* channel = find(told.route)) {
        (*channel)->outbox().restore({alert, told.severity, told.time});
      } else {
        abandoned.push_back(std::move(told));
      }
    }
  }

  net::Loop& loop;
  Shared shared;
  std::unordered_multimap<int64_t, Told> stored;
  std::vector<Told> abandoned;  // Of routes that are gone, until the hub has been told to forget them.
  RecentEnds ends;
  std::vector<std::unique_ptr<Channel>> channels;
};

Alerter::Alerter(net::Loop& loop, std::string public_url, std::vector<Told> told, Hooks hooks)
    : state_(new State{loop, {std::move(public_url), std::move(hooks)}}) {
  for (Told& one : told) state_->stored.emplace(one.id, std::move(one));
}

Alerter::~Alerter() = default;

Result<void> Alerter::set_routes(const std::vector<Route>& routes) {
  State& state = *state_;
  std::set<std::string_view> names;
  std::vector<std::unique_ptr<Courier>> couriers;
  for (const Route& route : routes) {
    if (route.name.empty()) return fail("an alert route has no name: give each its own");
    if (!names.insert(route.name).second)
      return fail(fmt::format("two alert routes are named {}: give each its own name", clipped(route.name, 100)));
    auto courier = Courier::open(state.loop, route);
    if (!courier) return std::unexpected(courier.error());
    couriers.push_back(std::move(*courier));
  }
  std::vector<std::unique_ptr<Channel>> channels;
  for (auto& courier : couriers) {
    if (auto* kept = state.find(courier->route().name)) {
      channels.emplace_back(std::move(*kept))->change(std::move(courier));
    } else {
      channels.push_back(std::make_unique<Channel>(state.shared, std::move(courier)));
    }
  }
  for (const auto& gone : std::exchange(state.channels, std::move(channels)))
    if (gone) state.abandon(*gone);
  return {};
}

void Alerter::update(Alert alert) {
  State& state = *state_;
  const auto version = std::make_shared<const Alert>(std::move(alert));
  if (version->state == Alert::State::resolved) {
    const bool was_open = state.shared.open.erase(version->id) > 0;
    if (!state.ends.add(version->id) && !was_open) return;
  } else {
    state.shared.open.insert_or_assign(version->id, version);
  }
  state.restore(version);
  for (const auto& channel : state.channels) channel->outbox().update(version);
}

void Alerter::tend(double uptime, double unix_time) {
  State& state = *state_;
  for (const auto& channel : state.channels) channel->tend({uptime, unix_time});
  if (state.abandoned.empty()) return;
  std::vector<Told> ended = std::exchange(state.abandoned, {});
  if (state.shared.hooks.delivered) state.shared.hooks.delivered({}, std::move(ended));
}

std::vector<RouteHealth> Alerter::health() const {
  std::vector<RouteHealth> all;
  for (const auto& channel : state_->channels) all.push_back(channel->health());
  return all;
}

void send_test(net::Loop& loop, const Route& route, const std::string& public_url, double unix_time,
               std::function<void(Result<void>)> done) {
  auto opened = Courier::open(loop, route);
  if (!opened) return loop.defer([done = std::move(done), error = opened.error()] { done(std::unexpected(error)); });
  // The call's handler owns the courier, until the call ends.
  const std::shared_ptr<Courier> courier = std::move(*opened);
  courier->post(signal_body(Signal::test, route, public_url, unix_time),
                [courier, done = std::move(done)](const std::optional<Failure>& failure) {
                  done(failure ? fail(failure->problem) : Result<void>());
                });
}

}  // namespace gpuvigil::alerts
