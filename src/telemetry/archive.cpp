#include "telemetry/archive.hpp"

#include <fmt/core.h>

#include <cmath>

#include "telemetry/local.hpp"
#include "telemetry/remote.hpp"

namespace gpuvigil::telemetry {

struct Archive::Track {
  Track() = default;
  Track(const Track&) = delete;
  Track& operator=(const Track&) = delete;
  ~Track() {
    for (const auto& [intake, handle] : lanes) intake->leave(handle);
  }

  std::vector<std::pair<Intake*, Intake::Handle>> lanes;  // One for each keeper.
  int64_t last = 0;
};

namespace {

// A sample that is further ahead of the clock was taken before the clock was set back.
constexpr int64_t furthest_ahead = minute;
constexpr int64_t latest_time = int64_t{1} << 35U;

class Keepers final : public Archive {
 public:
  Keepers(net::Loop& loop, std::unique_ptr<Local> local, std::unique_ptr<Keeper> remote, bool remote_answers)
      : loop_(loop), local_(local.get()), answering_(remote && (remote_answers || !local) ? remote.get() : local_) {
    if (remote) keepers_.push_back(std::move(remote));
    if (local) keepers_.push_back(std::move(local));
  }

  std::shared_ptr<Track> track(Subject subject) override {
    const GpuKey gpu = key_of(subject.uuid);
    const auto shared = std::make_shared<const Subject>(std::move(subject));
    auto made = std::make_shared<Track>();
    for (const auto& keeper : keepers_) made->lanes.emplace_back(&keeper->intake(), keeper->intake().join(gpu, shared));
    return made;
  }

  void add(Track& track, int64_t time, const GpuSummary& summary) override {
    if (time < raw_step || time > latest_time || count_values(summary) == 0) return;
    time = round_down(time, raw_step);
    const bool set_back = track.last > now_ + furthest_ahead && time <= now_ + furthest_ahead;
    if (time <= track.last && !set_back) return;
    track.last = time;
    for (const auto& [intake, handle] : track.lanes) intake->add(handle, time, summary);
  }

  void tend(double now) override {
    now_ = std::llround(std::floor(now));
    for (const auto& keeper : keepers_) keeper->tend(now_);
  }

  void query(Query query, std::function<void(Result<Series>)> done) override {
    if (answering_ != nullptr) return answering_->query(std::move(query), std::move(done));
    later([done = std::move(done), step = aligned(query).step] { done(Series{.step = step}); });
  }

  void shed(std::function<void()> done) override {
    local_ != nullptr ? local_->shed(std::move(done)) : later(std::move(done));
  }

  void flush(std::function<void()> done) override {
    if (keepers_.empty()) return later(std::move(done));
    const auto left = std::make_shared<size_t>(keepers_.size());
    for (const auto& keeper : keepers_)
      keeper->flush([left, done] {
        if (--*left == 0 && done) done();
      });
  }

  Figures figures() const override {
    Figures figures;
    for (const auto& keeper : keepers_) keeper->count(figures);
    return figures;
  }

 private:
  void later(std::function<void()> done) {
    loop_.defer([alive = std::weak_ptr(alive_), done = std::move(done)] {
      if (!alive.expired() && done) done();
    });
  }

  net::Loop& loop_;
  Local* local_;
  Keeper* answering_;
  std::vector<std::unique_ptr<Keeper>> keepers_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  int64_t now_ = 0;
};

}  // namespace

Result<void> check_settings(const Settings& settings) {
  if (settings.most_mib > 0 && settings.most_mib < 1)
    return fail("history.most_mib must be at least 1, or 0 to keep no history on this disk");
  return {};
}

Result<std::unique_ptr<Archive>> Archive::open(net::Loop& loop, const std::filesystem::path& data_dir,
                                               const Settings& settings) {
  if (auto checked = check_settings(settings); !checked) return std::unexpected(checked.error());
  std::unique_ptr<Keeper> remote;
  if (settings.remote_write) {
    auto opened = open_remote(loop, settings);
    if (!opened) return std::unexpected(opened.error());
    remote = std::move(*opened);
  }
  std::unique_ptr<Local> local;
  if (settings.most_mib > 0 && (!remote || settings.keep_local)) {
    auto shelf = Shelf::open(history_folder(data_dir), settings);
    if (!shelf) return std::unexpected(shelf.error());
    local = std::make_unique<Local>(loop, std::move(*shelf));
  }
  return std::make_unique<Keepers>(loop, std::move(local), std::move(remote), settings.remote_query.has_value());
}

}  // namespace gpuvigil::telemetry
