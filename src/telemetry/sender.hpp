#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "net/backoff.hpp"
#include "net/worker.hpp"
#include "telemetry/endpoint.hpp"
#include "telemetry/intake.hpp"

namespace gpuvigil::telemetry {

// The seconds before a request is tried again: the backoff's, or more if the answer asks for it, up to five minutes.
double retry_wait(const Result<net::Answer>& answer, double backoff_seconds);

// Sends parcels by remote write, in order, on one connection. A request is tried until the engine takes it or refuses
// it for good, as ten minutes of 500 count too. Meanwhile the queue grows to its bound, and then loses its oldest.
class Sender {
 public:
  // Requests are encoded on the worker.
  Sender(net::Loop& loop, net::Worker& worker, Endpoint endpoint, size_t most_bytes);

  void push(Parcel parcel);

  // Sends what is queued, without waiting for a full request.
  void start();

  // Runs `done` when what is queued now has gone, or an attempt fails. That can be before this returns.
  void flush(std::function<void()> done);

  // Adds the GPU's blocks that the engine may not show yet: it lacks them, or has only just taken them.
  void collect(GpuKey gpu, std::vector<Block>& blocks) const;

  // Call it every second.
  void tend();

  void count(Figures& figures) const;

 private:
  using Batch = std::shared_ptr<const std::vector<Parcel>>;

  void send();
  void answered(const Result<net::Answer>& answer);
  void wake_flushes();

  net::Loop& loop_;
  net::Worker& worker_;
  Endpoint endpoint_;
  net::HttpClient client_;
  size_t most_bytes_;
  std::deque<Parcel> queue_;
  size_t queued_bytes_ = 0;
  size_t queued_cost_ = 0;
  uint64_t pushed_ = 0;
  Batch batch_;
  uint64_t batch_start_ = 0;  // How many parcels were pushed before its first.
  std::string body_;
  std::deque<std::pair<uint64_t, Batch>> recent_;  // With the turn in which each was taken.
  uint64_t turn_ = 0;
  std::deque<std::pair<uint64_t, std::function<void()>>> flushes_;  // With how many parcels each waits for.
  net::Backoff backoff_;
  net::Loop::Subscription retry_;
  bool waiting_ = false;
  std::optional<uint64_t> failing_since_;  // These are turns.
  std::optional<uint64_t> erring_since_;
  Figures figures_;
};

}  // namespace gpuvigil::telemetry
