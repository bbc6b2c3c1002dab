#include "telemetry/remote.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "model/text.hpp"
#include "os/clock.hpp"
#include "telemetry/remote_reader.hpp"
#include "telemetry/sender.hpp"

namespace gpuvigil::telemetry {
namespace {

// A GPU always goes by the same one, which keeps its series in order.
constexpr size_t sender_count = 4;
constexpr size_t most_unsent_bytes = size_t{128} << 20U;

constexpr std::array own_headers{"host",
                                 "user-agent",
                                 "content-type",
                                 "content-length",
                                 "content-encoding",
                                 "transfer-encoding",
                                 "x-prometheus-remote-write-version"};

Result<void> check_headers(const net::Parameters& headers) {
  for (const auto& [name, value] : headers) {
    if (std::ranges::count(own_headers, lower(name)) > 0)
      return fail(fmt::format("history.headers cannot set {}, which gpuvigil sets itself", name));
  }
  return {};
}

std::optional<net::Url> query_url(const Settings& settings) {
  constexpr std::string_view write_path = "/api/v1/write";
  if (settings.remote_query) return settings.remote_query;
  net::Url url = *settings.remote_write;
  if (!url.target.ends_with(write_path)) return std::nullopt;
  url.target.resize(url.target.size() - write_path.size() + 1);
  return url;
}

class Remote final : public Keeper {
 public:
  Remote(net::Loop& loop, const Settings& settings, const net::Tls& tls)
      : intake_(minute, [this](Parcel parcel) { sender_of(parcel.block.gpu).push(std::move(parcel)); }), worker_(loop) {
    for (size_t i = 0; i < sender_count; ++i)
      senders_.emplace_back(loop, worker_, Endpoint{*settings.remote_write, tls, settings.headers},
                            most_unsent_bytes / sender_count);
    if (const auto url = query_url(settings)) reader_.emplace(loop, Endpoint{*url, tls, settings.headers});
  }

  Intake& intake() override { return intake_; }

  void tend(int64_t now) override {
    now_ = now;
    intake_.sweep(now);
    for (Sender& sender : senders_) sender.tend();
  }

  void query(Query query, std::function<void(Result<Series>)> done) override {
    if (!reader_)
      return later([done = std::move(done)] {
        done(fail("history is in a remote engine, and history.remote_query does not say where to ask for it"));
      });
    const GpuKey gpu = key_of(query.uuid);
    std::vector<Block> unsent = intake_.held(gpu);
    sender_of(gpu).collect(gpu, unsent);
    int64_t now = now_ != 0 ? now_ : static_cast<int64_t>(os::Clock().unix_time());
    for (const Block& block : unsent) now = std::max(now, block.last);
    reader_->query(query, std::move(unsent), now, std::move(done));
  }

  void flush(std::function<void()> done) override {
    later([this, done = std::move(done)] { flush_from(Intake::first_key, done); });
  }

  void count(Figures& figures) const override {
    for (const Sender& sender : senders_) sender.count(figures);
  }

 private:
  Sender& sender_of(GpuKey gpu) { return senders_[static_cast<uint64_t>(gpu) % sender_count]; }

  void later(std::function<void()> work) {
    worker_.run([] {}, std::move(work));
  }

  void flush_from(GpuKey from, const std::function<void()>& done) {
    if (const auto next = intake_.drain(from)) return later([this, next, done] { flush_from(*next, done); });
    const auto left = std::make_shared<size_t>(sender_count);
    for (Sender& sender : senders_)
      sender.flush([this, left, done] {
        if (--*left == 0) later(done);
      });
  }

  Intake intake_;
  net::Worker worker_;
  std::deque<Sender> senders_;
  std::optional<RemoteReader> reader_;
  int64_t now_ = 0;
};

}  // namespace

Result<std::unique_ptr<Keeper>> open_remote(net::Loop& loop, const Settings& settings) {
  if (auto checked = check_headers(settings.headers); !checked) return std::unexpected(checked.error());
  if (settings.remote_query && settings.remote_query->target.contains('?'))
    return fail("history.remote_query is what stands before /api/v1/query_range, and cannot have parameters");
  net::Tls tls;
  if (settings.remote_write->tls || (settings.remote_query && settings.remote_query->tls)) {
    auto made = net::client_tls(settings.ca_file);
    if (!made) return fail("history.ca_file: " + made.error().message);
    tls = std::move(*made);
  }
  return std::make_unique<Remote>(loop, settings, tls);
}

}  // namespace gpuvigil::telemetry
