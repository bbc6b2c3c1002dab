#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "model/observation.hpp"

// What is remembered of a watched node. All of it is bounded, and is saved.
namespace gpuvigil {

struct CounterPoint {
  double uptime = 0;
  double value = 0;
};

// The last minute of one error counter.
struct CounterTrail {
  GpuId gpu;
  std::string counter;
  std::vector<CounterPoint> points;
  unsigned parts = 0;  // The links that it is the sum of.
};

// A hardware fault that a reset or a reboot ended.
struct PastFault {
  std::string uuid;
  std::string kind;
  std::string summary;
  double time = 0;
  bool returned = false;  // This one came once too often, and condemns the GPU.
};

// What rules keep from one observation to the next.
struct RuleMemory {
  std::vector<CounterTrail> trails;
  std::vector<GpuId> roster;  // The GPUs that the node should have.
  unsigned gpus_on_bus = 0;   // When it last had them all.
  std::vector<PastFault> faults;
  std::vector<Act> resets;  // The last of each subject in this boot.
};

// What one rule keeps reporting, before it is folded and whether or not it has lasted long enough to count.
struct Condition {
  Finding finding;
  double age = 0;     // Seconds since it was first seen.
  double seen = 0;    // Of those, the seconds in which it was.
  double absent = 0;  // Seconds since it was last seen.
  bool open = false;
  bool after_reset = false;  // Its GPU was reset since it was last seen, so one clean sample ends it.
};

struct History {
  std::string boot;
  std::optional<double> last_step;  // Uptime. None after a restart, so that time unwatched counts for nothing.
  uint64_t last_id = 0;
  std::vector<Condition> conditions;
  std::vector<Finding> open;    // Worst first.
  std::vector<Finding> closed;  // Oldest first.
  RuleMemory memory;
};

// How far a kernel log has been read.
struct LogCursor {
  std::string path;
  std::optional<uint64_t> sequence;  // Of the last record of /dev/kmsg.
  uint64_t inode = 0;
  uint64_t offset = 0;
  uint64_t line = 0;
  std::string tail;       // The bytes before the offset, which tell whether it is still the same file.
  uint64_t overruns = 0;  // In this boot.
};

struct XidCount {
  PciAddress pci;
  unsigned code = 0;  // 0 stands for all codes past the most that are told apart.
  uint64_t count = 0;
};

// What holds for this boot alone: what the kernel log and NVML's events have said, and how the GPUs stand.
struct Logbook {
  LogCursor cursor;
  std::vector<Event> events;  // Those that still stand.
  std::vector<GpuId> named;   // By the log itself.
  std::vector<XidCount> counts;
  std::vector<Gpu> gpus;      // Their labels, by index.
  double released_until = 0;  // Uptime.
};

}  // namespace gpuvigil
