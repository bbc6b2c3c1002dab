#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu.hpp"

namespace gpuvigil {

// A wall-clock time as a log printed it, in the log's own zone.
struct WallTime {
  double seconds_in_year = 0;
  std::optional<int> year;  // Classic syslog prints none.
  bool iso = false;         // Logs of different styles are often in different zones.

  bool operator==(const WallTime&) const = default;
};

// `to` minus `from`. Without both years, it is the shorter way round the calendar.
double seconds_between(const WallTime& from, const WallTime& to);

// When a line was logged, by whichever clocks its carrier shows.
struct Moment {
  std::optional<double> uptime;
  std::optional<WallTime> wall;
  uint64_t line = 0;

  bool operator==(const Moment&) const = default;
};

// `to` minus `from`, by a clock that both have.
std::optional<double> seconds_between(const Moment& from, const Moment& to);

enum class EventKind : uint8_t { xid, sxid, off_bus, init_failed, aer, api_mismatch };

// The codes of events that have no number of their own.
inline constexpr unsigned init_unpowered = 1;
inline constexpr unsigned init_probe_failed = 2;
inline constexpr unsigned aer_not_recovered = 1;

// The severity that the line itself prints.
enum class Printed : uint8_t { nothing, corrected, nonfatal, fatal };

// What makes two log lines repeats of one event.
struct EventKey {
  EventKind kind{};
  std::optional<PciAddress> pci;
  unsigned code = 0;
  Printed printed = Printed::nothing;
  unsigned subcode = 0;  // Xid 144 to 150: bits 20-25 of the interrupt word. Xid 154: the new recovery action.
                         // Xid 45: the Xid that caused it.
  uint32_t status = 0;   // Xid 144 to 150: the error status word.
  std::string unit;      // Xid 144 to 150: the NVLink unit. AER: the device's driver.
  bool detail = false;   // The line adds to an event that another line reports, or has lost its own detail.
  bool reset_now = false;
  bool drain_and_reset = false;
  bool already_pending = false;  // Xid 64 about a row whose repair is queued.
  bool injected = false;
  bool user_space = false;  // A program wrote the line, not the kernel.
  bool gauge = false;       // An exporter's last Xid, whose age is unknown.

  auto operator<=>(const EventKey&) const = default;
};

// All repeats of one event in one boot, or in all earlier boots. Its size is bounded however long the log is.
struct Event {
  enum class Boot : uint8_t {
    current,   // The source holds this boot only.
    latest,    // The last boot in a source that may hold many.
    doubtful,  // The driver was loaded afterwards, and the log cannot show whether that was a boot.
    earlier,
  };

  EventKey key;
  GpuId gpu;  // For sources that know more than the address.
  Boot boot = Boot::latest;
  uint64_t count = 0;
  unsigned boots = 1;
  std::optional<WallTime> boot_began;  // Where the log shows it.
  Moment first;
  Moment last;
  std::vector<Evidence> evidence;  // The first few lines.
  std::vector<Process> processes;  // The first few named. They may be bystanders.
  double heard = 0;                // Where a log is followed: the machine's uptime at the last repeat.
  bool after_readings = false;     // Its GPU has not been read in full since, so no reading can overrule it.

  bool operator==(const Event&) const = default;
};

// Adds later lines of the same event.
void add_repeats(Event& event, const Event& later);

inline constexpr size_t most_listed_processes = 32;

// Adds `process` unless it is listed, or the list is full.
void note_process(std::vector<Process>& processes, const Process& process);

}  // namespace gpuvigil
