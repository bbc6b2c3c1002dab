#include "slurm/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "host/machine.hpp"
#include "model/text.hpp"
#include "slurm/gres_order.hpp"
#include "slurm/hostlist.hpp"

namespace gpuvigil::slurm {
namespace {

// In looks.
constexpr uint64_t pause = 12;

struct JobFolder {
  std::string_view name;  // "7" for job_7. From Slurm 26.05 on, cgroup v2 has an id such as "sEKNKTV3WPV500" instead.
  std::optional<unsigned> uid;
};

// v1: /slurm[_NODE]/uid_0/job_7/... v2: /system.slice/[NODE_]slurmstepd.scope/job_7/...
std::optional<JobFolder> job_folder(std::string_view cgroups) {
  for (const std::string_view path : split(cgroups, '\n')) {
    // Users may make any cgroup that they like below their own slice.
    if (path.contains("/user.slice/")) continue;
    const auto parts = split(path, '/');
    for (size_t i = 2; i < parts.size(); ++i) {
      const bool v1 =
          parts[i - 1].starts_with("uid_") && (parts[i - 2] == "slurm" || parts[i - 2].starts_with("slurm_"));
      if (!v1 && !parts[i - 1].ends_with("slurmstepd.scope")) continue;
      if (parts[i].starts_with("job_") && to_integer<unsigned>(parts[i].substr(4)))
        return JobFolder{parts[i].substr(4), v1 ? to_integer<unsigned>(parts[i - 1].substr(4)) : std::nullopt};
      if (!v1 && parts[i].size() == 14 && parts[i].starts_with('s')) return JobFolder{parts[i]};
    }
  }
  return std::nullopt;
}

// "slurmstepd: [7.batch]".
std::string job_in_title(const std::vector<std::string>& arguments) {
  const std::string title = join(arguments, " ");
  const size_t open = title.find('[');
  const std::string id = open == std::string::npos ? "" : title.substr(open + 1, title.find('.', open) - open - 1);
  return to_integer<unsigned>(id) ? id : "";
}

std::string node_name(const std::vector<std::string>& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i] == "-N" && i + 1 < arguments.size()) return arguments[i + 1];
    if (arguments[i].starts_with("-N")) return arguments[i].substr(2);
  }
  const std::string host = host::host_name();
  return host.substr(0, host.find('.'));
}

// CUDA_VISIBLE_DEVICES is of no use: where devices are constrained, it counts from 0 in every job.
bool read_claims(const std::string& id, unsigned pid, const host::ProcessTable& processes, JobRecord& record) {
  auto variables = processes.environment(pid, "SLURM_");
  if (variables["SLURM_JOB_ID"] != id) return false;
  record.account = variables["SLURM_JOB_ACCOUNT"];
  record.partition = variables["SLURM_JOB_PARTITION"];
  const std::string& gpus = variables[variables.contains("SLURM_JOB_GPUS") ? "SLURM_JOB_GPUS" : "SLURM_STEP_GPUS"];
  record.gpus = gpus.empty() ? std::vector<unsigned>() : expand_numbers(gpus);
  return true;
}

}  // namespace

void JobTracker::find_daemons(const host::ProcessTable& processes) {
  const auto before = std::exchange(slurmd_, std::nullopt);
  std::map<unsigned, std::string> steps;
  folders_.clear();
  for (const auto& [pid, entry] : processes.all()) {
    if (entry.uid != 0) continue;
    if (entry.name == "slurmd" && !slurmd_) slurmd_ = pid;
    if (entry.name != "slurmstepd") continue;
    const std::string id =
        entry.looks >= 2 && steps_.contains(pid) ? steps_[pid] : job_in_title(processes.arguments(pid));
    if (id.empty()) continue;
    steps[pid] = id;
    if (const auto folder = job_folder(entry.cgroup)) folders_[std::string(folder->name)] = id;
  }
  steps_ = std::move(steps);
  if (slurmd_ != before || node_.empty()) {
    node_ = node_name(slurmd_ ? processes.arguments(*slurmd_) : std::vector<std::string>());
    gres_conf_ = read_gres_conf(root_);
    numbered_.clear();
  }
}

std::string JobTracker::job_of(unsigned pid, const host::ProcessTable& processes) const {
  const host::ProcessEntry* entry = processes.find(pid);
  if (const auto folder = entry != nullptr && !entry->cgroup.empty() ? job_folder(entry->cgroup) : std::nullopt) {
    const auto numbered = folders_.find(std::string(folder->name));
    if (numbered != folders_.end()) return numbered->second;
    return is_digit(folder->name.front()) ? std::string(folder->name) : "";
  }
  for (int depth = 0; entry != nullptr && !steps_.empty() && depth < 64; ++depth) {
    if (const auto step = steps_.find(pid); step != steps_.end()) return step->second;
    pid = entry->parent;
    entry = processes.find(pid);
  }
  return "";
}

