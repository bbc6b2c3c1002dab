#include "telemetry/sender.hpp"

#include <algorithm>
#include <utility>

#include "telemetry/write_request.hpp"

namespace gpuvigil::telemetry {
namespace {

constexpr size_t values_a_request = 10'000;
constexpr double call_seconds = 30;
constexpr double first_wait = 0.25;
constexpr double longest_wait = 30;
constexpr double longest_asked_wait = 300;

// Prometheus 2.42 answers 500 to a sample that is too old, which would hold up all behind it for ever.
constexpr uint64_t most_turns_of_500 = 600;

// VictoriaMetrics takes some seconds to make a sample searchable.
constexpr uint64_t turns_remembered = 20;
constexpr size_t most_remembered = 256;

size_t cost_of(const Parcel& parcel) { return parcel.ends_track() ? 3 * summary_fields.size() : parcel.block.values; }

}  // namespace

double retry_wait(const Result<net::Answer>& answer, double backoff_seconds) {
  const double asked = answer ? std::min(answer->retry_after.value_or(0), longest_asked_wait) : 0;
  return std::max(asked, backoff_seconds);
}

Sender::Sender(net::Loop& loop, net::Worker& worker, Endpoint endpoint, size_t most_bytes)
    : loop_(loop),
      worker_(worker),
      endpoint_(std::move(endpoint)),
      client_(loop, endpoint_.url, endpoint_.tls),
      most_bytes_(most_bytes) {}

void Sender::push(Parcel parcel) {
  queued_bytes_ += parcel.memory();
  queued_cost_ += cost_of(parcel);
  queue_.push_back(std::move(parcel));
  ++pushed_;
  for (; queued_bytes_ > most_bytes_; queue_.pop_front()) {
    queued_bytes_ -= queue_.front().memory();
    queued_cost_ -= cost_of(queue_.front());
    figures_.remote_values_dropped += queue_.front().block.values;
    if (figures_.problem.empty())
      figures_.problem = endpoint_.url.origin() + " takes history more slowly than it comes, so some is dropped";
  }
  if (queued_cost_ >= values_a_request) start();
}

void Sender::start() {
  if (batch_ || queue_.empty()) return;
  batch_start_ = pushed_ - queue_.size();
  std::vector<Parcel> parcels;
  size_t cost = 0;
  for (; !queue_.empty() && cost < values_a_request; queue_.pop_front()) {
    queued_bytes_ -= queue_.front().memory();
    cost += cost_of(parcels.emplace_back(std::move(queue_.front())));
  }
  queued_cost_ -= cost;
  batch_ = std::make_shared<const std::vector<Parcel>>(std::move(parcels));
  worker_.ask([batch = batch_] { return write_request(*batch); },
              [this](std::string body) {
                body_ = std::move(body);
                send();
              });
}

void Sender::flush(std::function<void()> done) {
  flushes_.emplace_back(pushed_, std::move(done));
  start();
  wake_flushes();
}

void Sender::collect(GpuKey gpu, std::vector<Block>& blocks) const {
  const auto search = [&](const auto& parcels) {
    for (const Parcel& parcel : parcels)
      if (parcel.block.gpu == gpu && !parcel.ends_track()) blocks.push_back(parcel.block);
  };
  for (const auto& [turn, batch] : recent_) search(*batch);
  if (batch_) search(*batch_);
  search(queue_);
}

void Sender::tend() {
  ++turn_;
  while (!recent_.empty() && recent_.front().first + turns_remembered < turn_) recent_.pop_front();
  start();
}

void Sender::count(Figures& figures) const {
  figures.remote_values_sent += figures_.remote_values_sent;
  figures.remote_values_dropped += figures_.remote_values_dropped;
  figures.remote_retries += figures_.remote_retries;
  if (failing_since_)
    figures.retrying_seconds = std::max(figures.retrying_seconds.value_or(0), turn_ - *failing_since_);
  if (!figures_.problem.empty()) figures.problem = "remote write: " + figures_.problem;
}

void Sender::send() {
  waiting_ = false;
  net::Call call{.method = "POST", .headers = endpoint_.headers, .body = body_, .seconds = call_seconds};
  call.headers.emplace_back("Content-Encoding", "snappy");
  call.headers.emplace_back("Content-Type", "application/x-protobuf");
  call.headers.emplace_back("X-Prometheus-Remote-Write-Version", "0.1.0");
  client_.send(std::move(call), [this](const Result<net::Answer>& answer) { answered(answer); });
}

void Sender::answered(const Result<net::Answer>& answer) {
  const bool taken = answer && answer->status / 100 == 2;
  figures_.problem = taken ? "" : endpoint_.explain(answer);
  erring_since_ = answer && answer->status == 500 ? std::optional(erring_since_.value_or(turn_)) : std::nullopt;
  waiting_ = (!answer || answer->status >= 500 || answer->status == 429) &&
             turn_ - erring_since_.value_or(turn_) < most_turns_of_500;
  failing_since_ = waiting_ ? std::optional(failing_since_.value_or(turn_)) : std::nullopt;
  if (waiting_) {
    retry_ = loop_.after(retry_wait(answer, backoff_.next(first_wait, longest_wait)), [this] {
      ++figures_.remote_retries;
      send();
    });
    return wake_flushes();
  }
  backoff_.reset();
  erring_since_.reset();
  const Batch batch = std::exchange(batch_, nullptr);
  for (const Parcel& parcel : *batch)
    (taken ? figures_.remote_values_sent : figures_.remote_values_dropped) += parcel.block.values;
  if (taken) recent_.emplace_back(turn_, batch);
  if (recent_.size() > most_remembered) recent_.pop_front();
  if (queued_cost_ >= values_a_request || !flushes_.empty()) start();
  wake_flushes();
}

void Sender::wake_flushes() {
  const uint64_t gone = batch_ ? batch_start_ : pushed_ - queue_.size();
  std::vector<std::function<void()>> due;
  for (; !flushes_.empty() && (waiting_ || flushes_.front().first <= gone); flushes_.pop_front())
    due.push_back(std::move(flushes_.front().second));
  for (const auto& done : due) done();
}

}  // namespace gpuvigil::telemetry
