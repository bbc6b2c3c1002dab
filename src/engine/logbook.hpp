#pragma once

#include <map>
#include <utility>
#include <vector>

#include "health/settings.hpp"
#include "model/history.hpp"

namespace gpuvigil::engine {

// For a log that is read anew: drops the events whose own times lie before a reset that covers them.
void drop_before_resets(std::vector<Event>& events, const std::vector<Act>& resets, double unix_time_of_boot);

// Keeps the events of a followed kernel log and of NVML, each once, for as long as they stand. However many come, its
// size is bounded. Times are the machine's uptime.
class Bookkeeper {
 public:
  explicit Bookkeeper(Logbook saved = {}) : book_(std::move(saved)) {}

  Logbook& book() { return book_; }
  const Logbook& book() const { return book_; }

  // The node's own GPUs, whose events no others may crowd out.
  void set_own(const std::vector<GpuId>& gpus) { own_ = gpus; }

  // Adds the events of lines that were not added before. True if one of them is no repeat.
  bool add_logged(Observation log, double now, const health::Settings& settings);

  // An Xid from NVML. It counts only if no line tells of it within `patience` seconds, since the line says more.
  void add_signalled(const GpuId& gpu, unsigned code, double now, double patience);

  // Counts the signals whose time is up, and drops the events that have passed. True if an event came or went.
  bool settle(double now, double unix_time, const health::Settings& settings);

  // The GPUs have been read in full since `when`. Drops the earlier events that the readings show to be over.
  void confirm(const Observation& node, double when, const health::Settings& settings);

  // Drops the events that the reset ends. It was made at `when`.
  void forget(const Act& reset, double when);

  // The Xids counted since this was last called.
  std::vector<XidCount> take_fresh_counts() { return std::exchange(fresh_, {}); }

  // The events that stand, and the GPUs that the log names for them.
  Observation log() const;

 private:
  // Lines and signals of one Xid on one GPU that have not found their twin.
  struct Unpaired {
    uint64_t lines = 0;
    uint64_t waiting = 0;  // Signals not counted yet.
    uint64_t counted = 0;
    double due = 0;
    double last = 0;
  };

  bool add(Event event, const health::Settings& settings);
  void pair_lines(const Event& event, double now);
  void count(PciAddress pci, unsigned code, uint64_t times);

  bool is_own(const std::optional<PciAddress>& pci) const;

  Logbook book_;
  std::vector<GpuId> own_;
  std::map<std::pair<PciAddress, unsigned>, Unpaired> unpaired_;
  std::vector<XidCount> fresh_;
};

}  // namespace gpuvigil::engine
