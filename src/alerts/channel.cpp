#include "alerts/channel.hpp"

#include <fmt/core.h>

namespace gpuvigil::alerts {
namespace {

constexpr double first_retry_seconds = 1;
constexpr double longest_retry_seconds = 60;
constexpr double refused_retry_seconds = 120;
constexpr double refused_pause_seconds = 2;  // Before something else is tried.
constexpr double slack_pace_seconds = 1;     // Slack's limit for one webhook.

// What failed waits this much longer than its route, so that a notice which breaks the receiver lets the others pass.
constexpr double give_way_seconds = 1;

}  // namespace

Channel::Channel(const Shared& shared, std::unique_ptr<Courier> courier)
    : shared_(shared), courier_(std::move(courier)), health_{courier_->route().name, courier_->route().kind} {
  fill_outbox({});
}

void Channel::fill_outbox(std::vector<Standing> standings) {
  const Route& route = courier_->route();
  outbox_ = route.kind == Route::Kind::alertmanager ? mirroring_outbox(route, shared_.public_url)
                                                    : grouping_outbox(route, shared_.public_url);
  for (Standing& standing : standings) {
    if (standing.owed && !takes(route, *standing.alert, *standing.owed)) standing.owed.reset();
    outbox_->restore(std::move(standing));
  }
  for (const auto& [id, alert] : shared_.open) outbox_->update(alert);
}

void Channel::change(std::unique_ptr<Courier> courier) {
  health_.kind = courier->route().kind;
  successor_ = std::move(courier);
  if (!courier_->busy()) take_successor();
}

void Channel::take_successor() {
  const bool same = successor_->route() == courier_->route();
  courier_ = std::move(successor_);  // Even for the same route, since its CA file has been read anew.
  if (same) return;
  fill_outbox(outbox_->standings());
  backoff_.reset();
  paused_until_ = next_beat_ = 0;
  beat_refused_ = false;
}

void Channel::tend(Now now) {
  now_ = now;
  if (successor_ && !courier_->busy()) take_successor();
  outbox_->observe(now);
  if (courier_->busy() || now.uptime < paused_until_) return;
  const Route& route = courier_->route();
  const bool beat_due = route.heartbeat_seconds > 0 && now.uptime >= next_beat_;
  // When both are due they take turns.
  if (!beat_due || beat_last_)
    if (auto body = outbox_->next(now)) return post(std::move(*body), false);
  if (beat_due) post(signal_body(Signal::heartbeat, route, shared_.public_url, now.unix_time), true);
}

void Channel::post(std::string body, bool beat) {
  beat_last_ = beat;
  if (courier_->route().kind == Route::Kind::slack) paused_until_ = now_.uptime + slack_pace_seconds;
  courier_->post(std::move(body), [this, beat](const std::optional<Failure>& failure) {
    failure ? failed(*failure, beat) : succeeded(beat);
  });
}

void Channel::succeeded(bool beat) {
  ++health_.delivered;
  backoff_.reset();
  Receipt receipt;
  if (beat) {
    next_beat_ = now_.uptime + courier_->route().heartbeat_seconds;
    beat_refused_ = false;
  } else {
    receipt = outbox_->delivered(now_);
  }
  if (!health_.problem.empty() && (unavailable_ || (!beat_refused_ && !outbox_->holds_refused()))) {
    health_.problem.clear();
    say("it delivers again");
  }
  if (shared_.hooks.delivered && !(receipt.told.empty() && receipt.ended.empty()))
    shared_.hooks.delivered(std::move(receipt.told), std::move(receipt.ended));
}

void Channel::failed(const Failure& failure, bool beat) {
  ++health_.failed;
  const bool unavailable = failure.kind == Setback::Kind::unavailable;
  const double pause = unavailable
                           ? std::max(backoff_.next(first_retry_seconds, longest_retry_seconds), failure.retry_after)
                           : refused_pause_seconds;
  paused_until_ = std::max(paused_until_, now_.uptime + pause);
  const double again = unavailable ? paused_until_ + give_way_seconds : now_.uptime + refused_retry_seconds;
  if (!beat) {
    outbox_->failed({failure.kind, again});
  } else if (!unavailable) {
    next_beat_ = again;
    beat_refused_ = true;
  }
  const bool news = health_.problem.empty() || unavailable != unavailable_;
  health_.problem = failure.problem;
  unavailable_ = unavailable;
  if (news) say(failure.problem + ". Notices wait, and are tried again");
}

void Channel::say(const std::string& text) const {
  if (shared_.hooks.say) shared_.hooks.say(fmt::format("alert route {}: {}", clipped(health_.name, 100), text));
}

}  // namespace gpuvigil::alerts
