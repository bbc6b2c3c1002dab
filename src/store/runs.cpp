#include "store/runs.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "model/text.hpp"

namespace gpuvigil::store {
namespace {

constexpr size_t most_pods = 50'000;
constexpr size_t most_findings = 5000;
constexpr size_t most_namesakes = 20'000;

std::string group_name(const Workload& workload) { return workload.group.substr(workload.group.find('/') + 1); }

// A group's name can be used again.
std::vector<StoredWorkload> pods_beside(Database& database, const StoredWorkload& asked) {
  std::vector<StoredWorkload> pods = list_workloads(database, {.common = {.cluster = asked.cluster, .limit = most_pods},
                                                               .name_space = asked.workload.name_space,
                                                               .group_name = group_name(asked.workload)});
  std::erase_if(pods, [&](const StoredWorkload& each) { return each.workload.group != asked.workload.group; });
  std::ranges::sort(pods, {}, &StoredWorkload::began);
  std::vector<StoredWorkload> run;
  double until = 0;
  for (StoredWorkload& pod : pods) {
    if (pod.began > until + same_workload_seconds) {
      if (pod.began > asked.began) break;
      run.clear();
    }
    until = std::max(until, pod.ended.value_or(HUGE_VAL));
    run.push_back(std::move(pod));
  }
  return run;
}

// As kubectl writes them too: "pod/train-0", "job.batch/train".
bool qualifies(std::string_view word, const Workload& workload, bool as_group) {
  const std::string kind = as_group                               ? workload.group.substr(0, workload.group.find('/'))
                           : workload.kind == Workload::Kind::pod ? "pod"
                                                                  : "job";
  const std::string_view bare = word.substr(0, word.find('.'));
  return word == workload.name_space || equal_ignoring_case(word, kind) || equal_ignoring_case(bare, kind) ||
         equal_ignoring_case(bare, kind + 's');
}

}  // namespace

void Run::update(std::vector<Stint> present) {
  using Key = std::tuple<double, int64_t, std::optional<unsigned>, std::string, std::optional<unsigned>, std::string>;
  const auto key_of = [](const Stint& each) {
    return Key(each.began, each.node_id, each.gpu.index, each.gpu.uuid, each.gpu_instance, each.workload);
  };
  std::set<std::string_view> names;
  for (const StoredWorkload& each : workloads) names.insert(each.workload.name);
  std::erase_if(present, [&](const Stint& each) {
    return !names.contains(each.workload) || each.began > ended.value_or(HUGE_VAL);
  });
  std::set<Key> newer;
  for (const Stint& each : present) newer.insert(key_of(each));
  std::erase_if(stints, [&](const Stint& each) { return newer.contains(key_of(each)); });
  std::ranges::move(present, std::back_inserter(stints));
}

std::optional<Run> find_run(Database& database, int64_t workload, const std::optional<std::set<std::string>>& owners) {
  std::vector<StoredWorkload> found = list_workloads(database, {{.id = workload, .owners = owners}});
  if (found.empty()) return std::nullopt;
  Run run{.asked = found.front(), .began = found.front().began, .ended = found.front().ended};
  run.workloads = run.asked.workload.group.empty() ? std::move(found) : pods_beside(database, run.asked);
  std::set<std::string> names;
  for (const StoredWorkload& each : run.workloads) {
    run.began = std::min(run.began, each.began);
    run.ended = run.ended && each.ended ? std::max(run.ended, each.ended) : std::nullopt;
    names.insert(each.workload.name);
    std::ranges::move(holdings_of(database, each.id), std::back_inserter(run.holdings));
    std::ranges::move(stints_of(database, each), std::back_inserter(run.stints));
  }
  // A fault that kills a job can reach the hub with the news of its end.
  constexpr double late_seconds = 5;
  run.findings =
      list_findings(database, {.common = {.since = run.began, .owners = owners, .limit = most_findings},
                               .hurt = {names.begin(), names.end()},
                               .until = run.ended ? std::optional(*run.ended + late_seconds) : std::nullopt});
  // Given the cluster, SQLite would walk all of its findings.
  std::erase_if(run.findings, [&](const StoredFinding& stored) {
    return stored.cluster != run.asked.cluster ||
           std::ranges::none_of(stored.finding.workloads, [&](const Workload& each) {
             return each.name_space == run.asked.workload.name_space && names.contains(each.name);
           });
  });
  return run;
}

std::vector<StoredWorkload> find_jobs(Database& database, std::string_view name, const Filter& filter) {
  std::vector<std::string_view> qualifiers = split(name, '/');
  const std::string last(qualifiers.back());
  qualifiers.pop_back();
  std::map<WorkloadName, StoredWorkload> latest;
  for (const bool as_group : {false, true}) {
    if (last.empty()) break;
    WorkloadFilter wanted{{.cluster = filter.cluster, .owners = filter.owners, .limit = most_namesakes}};
    (as_group ? wanted.group_name : wanted.common.job) = last;
    for (StoredWorkload& each : list_workloads(database, wanted)) {
      if (!std::ranges::all_of(qualifiers, [&](auto word) { return qualifies(word, each.workload, as_group); }))
        continue;
      StoredWorkload& known = latest[{each.cluster, each.workload.name_space, job_name(each.workload)}];
      if (each.id > known.id) known = std::move(each);
    }
  }
  std::vector<StoredWorkload> jobs;
  for (auto& [key, each] : latest) jobs.push_back(std::move(each));
  return jobs;
}

}  // namespace gpuvigil::store
