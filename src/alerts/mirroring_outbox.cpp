#include <cmath>
#include <set>
#include <unordered_map>

#include "alerts/forms.hpp"
#include "alerts/outbox.hpp"

namespace gpuvigil::alerts {
namespace {

constexpr double refresh_seconds = 60;
constexpr double lifetime_seconds = 360;  // Outlasts a restart of the hub, and Alertmanager's usual group_interval.
constexpr size_t largest_batch = 256;
constexpr size_t most_batch_bytes = size_t{512} << 10U;  // Proxies often refuse more than 1 MiB.
constexpr double at_once = -1;

class MirroringOutbox final : public Outbox {
 public:
  MirroringOutbox(Route route, std::string public_url) : route_(std::move(route)), public_url_(std::move(public_url)) {}

  void restore(Standing standing) override {
    Entry& entry = entries_[standing.alert->id];
    static_cast<Standing&>(entry) = std::move(standing);
    if (entry.told) entry.shown = with_severity(entry.alert, *entry.told);
    settle(entry, at_once);
  }

  void update(AlertPtr alert) override {
    Entry& entry = entries_[alert->id];
    entry.advance(route_, std::move(alert));
    if (!entry.in_flight) settle(entry, entry.due.value_or(at_once));
  }

  std::optional<std::string> next(Now now) override {
    std::string body;
    size_t limit = largest_batch;
    for (const auto& [due, id] : schedule_) {
      if (due > now.uptime || body.size() > most_batch_bytes) break;
      Entry& entry = entries_.at(id);
      limit = std::min(limit, entry.batch_limit);
      if (sent_.size() >= limit) break;
      write(entry, now.unix_time, body);
      entry.in_flight = true;
      sent_.push_back({entry.alert, fires(entry)});
    }
    if (sent_.empty()) return std::nullopt;
    body.front() = '[';
    return body + ']';
  }

  Receipt delivered(Now now) override {
    Receipt receipt;
    // All are refreshed at the same times, so that they fill their batches.
    const double refresh = (std::floor(now.uptime / refresh_seconds) + 1) * refresh_seconds;
    for (const auto& [alert, firing] : std::exchange(sent_, {})) {
      Entry& entry = entries_.at(alert->id);
      const auto told = firing ? std::optional(alert->finding.severity) : std::nullopt;
      if (told != entry.told) {
        (told ? receipt.told : receipt.ended)
            .push_back({route_.name, alert->id, told ? *told : *entry.told, now.unix_time});
        entry.told_at = now.unix_time;
      }
      entry.told = told;
      entry.shown = firing ? alert : nullptr;
      entry.owed.reset();
      entry.in_flight = false;
      entry.batch_limit = largest_batch;
      refused_.erase(alert->id);
      settle(entry, refresh);
    }
    return receipt;
  }

  void failed(Setback setback) override {
    const auto batch = std::exchange(sent_, {});
    for (const Sent& sent : batch) {
      Entry& entry = entries_.at(sent.alert->id);
      entry.in_flight = false;
      // Halving finds the one alert, or the size, that is refused, and lets the others through.
      if (setback.kind == Setback::Kind::bad_content) entry.batch_limit = (batch.size() + 1) / 2;
      if (setback.kind != Setback::Kind::unavailable) refused_.insert(sent.alert->id);
      settle(entry, setback.kind == Setback::Kind::unavailable ? *entry.due : setback.until);
    }
  }

  bool holds_refused() const override { return !refused_.empty(); }

  std::vector<Standing> standings() const override {
    std::vector<Standing> all;
    for (const auto& [id, entry] : entries_) all.push_back(static_cast<const Standing&>(entry));
    return all;
  }

 private:
  struct Entry : Standing {
    AlertPtr shown;  // The version that Alertmanager has.
    std::optional<double> due;
    size_t batch_limit = largest_batch;
    bool in_flight = false;
    bool missed = false;
  };

  struct Sent {
    AlertPtr alert;
    bool firing = false;
  };

  static AlertPtr with_severity(const AlertPtr& alert, Severity severity) {
    if (alert->finding.severity == severity) return alert;
    auto copy = std::make_shared<Alert>(*alert);
    copy->finding.severity = severity;
    return copy;
  }

  bool fires(const Entry& entry) const {
    const Alert& alert = *entry.alert;
    return (alert.state == Alert::State::firing || alert.state == Alert::State::acknowledged) &&
           takes(route_, alert, alert.finding.severity);
  }

  void write(const Entry& entry, double unix_time, std::string& body) const {
    const Alert& alert = *entry.alert;
    const auto add = [&](const Alert& version, double ends, const std::string& ending) {
      body.append(",").append(alertmanager_alert(version, public_url_, ends, ending));
    };
    if (entry.shown && (!fires(entry) || !same_labels(*entry.shown, alert))) {
      add(*entry.shown, std::min(alert.resolved.value_or(unix_time), unix_time),
          alert.state == Alert::State::silenced ? "it is silenced in gpuvigil" : ending_text(alert));
    }
    if (fires(entry)) add(alert, unix_time + lifetime_seconds, "");
    // Alertmanager tells nobody of an alert that is over when it arrives, so this one fires until it expires.
    if (entry.missed) add(*with_severity(entry.alert, *entry.owed), unix_time + lifetime_seconds, ending_text(alert));
  }

  // Schedules it for `usual`, or sooner if Alertmanager is wrong about it, or forgets it.
  void settle(Entry& entry, double usual) {
    const int64_t id = entry.alert->id;
    const bool firing = fires(entry);
    if (entry.due) schedule_.erase({*entry.due, id});
    entry.due.reset();
    missed_ -= entry.missed ? 1 : 0;
    entry.missed = !firing && !entry.shown && entry.owed && room_for_missed(missed_, entry.owed == Severity::critical);
    missed_ += entry.missed ? 1 : 0;
    if (firing || entry.shown || entry.missed) {
      const bool in_step = firing && entry.shown && same_labels(*entry.shown, *entry.alert);
      entry.due = in_step || refused_.contains(id) ? usual : at_once;
      schedule_.emplace(*entry.due, id);
      return;
    }
    refused_.erase(id);
    if (entry.alert->state != Alert::State::silenced) entries_.erase(id);
  }

  Route route_;
  std::string public_url_;
  std::unordered_map<int64_t, Entry> entries_;
  std::set<std::pair<double, int64_t>> schedule_;
  std::set<int64_t> refused_;
  std::vector<Sent> sent_;
  size_t missed_ = 0;
};

}  // namespace

std::unique_ptr<Outbox> mirroring_outbox(const Route& route, const std::string& public_url) {
  return std::make_unique<MirroringOutbox>(route, public_url);
}

}  // namespace gpuvigil::alerts
