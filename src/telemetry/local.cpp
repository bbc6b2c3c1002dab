#include "telemetry/local.hpp"

#include <algorithm>
#include <utility>

#include "telemetry/lookup.hpp"

namespace gpuvigil::telemetry {
namespace {

// Enough for all that 100,000 tracks hold when they are dropped together.
constexpr size_t most_queued_bytes = 128 * mib;
constexpr size_t largest_outbox = mib;
constexpr size_t most_queries = 256;

}  // namespace

Local::Local(net::Loop& loop, Shelf shelf)
    : intake_(five_minutes, [this](Parcel parcel) { take(std::move(parcel)); }),
      store_(std::move(shelf)),
      stored_(store_.figures()),
      worker_(loop) {}

Local::~Local() { write(); }

void Local::tend(int64_t now) {
  now_ = now;
  intake_.sweep(now);
  if (std::exchange(tending_, true)) return;
  write();
  on_store([this, now] { store_.tend(now); }, [this] { tending_ = false; });
}

void Local::query(Query query, std::function<void(Result<Series>)> done) {
  if (queries_ >= most_queries) return done(fail("too many queries of history are waiting for the disk. Try again"));
  ++queries_;
  const GpuKey gpu = key_of(query.uuid);
  std::vector<Block> unwritten;
  std::ranges::copy_if(outbox_, std::back_inserter(unwritten), [&](const Block& block) { return block.gpu == gpu; });
  std::ranges::move(intake_.held(gpu), std::back_inserter(unwritten));
  worker_.ask([this, query = std::move(query),
               unwritten = std::move(unwritten)] { return look_up(store_.shelf(), query, unwritten); },
              [this, done = std::move(done)](Series series) {
                --queries_;
                done(std::move(series));
              });
}

void Local::count(Figures& figures) const {
  figures.bytes += stored_.bytes;
  figures.values_written += stored_.values_written;
  figures.bytes_written += stored_.bytes_written;
  figures.values_dropped += stored_.values_dropped + values_dropped_;
  if (!stored_.problem.empty()) figures.problem = stored_.problem;
  if (overrun_)
    figures.problem = "the disk takes history more slowly than it comes. Use a faster disk, or remote write";
}

void Local::shed(std::function<void()> done) {
  on_store([this] { store_.shed(); }, std::move(done));
}

void Local::take(Parcel parcel) {
  if (parcel.ends_track()) return;
  overrun_ = queued_bytes_ > most_queued_bytes;
  if (overrun_) {
    values_dropped_ += parcel.block.values;
    return;
  }
  outbox_bytes_ += parcel.memory();
  outbox_.push_back(std::move(parcel.block));
  if (outbox_bytes_ >= largest_outbox) write();
}

// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a std::function that is moved.
void Local::write(std::function<void()> done) {
  if (outbox_.empty() && !done) return;
  // Before the first turn, the samples tell the time.
  const int64_t now = now_ != 0 || outbox_.empty() ? now_ : std::ranges::max(outbox_, {}, &Block::last).last;
  queued_bytes_ += outbox_bytes_;
  on_store(
      [this, now, blocks = std::exchange(outbox_, {}), bytes = std::exchange(outbox_bytes_, 0)]() mutable {
        store_.write(std::move(blocks), now);
        queued_bytes_ -= bytes;
      },
      std::move(done));
}

void Local::flush_from(GpuKey from, std::function<void()> done) {
  const auto next = intake_.drain(from);
  write([this, next, done = std::move(done)] { next ? flush_from(*next, done) : done(); });
}
// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

void Local::on_store(std::function<void()> work, std::function<void()> done) {
  worker_.ask(
      [this, work = std::move(work)] {
        work();
        return store_.figures();
      },
      [this, done = std::move(done)](Figures figures) {
        stored_ = std::move(figures);
        if (done) done();
      });
}

}  // namespace gpuvigil::telemetry
