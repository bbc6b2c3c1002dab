#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/event.hpp"
#include "model/gpu.hpp"
#include "model/slowness.hpp"

namespace gpuvigil {

// Each is ordered from mildest to worst.
enum class Severity : uint8_t { info, warning, critical };
enum class Status : uint8_t { ok, unknown, warning, critical };
enum class Action : uint8_t { none, watch, restart_app, inspect, reset_gpu, reboot_node, replace_gpu };

inline constexpr std::array<std::string_view, 3> severity_names{"info", "warning", "critical"};
inline constexpr std::array<std::string_view, 4> status_names{"ok", "unknown", "warning", "critical"};
inline constexpr std::array<std::string_view, 7> action_names{"none",      "watch",       "restart-app", "inspect",
                                                              "reset-gpu", "reboot-node", "replace-gpu"};

constexpr std::string_view name(Severity severity) { return severity_names.at(static_cast<size_t>(severity)); }
constexpr std::string_view name(Status status) { return status_names.at(static_cast<size_t>(status)); }
constexpr std::string_view name(Action action) { return action_names.at(static_cast<size_t>(action)); }

// How bad a fault is and what it calls for.
struct Response {
  Severity severity = Severity::info;
  Action action = Action::none;

  auto operator<=>(const Response&) const = default;
};

// Something to do. The command holds nothing from the input but checked addresses, UUIDs and numbers.
struct Step {
  std::string text;
  std::string command;
};

// One opening of a finding on a watched node. Times are Unix times.
struct Life {
  uint64_t id = 0;  // Unique on the node, for as long as its state is kept.
  std::string boot;
  uint64_t revision = 1;  // Rises with each change of severity, action or count, and at the closing.
  double opened = 0;
  std::optional<double> closed;
  std::string closed_because;
};

struct Finding {
  std::string rule;
  std::string code;  // Tells one rule's findings apart: "79", "pending".
  Severity severity = Severity::info;
  Action action = Action::none;
  std::optional<GpuId> gpu;  // None for a finding about the node.
  std::string summary;       // Without its subject where there is a GPU: "fell off the bus (Xid 79)".
  std::vector<std::string> notes;
  std::vector<Step> steps;
  std::vector<Evidence> evidence;
  std::vector<Process> processes;
  std::optional<Moment> began;
  uint64_t count = 1;
  bool configured = false;               // The operator chose its response, so no echo of the same fault may raise it.
  bool active = true;                    // Otherwise it is history, and bears on no verdict.
  bool blinds = false;                   // Its subject could not be judged, so the status is at best `unknown`.
  bool after_application = false;        // A program's own fault came first, so the hardware may be sound.
  std::optional<unsigned> gpu_instance;  // Where the subject is a MIG instance.
  std::vector<Workload> workloads;
  std::optional<Life> life;
  std::optional<Slowness> slowness;
};

// A rank that is late on the host side is named by its GPU, which is sound.
inline bool spares_gpu(const Finding& finding) { return finding.slowness && finding.slowness->cause >= Cause::host; }

// Rule, code and subject.
inline bool same_key(const Finding& a, const Finding& b) {
  return a.rule == b.rule && a.code == b.code && a.gpu_instance == b.gpu_instance &&
         (a.gpu && b.gpu ? same_gpu(*a.gpu, *b.gpu) : !a.gpu && !b.gpu);
}

// The summary with its subject.
inline std::string headline(const Finding& finding) {
  return finding.gpu ? label(*finding.gpu) + " " + finding.summary : finding.summary;
}

}  // namespace gpuvigil
