#include <array>
#include <ranges>
#include <set>
#include <unordered_map>

#include "alerts/forms.hpp"
#include "alerts/group.hpp"
#include "alerts/outbox.hpp"

namespace gpuvigil::alerts {
namespace {

class GroupingOutbox final : public Outbox {
 public:
  GroupingOutbox(Route route, std::string public_url) : route_(std::move(route)), public_url_(std::move(public_url)) {}

  void restore(Standing standing) override {
    Entry& entry = entries_[standing.alert->id];
    static_cast<Standing&>(entry) = std::move(standing);
    settle(entry);
  }

  void update(AlertPtr alert) override {
    Entry& entry = entries_[alert->id];
    entry.advance(route_, std::move(alert));
    settle(entry);
  }

  void observe(Now now) override {
    for (Slot* slot : std::exchange(touched_, {})) {
      slot->touched = false;
      slot->group.observe(now);
      Schedule& schedule = schedule_of(*slot);
      schedule.erase({slot->due, slot});
      slot->due = slot->group.due(route_);
      if (slot->group.empty() || slot->due == Group::never) refused_.erase(slot);
      (slot->group.empty() ? empty_ : schedule).emplace(slot->due, slot);
    }
    while (!sending_ && !empty_.empty() && empty_.begin()->first <= now.uptime)
      slots_.erase(slots_.find(*empty_.extract(empty_.begin()).value().second->cause));
  }

  std::optional<std::string> next(Now now) override {
    observe(now);
    for (const Schedule& schedule : schedules_ | std::views::reverse) {
      if (schedule.empty() || schedule.begin()->first > now.uptime) continue;
      sending_ = schedule.begin()->second;
      notice_ = sending_->group.notice(*sending_->cause, route_);
      notice_.dropped = dropped_;
      for_each_sent([](Entry& entry, const Member&) { entry.in_flight = true; });
      return route_.kind == Route::Kind::slack ? slack_notice(notice_, public_url_)
                                               : webhook_notice(notice_, route_, public_url_);
    }
    return std::nullopt;
  }

  Receipt delivered(Now now) override {
    Receipt receipt;
    sending_->group.sent(notice_, now.uptime);
    refused_.erase(sending_);
    dropped_ -= notice_.dropped;
    for_each_sent([&](Entry& entry, const Member& member) {
      const Told told{route_.name, member.alert->id, notice_.cause.severity, now.unix_time};
      entry.owed.reset();
      if (member.change < Change::resolved) {
        entry.told = told.severity;
        entry.told_at = told.time;
        receipt.told.push_back(told);
        return;
      }
      if (std::exchange(entry.told, std::nullopt)) receipt.ended.push_back(told);
      // It may have come back while its end was on the way.
      if (entry.alert->state != Alert::State::resolved) entry.advance(route_, entry.alert);
    });
    finish();
    return receipt;
  }

  void failed(Setback setback) override {
    sending_->group.hold(setback.until);
    if (setback.kind != Setback::Kind::unavailable) refused_.insert(sending_);
    finish();
  }

  bool holds_refused() const override { return !refused_.empty(); }

  std::vector<Standing> standings() const override {
    std::vector<Standing> all;
    for (const auto& [id, entry] : entries_) all.push_back(static_cast<const Standing&>(entry));
    return all;
  }

 private:
  struct Slot {
    const Cause* cause = nullptr;
    Group group;
    double due = Group::never;
    bool touched = false;
  };

  struct Entry : Standing {
    Slot* slot = nullptr;
    std::optional<Role> role;
    bool in_flight = false;  // So it is kept, whatever becomes of it.
  };

  using Schedule = std::set<std::pair<double, Slot*>>;

  Schedule& schedule_of(const Slot& slot) { return schedules_.at(static_cast<size_t>(slot.cause->severity)); }

  void touch(Slot& slot) {
    if (std::exchange(slot.touched, true)) return;
    touched_.push_back(&slot);
    empty_.erase({slot.due, &slot});
  }

  // The members whose standing the notice under way changes.
  template <typename Visit>
  void for_each_sent(Visit visit) {
    for (const auto* members : {&notice_.firing, &notice_.resolved, &notice_.missed})
      for (const Member& member : *members)
        if (notice_.repeat || member.change != Change::none) visit(entries_.at(member.alert->id), member);
  }

  void finish() {
    for_each_sent([&](Entry& entry, const Member&) {
      entry.in_flight = false;
      settle(entry);
    });
    touch(*std::exchange(sending_, nullptr));
    notice_ = {};
  }

  static bool belongs(const Alert& alert, const Cause& cause) {
    return alert.cluster == cause.cluster && alert.finding.rule == cause.rule && alert.finding.code == cause.code &&
           alert.simulated == cause.simulated;
  }

  void join(Entry& entry, Role role) {
    const Alert& alert = *entry.alert;
    const auto place =
        slots_.try_emplace({alert.cluster, alert.finding.rule, alert.finding.code, role.severity, alert.simulated});
    Slot& slot = place.first->second;
    slot.cause = &place.first->first;
    touch(slot);
    if (role.change == Change::missed) {
      const bool important = role.severity == Severity::critical || !slot.group.has_missed();
      if (!entry.in_flight && !room_for_missed(missed_, important)) {
        ++dropped_;
        return;
      }
      ++missed_;
    }
    slot.group.join(entry, role);
    entry.slot = &slot;
    entry.role = role;
  }

  void leave(Entry& entry) {
    if (entry.role->change == Change::missed) --missed_;
    entry.slot->group.leave(entry.alert->id);
    touch(*std::exchange(entry.slot, nullptr));
    entry.role.reset();
  }

  // Moves it to the group where it now belongs, or forgets it.
  void settle(Entry& entry) {
    const std::optional<Role> role = role_of(entry, route_);
    if (entry.role && role == entry.role && belongs(*entry.alert, *entry.slot->cause)) return;
    if (entry.role) leave(entry);
    if (role) join(entry, *role);
    if (!entry.role && !entry.in_flight && entry.alert->state != Alert::State::silenced)
      entries_.erase(entries_.find(entry.alert->id));
  }

  Route route_;
  std::string public_url_;
  std::unordered_map<int64_t, Entry> entries_;
  std::map<Cause, Slot> slots_;
  std::vector<Slot*> touched_;
  std::array<Schedule, severity_names.size()> schedules_;  // The worst that is due goes first.
  Schedule empty_;
  std::set<Slot*> refused_;
  Slot* sending_ = nullptr;
  Notice notice_;
  size_t missed_ = 0;
  size_t dropped_ = 0;
};

}  // namespace

std::unique_ptr<Outbox> grouping_outbox(const Route& route, const std::string& public_url) {
  return std::make_unique<GroupingOutbox>(route, public_url);
}

}  // namespace gpuvigil::alerts
