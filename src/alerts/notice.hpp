#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <vector>

#include "alerts/outbox.hpp"

namespace gpuvigil::alerts {

// What the members of a group share. Simulated faults never share a notice with real ones.
struct Cause {
  std::string cluster;
  std::string rule;
  std::string code;
  Severity severity{};
  bool simulated = false;

  auto operator<=>(const Cause&) const = default;
};

// An alert as it is, against what the route was told.
enum class Change : uint8_t {
  none,
  opened,
  worsened,
  eased,
  resolved,  // Also one that has eased below the route's severities.
  missed,    // It ended before it could be told.
};

struct Member {
  AlertPtr alert;
  Change change{};
};

// What a webhook or Slack is told of one group. It has at least one member.
struct Notice {
  std::string id;
  Cause cause;
  bool repeat = false;
  std::vector<Member> firing;  // Those that changed come first.
  std::vector<Member> resolved;
  std::vector<Member> missed;
  size_t silenced = 0;  // Told before, and still open.
  size_t dropped = 0;   // Missed alerts of any group that the route had no room to keep.
};

// Whom some alerts affect. The counts are whole, and the lists are their sorted, printable starts.
struct Extent {
  size_t nodes = 0;
  size_t gpus = 0;
  size_t workloads = 0;
  std::vector<std::string> node_names;
  std::vector<std::string> workload_names;
};

Extent extent_of(const std::vector<Member>& members, size_t most_names);

// "100 nodes, 100 GPUs".
std::string size_text(const Extent& extent);

// One printable line.
std::string title(const Notice& notice);

// To the finding where there is only one, and otherwise to the fleet.
std::string link(const std::string& public_url, const Notice& notice);
std::string link(const std::string& public_url, const Alert& alert);

// Printable, and cut to about that many bytes.
std::string clipped(std::string_view text, size_t bytes);

// Parts of an alert as printable text of bounded size, which is empty where it has none.
std::string summary_text(const Alert& alert);  // "gpu-07: GPU 5 fell off the bus (Xid 79)".
std::string evidence_text(const Alert& alert);
std::string workloads_text(const Alert& alert);
std::string next_step_text(const Alert& alert);

// Why a route hears no more of it.
std::string ending_text(const Alert& alert);

inline constexpr std::string_view simulated_mark = "[SIMULATED] ";

}  // namespace gpuvigil::alerts
