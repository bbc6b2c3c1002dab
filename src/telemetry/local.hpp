#pragma once

#include <atomic>
#include <vector>

#include "net/worker.hpp"
#include "telemetry/keeper.hpp"
#include "telemetry/store.hpp"

namespace gpuvigil::telemetry {

// History on this disk. Writes and queries take turns on one thread, so a query finds each block either on the shelf
// or among those that were in memory when it was asked.
class Local final : public Keeper {
 public:
  Local(net::Loop& loop, Shelf shelf);
  ~Local() override;

  Intake& intake() override { return intake_; }
  void tend(int64_t now) override;
  void query(Query query, std::function<void(Result<Series>)> done) override;
  void flush(std::function<void()> done) override { flush_from(Intake::first_key, std::move(done)); }
  void count(Figures& figures) const override;

  void shed(std::function<void()> done);

 private:
  void take(Parcel parcel);
  void write(std::function<void()> done = {});
  void flush_from(GpuKey from, std::function<void()> done);
  void on_store(std::function<void()> work, std::function<void()> done);

  Intake intake_;
  std::vector<Block> outbox_;
  size_t outbox_bytes_ = 0;
  std::atomic<size_t> queued_bytes_ = 0;
  size_t queries_ = 0;
  bool tending_ = false;
  bool overrun_ = false;
  int64_t now_ = 0;
  uint64_t values_dropped_ = 0;
  Store store_;  // The worker's.
  Figures stored_;
  net::Worker worker_;
};

}  // namespace gpuvigil::telemetry
