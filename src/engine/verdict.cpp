#include "engine/verdict.hpp"

#include <algorithm>

namespace gpuvigil::engine {
namespace {

void worsen(Verdict& verdict, const Finding& finding) {
  verdict.status = std::max(verdict.status, status_of(finding));
  if (finding.active) verdict.action = std::max(verdict.action, finding.action);
}

}  // namespace

Status status_of(const Finding& finding) {
  if (!finding.active) return Status::ok;
  if (finding.severity == Severity::info) return finding.blinds ? Status::unknown : Status::ok;
  return finding.severity == Severity::critical ? Status::critical : Status::warning;
}

Verdict verdict_of(const std::vector<Finding>& findings, const Gpu& gpu) {
  Verdict verdict{.status = gpu.outage || gpu.stale ? Status::unknown : Status::ok};
  const bool was_read = !gpu.outage && gpu.value(Field::temperature_celsius);
  for (const Finding& finding : findings) {
    if (finding.gpu == gpu.id && !spares_gpu(finding)) worsen(verdict, finding);
    if (!finding.gpu && finding.blinds && !was_read) verdict.status = std::max(verdict.status, Status::unknown);
  }
  return verdict;
}

Verdict verdict_of(const std::vector<Finding>& findings, const Observation& node) {
  // On a watched node these come a moment before their findings.
  const bool unread = node.driver_problem || std::ranges::any_of(node.gpus, &Gpu::stale);
  Verdict verdict{.status = unread ? Status::unknown : Status::ok};
  for (const Finding& finding : findings) worsen(verdict, finding);
  return verdict;
}

Status status_of(const Report& report) {
  const bool incomplete = report.nodes.empty() || std::ranges::any_of(report.problems, &InputProblem::unusable);
  Status status = incomplete ? Status::unknown : Status::ok;
  for (const NodeReport& node : report.nodes) status = std::max(status, verdict_of(node).status);
  return status;
}

}  // namespace gpuvigil::engine
