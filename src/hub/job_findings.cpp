#include "hub/job_findings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace gpuvigil::hub {
namespace {

using Entry = JobFindings::Entry;

// Time enough for a detector that starts anew to see it again.
double hold_of(const Finding& finding, const JobFindings::Terms& terms) {
  const Cause cause = finding.slowness->cause;
  const double stall = cause == Cause::host || cause == Cause::hung ? terms.rules.straggler_stall_seconds : 0;
  return stall + 4 * terms.rules.straggler_seconds + 6 * terms.report_seconds;
}

// One about the whole job stays on the node where it opened, whichever the detector would now choose.
std::string key_of(const Node& node, const Finding& finding) {
  if (finding.slowness->cause > Cause::host) return std::string(name(finding.slowness->cause));
  const GpuId gpu = finding.gpu.value_or(GpuId());
  return fmt::format("{} {} {}", node.id, finding.code, gpu.uuid.empty() && finding.gpu ? label(gpu) : gpu.uuid);
}

void add(std::optional<double>& sum, std::optional<double> more) {
  if (more) sum = sum.value_or(0) + *more;
}

void carry_on(Entry& entry, Finding now, double uptime) {
  Slowness& slowness = *now.slowness;
  const bool begun_anew = !entry.last_reported || entry.last_reported->since != slowness.since;
  if (std::exchange(entry.missed, false) && begun_anew) entry.before = entry.finding.slowness;
  entry.last_reported = slowness;
  if (entry.before) {
    slowness.since = entry.before->since;
    add(slowness.seconds, entry.before->seconds);
    add(slowness.gpu_hours_lost, entry.before->gpu_hours_lost);
  }
  if (uptime >= entry.held_until) entry.held_until = 0;
  if (entry.held_until > 0 && now.severity < entry.finding.severity) {
    now.severity = entry.finding.severity;
    now.action = entry.finding.action;
  }
  entry.urgent |= now.severity != entry.finding.severity || now.action != entry.finding.action ||
                  slowness.cause != entry.finding.slowness->cause;
  entry.finding = std::move(now);
}

}  // namespace

void JobFindings::resume(const NodePtr& node, const store::StoredFinding& stored, const Terms& terms) {
  entries_.push_back({.node = node,
                      .finding = stored.finding,
                      .id = stored.id,
                      .urgent = false,
                      .written = terms.now,
                      .held_until = terms.now + hold_of(stored.finding, terms),
                      .missed = true});
}

void JobFindings::update(std::vector<std::pair<NodePtr, Finding>> reported,
                         const std::function<Absence(const Entry&)>& ask, const Terms& terms) {
  std::map<std::string, std::pair<NodePtr, Finding>*> unmatched;
  for (auto& each : reported) unmatched.emplace(key_of(*each.first, each.second), &each);
  for (Entry& entry : entries_) {
    if (!entry.closed_because.empty()) continue;
    if (const auto same = unmatched.extract(key_of(*entry.node, entry.finding))) {
      auto& [node, finding] = *same.mapped();
      if (node != entry.node) finding.workloads = entry.finding.workloads;
      carry_on(entry, std::move(finding), terms.now);
      continue;
    }
    entry.missed = true;
    Absence absence = ask(entry);
    using enum Absence::Kind;
    if (absence.kind == unseen) entry.held_until = terms.now + hold_of(entry.finding, terms);
    if (absence.kind == unsure) entry.held_until = std::max(entry.held_until, terms.now + 6 * terms.report_seconds);
    if (absence.kind != gone && terms.now < entry.held_until) continue;
    entry.closed_because = std::move(absence.because);
    entry.urgent = true;
  }
  for (const auto& [key, fresh] : unmatched)
    entries_.push_back({.node = fresh->first, .finding = fresh->second, .last_reported = fresh->second.slowness});
}

std::vector<Entry*> JobFindings::due(double stale) {
  std::vector<Entry*> found;
  for (Entry& entry : entries_) {
    if (entry.urgent || (!entry.missed && entry.written < stale)) found.push_back(&entry);
  }
  return found;
}

void JobFindings::stored(Entry& entry, const Entry& sent, const std::optional<store::StoredFinding>& stored) {
  if (stored) entry.id = stored->id;
  if (!stored || !sent.closed_because.empty()) entries_.remove_if([&](const Entry& each) { return &each == &entry; });
}

}  // namespace gpuvigil::hub
