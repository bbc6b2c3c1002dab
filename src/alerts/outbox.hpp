#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "alerts/alerter.hpp"

namespace gpuvigil::alerts {

// One version of an alert, shared by all routes.
using AlertPtr = std::shared_ptr<const Alert>;

struct Now {
  double uptime = 0;
  double unix_time = 0;
};

inline bool takes(const Route& route, const Alert& alert, Severity severity) {
  return std::ranges::count(route.severities, severity) > 0 &&
         (route.clusters.empty() || alert.cluster.empty() || std::ranges::count(route.clusters, alert.cluster) > 0);
}

// How one alert stands with one route.
struct Standing {
  AlertPtr alert;
  std::optional<Severity> told;
  double told_at = 0;            // Unix time.
  std::optional<Severity> owed;  // It fired at this severity, and the route has yet to hear of it.

  void advance(const Route& route, AlertPtr next) {
    const bool was_silenced = alert && alert->state == Alert::State::silenced;
    alert = std::move(next);
    if (told || alert->state == Alert::State::silenced || (was_silenced && alert->state == Alert::State::resolved)) {
      owed.reset();
    } else if (takes(route, *alert, alert->finding.severity)) {
      owed = alert->finding.severity;
    }
  }
};

// How many alerts that ended untold a route keeps. The last places are for those that matter most.
inline bool room_for_missed(size_t kept, bool important) { return kept < (important ? 20'000U : 15'000U); }

// What a delivery changed.
struct Receipt {
  std::vector<Told> told;
  std::vector<Told> ended;
};

struct Setback {
  enum class Kind : uint8_t {
    unavailable,  // The same may work soon.
    refused,
    bad_content,  // Refused, and another body might not be.
  };

  Kind kind{};
  double until = 0;  // The uptime before which the same should not be sent again.
};

// Decides what one route is sent, and when. It does no I/O. Each body from next() is followed by delivered() or
// failed() before the next, and alerts may change in between.
class Outbox {
 public:
  virtual ~Outbox() = default;

  // In place of an alert's first update().
  virtual void restore(Standing standing) = 0;
  virtual void update(AlertPtr alert) = 0;

  // Call it on every turn, since it notes when changes came. It costs nothing unless there were some.
  virtual void observe(Now /*now*/) {}
  virtual std::optional<std::string> next(Now now) = 0;
  virtual Receipt delivered(Now now) = 0;
  virtual void failed(Setback setback) = 0;

  // Whether something that the receiver refused still waits.
  virtual bool holds_refused() const = 0;
  virtual std::vector<Standing> standings() const = 0;
};

// For webhooks and Slack: a notice for each group that has changed.
std::unique_ptr<Outbox> grouping_outbox(const Route& route, const std::string& public_url);

// For Alertmanager: keeps its alerts the same as ours.
std::unique_ptr<Outbox> mirroring_outbox(const Route& route, const std::string& public_url);

}  // namespace gpuvigil::alerts
