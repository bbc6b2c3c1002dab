#include "engine/conclude.hpp"

#include <algorithm>

#include "engine/fold.hpp"
#include "engine/next_steps.hpp"
#include "engine/verdict.hpp"

namespace gpuvigil::engine {
namespace {

void add_users(Finding& finding, const Gpu& gpu, bool hurts_all) {
  for (const Process& process : gpu.processes) {
    const auto named = std::ranges::find(finding.processes, process.pid, &Process::pid);
    if (named != finding.processes.end() && process.pid) {
      describe_as(*named, process);
      if (!named->gpu_instance) named->gpu_instance = process.gpu_instance;
    }
    if (hurts_all) note_process(finding.processes, process);
  }
  // MIG keeps a program's own fault inside its instance.
  const bool placed = !hurts_all && std::ranges::any_of(finding.processes, [](const Process& process) {
    return process.gpu_instance.has_value();
  });
  for (const Workload& workload : gpu.workloads) {
    if (placed && workload.gpu_instance &&
        std::ranges::count(finding.processes, workload.gpu_instance, &Process::gpu_instance) == 0)
      continue;
    if (finding.workloads.size() < most_listed_processes && std::ranges::count(finding.workloads, workload) == 0)
      finding.workloads.push_back(workload);
  }
}

void add_steps_and_users(Finding& finding, const Observation& node, const std::vector<Finding>& all) {
  if (!finding.active) {
    finding.steps.clear();
    return;
  }
  const Gpu* gpu = finding.gpu ? node.find(*finding.gpu) : nullptr;
  // A rule's own steps say how to look. A repair has the same steps whatever calls for it.
  if (finding.steps.empty() || finding.action >= Action::reset_gpu) {
    const bool returned =
        std::ranges::any_of(all, [&](const Finding& other) { return !other.active && same_key(other, finding); });
    std::ranges::copy(steps_for(finding.action, gpu, !node.boot.empty(), returned), std::back_inserter(finding.steps));
  }
  if (finding.gpu_instance) return;
  const bool hurts_all = finding.severity != Severity::info && finding.action != Action::restart_app;
  for (const Gpu& affected : node.gpus) {
    if (&affected == gpu || (!finding.gpu && finding.action >= Action::reset_gpu && hurts_all))
      add_users(finding, affected, hurts_all);
  }
}

}  // namespace

void conclude(std::vector<Finding>& findings, const Observation& node, const health::Settings& settings) {
  fold_consequences(findings, settings);
  for (Finding& finding : findings) add_steps_and_users(finding, node, findings);
  sort_findings(findings);
}

void sort_findings(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, std::greater{}, [](const Finding& finding) {
    return std::tuple(finding.active, status_of(finding), finding.severity, finding.action);
  });
}

}  // namespace gpuvigil::engine
