#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "alerts/settings.hpp"
#include "model/error.hpp"
#include "model/finding.hpp"
#include "net/loop.hpp"

namespace gpuvigil::alerts {

// A finding as the hub holds it, or a fault of the hub's own, which has a negative id and no cluster or node. All of
// its texts may hold any byte.
struct Alert {
  enum class State : uint8_t {
    firing,
    acknowledged,  // Someone knows, so it is not repeated.
    silenced,      // Nobody is told of it until it fires again.
    resolved,
  };

  int64_t id = 0;
  State state{};
  std::string cluster;
  std::string node;
  bool simulated = false;
  Finding finding;
  double opened = 0;  // Unix times, by the hub's clock.
  std::optional<double> resolved;
  std::string resolved_because;
};

// That a route was told of an alert, and not yet of its end. The hub stores these, so that a restart neither repeats a
// notice nor forgets a resolution.
struct Told {
  std::string route;
  int64_t id = 0;
  Severity severity{};
  double time = 0;  // Unix time.
};

struct RouteHealth {
  std::string name;
  Route::Kind kind{};
  uint64_t delivered = 0;
  uint64_t failed = 0;
  std::string problem;  // Of the last attempt, if it failed. It never holds the URL's path or a header.
};

// Tells each route of the alerts that it chooses: grouped, retried and resolved. All calls and hooks are on the loop.
class Alerter {
 public:
  struct Hooks {
    std::function<void(std::vector<Told> told, std::vector<Told> ended)> delivered;
    std::function<void(const std::string&)> say;
  };

  // Links start with `public_url`, which has no slash at its end. Each alert in `told` is then passed to update().
  Alerter(net::Loop& loop, std::string public_url, std::vector<Told> told, Hooks hooks);
  ~Alerter();

  // A route that keeps its name keeps what it was told. After a failure the old routes stay.
  Result<void> set_routes(const std::vector<Route>& routes);

  // The alert as it is now. Saying the same again changes nothing.
  void update(Alert alert);

  // Sends what is due. Call it several times a second. Waits are measured by `uptime`.
  void tend(double uptime, double unix_time);

  std::vector<RouteHealth> health() const;

  struct State;

 private:
  std::shared_ptr<State> state_;
};

// Sends one notice that says it is a test, with no retry. `done` runs later, on the loop.
void send_test(net::Loop& loop, const Route& route, const std::string& public_url, double unix_time,
               std::function<void(Result<void>)> done);

}  // namespace gpuvigil::alerts
