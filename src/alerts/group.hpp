#pragma once

#include <limits>
#include <map>
#include <optional>

#include "alerts/notice.hpp"

namespace gpuvigil::alerts {

// An alert's part in its group.
struct Role {
  Severity severity{};  // The group's.
  Change change{};
  bool silenced = false;
  bool repeats = false;

  bool operator==(const Role&) const = default;
};

// None if the route has nothing to hear of it.
std::optional<Role> role_of(const Standing& standing, const Route& route);

// The alerts of one cause on one route, and when they are next told. Times are uptimes.
class Group {
 public:
  static constexpr double never = std::numeric_limits<double>::infinity();

  // The standing must stay where it is until it leaves.
  void join(const Standing& standing, Role role);
  void leave(int64_t id);

  // Notes the time of what has happened since the last call.
  void observe(Now now);

  // For an empty group, when it may be forgotten. Until then it holds back a fault that comes and goes.
  double due(const Route& route) const;

  // Its id depends on the members and on what they were last told, so a retry has the same one.
  Notice notice(const Cause& cause, const Route& route) const;

  void sent(const Notice& notice, double uptime);
  void hold(double until) { held_until_ = until; }

  bool empty() const { return members_.empty(); }
  bool has_missed() const { return missed_ > 0; }

 private:
  void count(Role role, int step);

  std::map<int64_t, std::pair<const Standing*, Role>> members_;
  int changed_ = 0;
  int repeating_ = 0;
  int missed_ = 0;
  bool grew_ = false;
  std::optional<double> first_change_;
  double last_change_ = 0;
  double last_notice_ = -never;
  std::optional<double> last_told_;  // Of a firing member. A resolution reminds nobody of the others.
  std::optional<double> inherited_;  // The Unix time at which a member was last told, until last_told_ is known.
  double held_until_ = -never;
};

}  // namespace gpuvigil::alerts