void JobTracker::find_jobs(const host::ProcessTable& processes) {
  std::map<std::string, Job> present;
  for (const auto& [pid, entry] : processes.all()) {
    const std::string id = entry.cgroup.empty() && (steps_.empty() || entry.parent <= 2) && !steps_.contains(pid)
                               ? ""
                               : job_of(pid, processes);
    if (id.empty()) continue;
    auto [place, is_first] = present.try_emplace(id);
    Job& job = place->second;
    if (const auto known = jobs_.find(id); is_first && known != jobs_.end())
      job = {known->second.record, known->second.from_slurm, known->second.asked};
    job.has_step |= steps_.contains(pid);
    if (steps_.contains(pid)) continue;
    job.pids.push_back(pid);
    const auto folder = job_folder(entry.cgroup);
    // Root has helpers in other users' jobs.
    if (job.uid.value_or(0) == 0) job.uid = folder && folder->uid ? *folder->uid : entry.uid;
  }
  std::erase_if(stepless_, [&](const std::string& id) {
    return present.contains(id) || (jobs_.contains(id) && jobs_[id].record.over);
  });
  for (const std::string& id : stepless_) present[id] = {jobs_[id].record, jobs_[id].from_slurm, jobs_[id].asked};
  jobs_ = std::move(present);
}

// After salloc a job holds its GPUs with no process here. Slurm is asked only when that would explain a GPU in use,
// since a whole cluster that polled it would be a load.
void JobTracker::find_stepless_jobs(const std::vector<Gpu>& gpus, const Allocations& known) {
  const auto unexplained = [&](const Gpu& gpu) {
    const auto is_held = [&](std::optional<unsigned> instance) {
      return std::ranges::any_of(known.holdings, [&](const Holding& holding) {
        return holding.gpu == gpu.id && holding.workload.gpu_instance == instance;
      });
    };
    return !std::ranges::all_of(gpu.processes, is_held, &Process::gpu_instance) ||
           (gpu.is_set(Field::utilization_percent) && !is_held(std::nullopt));
  };
  if (!slurmd_ || std::ranges::none_of(gpus, unexplained)) return unlisted_.clear();
  if (looks_ < list_from_) return;
  list_from_ = looks_ + pause;
  const auto ids = ask_for_jobs_on(node_);
  unlisted_ = ids ? "" : ids.error().message;
  for (const std::string& id : ids.value_or(std::vector<std::string>())) {
    if (jobs_.try_emplace(id).second) stepless_.push_back(id);
  }
}

void JobTracker::learn(const std::string& id, Job& job, host::ProcessTable& processes) {
  // Processes without a step may be what an ended job has left, and a job that starts has no GPUs yet.
  const bool doubtful = !job.has_step || job.record.over || !job.record.gpus;
  if (slurmd_ && looks_ >= ask_from_ && (job.asked == 0 || (doubtful && looks_ - job.asked >= pause))) {
    auto record = ask_for_job(id, node_);
    refusal_ = record ? "" : record.error().message;
    if (record) {
      job.from_slurm = record->over || !record->user.empty();
      job.asked = looks_;
      if (job.from_slurm) job.record = std::move(*record);
    } else {
      ask_from_ = looks_ + pause;
    }
  }
  if (job.from_slurm) return;
  if (job.uid) job.record.user = processes.user_name(*job.uid);
  constexpr size_t most_tried = 8;
  for (size_t i = 0; !job.record.gpus && i < std::min(job.pids.size(), most_tried); ++i) {
    if (read_claims(id, job.pids[i], processes, job.record)) break;
  }
}

void JobTracker::add_holdings(const std::vector<Gpu>& gpus, const host::ProcessTable& processes, Allocations& result) {
  const auto hold = [&](const std::string& id, const Gpu& gpu, std::optional<unsigned> instance) {
    const JobRecord& job = jobs_.at(id).record;
    Holding holding{gpu.id, {Workload::Kind::slurm_job, id, instance, job.user, job.account, job.partition}};
    if (!job.over && std::ranges::count(result.holdings, holding) == 0) result.holdings.push_back(std::move(holding));
  };
  const auto slots = gres_order(gres_conf_, node_, numbered_);
  for (const auto& [id, job] : jobs_) {
    if (job.record.over) continue;
    if (!job.record.gpus) {
      result.problem = fmt::format("the GPUs of job {} are not known{}", id, refusal_.empty() ? "" : ": " + refusal_);
      continue;
    }
    for (const unsigned index : *job.record.gpus) {
      if (!slots) {
        result.problem = "gres.conf was not found, so Slurm's GPU numbers cannot be matched. Set SLURM_CONF";
      } else if (index < slots->size() && (*slots)[index].gpu != nullptr) {
        hold(id, *(*slots)[index].gpu, (*slots)[index].gpu_instance);
      }
    }
  }
  for (const Gpu& gpu : gpus) {
    for (const Process& process : gpu.processes) {
      if (const std::string id = job_of(process.pid.value_or(0), processes); !id.empty())
        hold(id, gpu, process.gpu_instance);
    }
  }
}

Allocations JobTracker::look(host::ProcessTable& processes, const std::vector<Gpu>& gpus) {
  ++looks_;
  find_daemons(processes);
  if (gpus.size() >= numbered_.size()) numbered_ = gpus;
  find_jobs(processes);
  const auto gather = [&] {
    Allocations result{.seen = slurmd_ || !jobs_.empty()};
    for (auto& [id, job] : jobs_) learn(id, job, processes);
    if (!jobs_.empty()) add_holdings(gpus, processes, result);
    return result;
  };
  Allocations result = gather();
  const size_t known = jobs_.size();
  find_stepless_jobs(gpus, result);
  if (jobs_.size() != known) result = gather();
  if (result.problem.empty()) result.problem = unlisted_;
  return result;
}

}  // namespace gpuvigil::slurm
