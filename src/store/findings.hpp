#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/uplink.hpp"
#include "store/conditions.hpp"
#include "store/schema.hpp"

namespace gpuvigil::store {

inline constexpr double longest_silence = 366 * 86400;

// What a person did about a finding.
struct Mark {
  double time = 0;  // For a silence, when it ends.
  std::string by;
};

struct StoredFinding {
  int64_t id = 0;
  int64_t node_id = 0;
  std::string cluster;
  std::string node;
  bool simulated = false;
  Finding finding;  // As its creator last told it. One of the hub's own has no life.
  uint64_t run = 0;
  double opened = 0;
  std::optional<double> closed;
  std::string closed_because;
  std::optional<Mark> acknowledged;  // Until it worsens.
  std::optional<Mark> silenced;
  std::optional<Mark> cleared;  // Until it worsens or repeats. It then bears on no status, though it is open.
  std::string comment;

  bool active() const { return !closed && !cleared; }
  bool silenced_at(double now) const { return silenced && silenced->time > now; }
};

// The hub's own, about a job's speed. It belongs to that job, so two on one node may have the same key.
inline bool is_of_job(const Finding& finding) { return !finding.life && finding.slowness; }

// One node's news of its findings.
struct Tidings {
  int64_t node_id = 0;
  uint64_t run = 0;
  double now = 0;
  double not_before = 0;  // No finding that the hub lacks can have opened earlier.
  std::vector<SentFinding> findings;
  std::optional<std::vector<Opening>> only_open;  // Closes all others.
};

// Gives the findings that changed, so none for a resend. A node has at most one open finding for each key: one that an
// agent opens anew, having lost it in a crash, carries on the old.
std::vector<StoredFinding> take_findings(Database& database, const Tidings& tidings);

// Makes these the hub's own open findings about the node, and closes the others but for those of jobs. Gives those that
// changed.
std::vector<StoredFinding> set_own_findings(Database& database, int64_t node_id, const std::vector<Finding>& findings,
                                            double now);

// Opens a job's finding if `id` is 0, and else revises that one. With a reason it closes it too. None if the node is
// forgotten.
std::optional<StoredFinding> put_job_finding(Database& database, int64_t node_id, int64_t id, const Finding& finding,
                                             const std::string& closed_because, double now);

// Gives them.
std::vector<StoredFinding> close_findings(Database& database, int64_t node_id, const std::string& reason, double now);

void save_finding(Database& database, const StoredFinding& finding);

struct FindingFilter {
  Filter common;  // `current` is active, and `since` takes those that had not closed by then.
  std::vector<int> severities;
  std::string rule;
  std::vector<int64_t> shown_anyway;  // Whoever they hurt.
  std::vector<std::string> hurt;      // Names of workloads, of which it must have hurt one.
  std::optional<double> until;        // It had opened by then.
};

// Newest first.
std::vector<StoredFinding> list_findings(Database& database, const FindingFilter& filter);
std::optional<StoredFinding> find_finding(Database& database, int64_t id);
std::vector<StoredFinding> open_findings(Database& database);

}  // namespace gpuvigil::store
