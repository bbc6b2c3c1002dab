#include "auth/scope.hpp"

#include <algorithm>
#include <utility>

#include "store/conditions.hpp"

namespace gpuvigil::auth {

bool Project::owns(const std::string& cluster, const Workload& workload) const {
  const bool pod = workload.kind == Workload::Kind::pod;
  return std::ranges::count(pod ? namespaces : accounts, pod ? workload.name_space : workload.account) > 0 &&
         (clusters.empty() || std::ranges::count(clusters, cluster) > 0);
}

Scope::Scope(const std::vector<std::string>& names, const Projects& projects) {
  if (names.empty()) return;
  owners_.emplace();
  for (const auto& [name, project] : projects) {
    if (std::ranges::count(names, name) == 0) continue;
    projects_.insert(name);
    const auto add = [&](const std::string& owner, const std::vector<std::string>& clusters) {
      if (clusters.empty()) owners_->insert(owner);
      for (const std::string& cluster : clusters) owners_->insert(std::string(cluster).append("/").append(owner));
    };
    for (const std::string& account : project.accounts) add(store::owner_of({.account = account}), project.clusters);
    for (const std::string& space : project.namespaces)
      add(store::owner_of({.kind = Workload::Kind::pod, .name_space = space}), project.clusters);
  }
}

bool Scope::covers(const std::string& cluster, const Workload& workload) const {
  if (!owners_) return true;
  const std::string owner = store::owner_of(workload);
  return owners_->contains(owner) || owners_->contains(cluster + '/' + owner);
}

bool Scope::covers_any(const std::string& cluster, const std::vector<Workload>& workloads) const {
  return !owners_ || std::ranges::any_of(workloads, [&](const Workload& each) { return covers(cluster, each); });
}

bool Scope::drop_others(const std::string& cluster, std::vector<Workload>& workloads) const {
  return std::erase_if(workloads, [&](const Workload& each) { return !covers(cluster, each); }) > 0;
}

// A process does not say whose job it belongs to, so none is shown.
void Scope::redact(const std::string& cluster, Finding& finding) const {
  if (whole()) return;
  finding.processes.clear();
  for (const Workload& each : finding.workloads) {
    const size_t named = finding.summary.find(label(each) + ',');
    if (named != std::string::npos && !covers(cluster, each))
      finding.summary.replace(named, label(each).size(), "another project");
  }
  const bool shared = drop_others(cluster, finding.workloads);
  // Its ranks, its size and its cost are that job's too.
  if (finding.slowness && !finding.slowness->job.empty() && finding.workloads.empty()) {
    const std::string job = std::exchange(finding.slowness, std::nullopt)->job;
    if (const size_t named = finding.summary.find(job); named != std::string::npos)
      finding.summary.replace(named, job.size(), "another project's job");
  }
  // That rule is about a stranger's process, which its summary names after the colon.
  const bool of_stranger = finding.rule == "busy-without-job";
  if (!shared && !of_stranger && !finding.workloads.empty()) return;
  if (of_stranger) finding.summary.resize(std::min(finding.summary.find(": "), finding.summary.size()));
  finding.evidence.clear();
  finding.steps.clear();
  finding.notes = {shared ? "It concerns another project too, so its evidence is not shown."
                          : "Its evidence could name another project, and is not shown."};
}

void Scope::redact(const std::string& cluster, Gpu& gpu) const {
  if (whole()) return;
  gpu.processes.clear();
  drop_others(cluster, gpu.workloads);
}

}  // namespace gpuvigil::auth
