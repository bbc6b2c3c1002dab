#include "alerts/group.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace gpuvigil::alerts {
namespace {

constexpr double most_waits = 6;

// FNV-1a, which is the same in every build, so an id outlasts an upgrade.
class Digest {
 public:
  void add(std::string_view text) {
    for (const char c : text) mix(static_cast<uint8_t>(c));
    mix(0);
  }

  void add(uint64_t number) {
    for (unsigned shift = 0; shift < 64; shift += 8) mix(static_cast<uint8_t>(number >> shift));
  }

  std::string text() const { return fmt::format("{:016x}", value_); }

 private:
  void mix(uint8_t byte) { value_ = (value_ ^ byte) * 0x100000001b3U; }

  uint64_t value_ = 0xcbf29ce484222325U;
};

}  // namespace

std::optional<Role> role_of(const Standing& standing, const Route& route) {
  const Alert& alert = *standing.alert;
  const Severity severity = alert.finding.severity;
  const bool taken = takes(route, alert, severity);
  const bool over = alert.state == Alert::State::resolved;
  if (!standing.told) {
    if (!standing.owed) return std::nullopt;
    const bool follows = !over && (taken || severity > *standing.owed);
    return follows ? Role{severity, Change::opened} : Role{*standing.owed, Change::missed};
  }
  // A route that was told follows the alert until it is over or eases, since anything else would be a false all-clear.
  const Severity told = *standing.told;
  if (over) return Role{told, Change::resolved};
  if (alert.state == Alert::State::silenced) return Role{.severity = told, .silenced = true};
  if (severity > told) return Role{severity, Change::worsened};
  if (severity < told) return taken ? Role{severity, Change::eased} : Role{told, Change::resolved};
  return Role{.severity = severity, .repeats = taken && alert.state == Alert::State::firing};
}

void Group::count(Role role, int step) {
  changed_ += role.change != Change::none ? step : 0;
  repeating_ += role.repeats ? step : 0;
  missed_ += role.change == Change::missed ? step : 0;
}

void Group::join(const Standing& standing, Role role) {
  members_.emplace(standing.alert->id, std::pair(&standing, role));
  count(role, 1);
  grew_ = grew_ || role.change != Change::none;
  if (!last_told_ && standing.told == role.severity)
    inherited_ = std::max(inherited_.value_or(standing.told_at), standing.told_at);
}

void Group::leave(int64_t id) { count(members_.extract(id).mapped().second, -1); }

void Group::observe(Now now) {
  if (inherited_ && !last_told_) last_notice_ = *(last_told_ = now.uptime - std::max(0.0, now.unix_time - *inherited_));
  if (std::exchange(grew_, false)) last_change_ = now.uptime;
  if (changed_ == 0) {
    first_change_.reset();
  } else if (!first_change_) {
    first_change_ = last_change_;
  }
}

double Group::due(const Route& route) const {
  const double rested = last_notice_ + route.group_interval_seconds;
  if (empty()) return rested;
  double wanted = never;
  if (first_change_) {
    wanted = std::min(last_change_ + route.group_wait_seconds, *first_change_ + most_waits * route.group_wait_seconds);
  } else if (repeating_ > 0 && route.repeat_seconds > 0 && last_told_) {
    wanted = *last_told_ + route.repeat_seconds;
  }
  return std::max({wanted, rested, held_until_});
}

Notice Group::notice(const Cause& cause, const Route& route) const {
  Notice notice{.cause = cause, .repeat = changed_ == 0};
  Digest digest;
  digest.add(route.name);
  digest.add(name(cause.severity));
  for (const auto& [id, member] : members_) {
    const auto& [standing, role] = member;
    digest.add(static_cast<uint64_t>(id));
    digest.add(std::bit_cast<uint64_t>(standing->alert->opened));
    digest.add(std::bit_cast<uint64_t>(standing->told_at));
    digest.add(static_cast<uint64_t>(role.change) * 2 + (role.silenced ? 1 : 0));
    if (role.silenced) {
      ++notice.silenced;
    } else if (role.change < Change::resolved) {
      notice.firing.push_back({standing->alert, role.change});
    } else {
      (role.change == Change::missed ? notice.missed : notice.resolved).push_back({standing->alert, role.change});
    }
  }
  std::ranges::stable_partition(notice.firing, [&](const Member& member) {
    return notice.repeat ? member.alert->state == Alert::State::firing : member.change != Change::none;
  });
  notice.id = digest.text();
  return notice;
}

void Group::sent(const Notice& notice, double uptime) {
  last_notice_ = uptime;
  first_change_.reset();
  if (notice.repeat || (!notice.firing.empty() && notice.firing.front().change != Change::none)) last_told_ = uptime;
}

}  // namespace gpuvigil::alerts
