#include "agent/senders.hpp"

#include <algorithm>
#include <iterator>

namespace gpuvigil::agent {
namespace {

// One process on one GPU.
struct Use {
  const Gpu* gpu = nullptr;
  const Process* process = nullptr;
  unsigned pid = 0;
  unsigned uid = 0;
  std::string job;
  std::string pod;
};

using Uses = std::vector<Use>;

template <typename Holds>
Uses those(const Uses& uses, Holds holds) {
  Uses chosen;
  std::ranges::copy_if(uses, std::back_inserter(chosen), holds);
  return chosen;
}

size_t count_devices(const Uses& uses) {
  std::set<std::pair<const Gpu*, std::optional<unsigned>>> devices;
  for (const Use& use : uses) devices.emplace(use.gpu, use.process->gpu_instance);
  return devices.size();
}

bool descends(unsigned pid, unsigned ancestor, const host::ProcessTable& processes) {
  const host::ProcessEntry* entry = processes.find(pid);
  for (int depth = 0; entry != nullptr && depth < 16; ++depth, entry = processes.find(entry->parent)) {
    if (entry->parent == ancestor) return true;
  }
  return false;
}

// What the process itself uses, or else its ancestors, or else its descendants. A rank may open a small context on
// other GPUs, so it is the one with over twice the memory of any other.
const Gpu* gpu_of(unsigned pid, const Uses& own, const host::ProcessTable& processes) {
  Uses kin = those(own, [&](const Use& use) { return use.pid == pid; });
  if (kin.empty()) kin = those(own, [&](const Use& use) { return descends(pid, use.pid, processes); });
  if (kin.empty()) kin = those(own, [&](const Use& use) { return descends(use.pid, pid, processes); });
  std::map<const Gpu*, double> memory;
  for (const Use& use : kin) memory[use.gpu] += use.process->memory_mib.value_or(0);
  for (const auto& one : memory) {
    const auto dwarfs = [&](const auto& other) { return other.first == one.first || one.second > 2 * other.second; };
    if (std::ranges::all_of(memory, dwarfs)) return one.first;
  }
  return nullptr;
}

// The kubelet names no cgroup, so a pod is told by a GPU that it alone holds and that no other pod's process uses.
std::optional<Workload> pod_using(const Uses& own, const Uses& all) {
  for (const Use& use : own) {
    const auto instance = use.process->gpu_instance;
    const bool alone = std::ranges::all_of(all, [&](const Use& other) {
      return other.gpu != use.gpu || other.process->gpu_instance != instance || other.pod.empty() ||
             other.pod == use.pod;
    });
    std::vector<Workload> pods;
    std::ranges::copy_if(use.gpu->workloads, std::back_inserter(pods), [&](const Workload& held) {
      return held.kind == Workload::Kind::pod && held.gpu_instance == instance;
    });
    const auto same = [&](const Workload& held) { return same_workload(held, pods.front()); };
    if (alone && !pods.empty() && std::ranges::all_of(pods, same)) return pods.front();
  }
  return std::nullopt;
}

std::optional<Standing> standing_in(const Workload& job, const Gpu* used, const std::vector<Gpu>& gpus) {
  Standing standing;
  std::set<const Gpu*> held;
  for (const Gpu& gpu : gpus) {
    for (const Workload& workload : gpu.workloads) {
      if (workload.kind != job.kind || !same_workload(workload, job)) continue;
      if (!standing.job || &gpu == used) standing.job = workload;
      held.insert(&gpu);
      ++standing.gpus;
    }
  }
  if (!standing.job) return std::nullopt;
  if (used == nullptr && held.size() == 1) used = *held.begin();
  if (held.contains(used)) standing.gpu = used->id;
  standing.owner = label(*standing.job);
  return standing;
}

std::optional<Standing> standing_of(const Use& sender, const Uses& all, const std::vector<Gpu>& gpus,
                                    const host::ProcessTable& processes) {
  const bool in_job = !sender.job.empty() || !sender.pod.empty();
  const Uses own = those(all, [&](const Use& use) {
    return use.job == sender.job && use.pod == sender.pod && (in_job || use.uid == sender.uid);
  });
  const Gpu* used = gpu_of(sender.pid, own, processes);
  if (!sender.job.empty()) return standing_in({.name = sender.job}, used, gpus);
  if (const auto pod = sender.pod.empty() ? std::nullopt : pod_using(own, all)) return standing_in(*pod, used, gpus);
  // To run on a job's GPU is not to be in that job.
  if (used == nullptr || !used->workloads.empty()) return std::nullopt;
  return Standing{.gpu = used->id,
                  .owner = sender.pod.empty() ? std::to_string(sender.uid) : sender.pod,
                  .gpus = count_devices(own)};
}

}  // namespace

Standings standings_of(const std::set<Credentials>& senders, const std::vector<Gpu>& gpus,
                       const host::ProcessTable& processes, const std::function<std::string(unsigned)>& job_of) {
  if (senders.empty()) return {};
  const auto identify = [&](unsigned pid) -> std::optional<Use> {
    const host::ProcessEntry* entry = processes.find(pid);
    if (entry == nullptr) return std::nullopt;
    return Use{.pid = pid, .uid = entry->uid, .job = job_of(pid), .pod = std::string(host::pod_in(entry->cgroup))};
  };
  Uses all;
  for (const Gpu& gpu : gpus) {
    for (const Process& process : gpu.processes) {
      auto use = identify(process.pid.value_or(0));
      if (!use) continue;
      use->gpu = &gpu;
      use->process = &process;
      all.push_back(std::move(*use));
    }
  }
  Standings standings;
  for (const Credentials& credentials : senders) {
    // With another user, its number has been given out again.
    const auto sender = identify(credentials.pid);
    standings[credentials] =
        sender && sender->uid == credentials.uid ? standing_of(*sender, all, gpus, processes) : std::nullopt;
  }
  return standings;
}

}  // namespace gpuvigil::agent
