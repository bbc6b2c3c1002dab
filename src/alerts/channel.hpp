#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "alerts/courier.hpp"
#include "alerts/outbox.hpp"
#include "net/backoff.hpp"

namespace gpuvigil::alerts {

// What all routes share. It outlives them.
struct Shared {
  std::string public_url;
  Alerter::Hooks hooks;
  std::unordered_map<int64_t, AlertPtr> open;
};

// One route at work: it hands what is due to the courier, paces the retries, beats, and keeps the route's health.
class Channel {
 public:
  Channel(const Shared& shared, std::unique_ptr<Courier> courier);

  // Takes the courier's route, once the call under way has ended.
  void change(std::unique_ptr<Courier> courier);

  // Starts at most one call.
  void tend(Now now);

  Outbox& outbox() { return *outbox_; }
  const RouteHealth& health() const { return health_; }

 private:
  void take_successor();
  void fill_outbox(std::vector<Standing> standings);
  void post(std::string body, bool beat);
  void succeeded(bool beat);
  void failed(const Failure& failure, bool beat);
  void say(const std::string& text) const;

  const Shared& shared_;
  std::unique_ptr<Courier> courier_;
  std::unique_ptr<Courier> successor_;
  std::unique_ptr<Outbox> outbox_;
  RouteHealth health_;
  net::Backoff backoff_;
  Now now_;
  double paused_until_ = 0;
  double next_beat_ = 0;
  bool beat_last_ = false;
  bool beat_refused_ = false;
  bool unavailable_ = false;  // The problem that was last said.
};

}  // namespace gpuvigil::alerts
