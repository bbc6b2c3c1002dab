#pragma once

#include <map>
#include <optional>

#include "formats/boot_tracker.hpp"
#include "formats/kernel_events.hpp"
#include "formats/log_carrier.hpp"
#include "formats/parser.hpp"

namespace gpuvigil::formats {

// One host's kernel log, reduced as it streams by to its distinct events. Memory does not grow with the log.
class KernelLog {
 public:
  // `boot` is what the log's context says: `latest` where it says nothing.
  explicit KernelLog(Event::Boot boot = Event::Boot::latest) : boot_(boot) {}

  // True if the line is a log line, or holds a GPU event among other text.
  bool feed(const Line& line, const LogLine& log, Output& out);

  // Other text came between two lines, so they may be excerpts in any order.
  void interrupt() {
    boots_.interrupt();
    last_named_.reset();
  }

  // True when few more distinct events would fit.
  bool nearly_full() const;

  // Emits the log so far, if there was one, and forgets its events.
  void finish(Output& out);

 private:
  using Events = std::map<EventKey, Event>;

  void apply(BootTracker::Change change, const std::optional<WallTime>& when);
  bool read_driver_line(std::string_view message, const Line& line, const LogLine& log, const Moment& now, Output& out);
  void record(const EventLine& event, const Line& line, const LogLine& log, const Moment& now, Output& out);
  void name_gpu(Gpu gpu);
  void add_to_history(Event event);

  Event::Boot boot_;
  BootTracker boots_;
  Events latest_;
  Events earlier_;
  Observation node_;
  std::optional<PciAddress> last_named_;  // The GPU that a following line without an address is about.
  bool overflowed_ = false;
};

}  // namespace gpuvigil::formats
