// Jobs: which has which GPU, and what the nodes report of them.
#include <algorithm>

#include "hub/jobs.hpp"
#include "hub/measures.hpp"
#include "store/offenders.hpp"

namespace gpuvigil::hub {
namespace {

constexpr size_t pasts_in_a_read = 128;
constexpr double first_save_periods = 6;

// Of the one workload that has the slot.
const Process* main_process(const Slot& slot, const Gpu& gpu) {
  if (const Process* ranked = slot.slice == nullptr ? ranked_process(gpu) : nullptr) return ranked;
  const Process* largest = nullptr;
  for (const Process& each : gpu.processes) {
    const bool in_slot = slot.slice == nullptr || each.gpu_instance == slot.slice->gpu_instance;
    if (in_slot && (largest == nullptr || each.memory_mib > largest->memory_mib)) largest = &each;
  }
  return largest;
}

// What a process that has ended said is kept.
void describe(Tenancy& tenancy, const Slot& slot, const Observation& observed) {
  const auto gpu = std::ranges::find(observed.gpus, slot.gpu.id, &Gpu::id);
  const Process* process = gpu != observed.gpus.end() ? main_process(slot, *gpu) : nullptr;
  if (process == nullptr) return;
  if (process->rank) tenancy.rank = process->rank;
  if (process->rank) tenancy.world_size = process->world_size;
  // Without a command, /proc was not read.
  if (!process->far_cpus.empty() || (gpu->numa_node && !process->command.empty())) tenancy.far_cpus = process->far_cpus;
}

const Workload& holder_of(const Tenancy& tenancy, const GpuEntry& gpu) {
  return *std::ranges::find_if(gpu.workloads, [&](const Workload& each) {
    return each.name == tenancy.workload && each.name_space == tenancy.job->name.name_space;
  });
}

void enlist(Tenancy& tenancy, const GpuEntry& gpu) {
  tenancy.place = tenancy.job->watch.add_member(
      {tenancy.node, gpu.id, gpu.model, holder_of(tenancy, gpu), tenancy.rank, tenancy.world_size, tenancy.past});
}

}  // namespace

Jobs::Jobs(Fleet& fleet, Ledger& ledger, const os::Clock& clock, const config::HubSettings& settings,
           const health::Settings& rules)
    : fleet_(fleet), ledger_(ledger), clock_(clock), settings_(settings), rules_(rules) {
  fleet.set_follower(*this);
}

Jobs::JobPtr& Jobs::job_of(const std::string& cluster, const Workload& workload) {
  const store::WorkloadName name{cluster, workload.name_space, job_name(workload)};
  JobPtr& job = jobs_[name];
  if (job) return job;
  const double now = clock_.uptime();
  job = std::make_shared<Job>(name, workload, stragglers::JobWatch({job_label(workload)}),
                              now + settings_.report_seconds / 2, now + first_save_periods * settings_.report_seconds);
  rota_.push_back(job);
  return job;
}

TenancyPtr Jobs::seat(const Slot& slot, const Workload& workload, bool shared, const Observation& observed) {
  const Node& node = slot.node;
  Job& job = *job_of(node.cluster, workload);
  job.workload = workload;
  const auto instance = slot.slice != nullptr ? std::optional(slot.slice->gpu_instance) : std::nullopt;
  std::vector<TenancyPtr>& known = by_node_[node.id];
  auto found = std::ranges::find_if(known, [&](const TenancyPtr& each) {
    return each->job == &job && each->gpu == slot.gpu.id && each->gpu_instance == instance &&
           each->workload == workload.name;
  });
  if (found == known.end()) {
    const store::Stint stint{workload.name, node.id, node.name, slot.gpu.id, instance, clock_.unix_time()};
    found = known.insert(found, std::make_shared<Tenancy>(stint, &job));
    job.tenancies.push_back(*found);
    ++job.present;
    // By then the job before it is saved.
    if (!instance) without_past_.emplace_back(clock_.uptime() + parting_seconds() + settings_.report_seconds, *found);
  }
  Tenancy& tenancy = **found;
  if (std::exchange(tenancy.left, std::nullopt)) ++job.present;
  tenancy.position = static_cast<size_t>(&slot.gpu - node.gpus.data());
  if (slot.slice != nullptr) tenancy.slice = static_cast<size_t>(slot.slice - slot.gpu.slices.data());
  tenancy.shared |= shared;
  if (!shared) describe(tenancy, slot, observed);
  if (!shared && !instance && workload.replica.empty()) {
    enlist(tenancy, slot.gpu);
  } else if (tenancy.place) {
    release(tenancy);
  }
  return *found;
}

void Jobs::follow(const Node& node, const Observation& observed) {
  std::vector<TenancyPtr> seated;
  each_slot(node, [&](const Slot& slot) {
    unsigned sharers = 0;
    slot.each_known_workload([&](const Workload&) { ++sharers; });
    slot.each_known_workload([&](const Workload& each) { seated.push_back(seat(slot, each, sharers > 1, observed)); });
  });
  for (const TenancyPtr& tenancy : by_node_[node.id]) {
    if (tenancy->left || std::ranges::count(seated, tenancy) > 0) continue;
    Job& job = *tenancy->job;
    note_doubts(job);
    tenancy->left = clock_.uptime();
    --job.present;
  }
}

void Jobs::take(const Node& node, double unix_time, double seconds, const NodeSummary& summary) {
  const Pace& pace = summary.pace;
  const Restraints unread;
  std::vector<Job*> with_ports;
  for (const TenancyPtr& each : by_node_[node.id]) {
    Tenancy& tenancy = *each;
    if (tenancy.left || tenancy.position >= summary.gpus.size()) continue;
    const Slot slot = tenancy.slot(node);
    const GpuSummary& latest = summary.gpus[tenancy.position];
    if (slot.gpu.unread || latest == GpuSummary()) continue;
    const Restraints& restraints = tenancy.position < pace.gpus.size() ? pace.gpus[tenancy.position] : unread;
    if (std::exchange(tenancy.until, unix_time) > 0) measure(slot, restraints, seconds, rules_, tenancy.measures);
    if (!tenancy.place) continue;
    tenancy.job->watch.add(*tenancy.place, unix_time, seconds, latest, restraints);
    if (!pace.ports.empty() && std::ranges::count(with_ports, tenancy.job) == 0) with_ports.push_back(tenancy.job);
  }
  for (Job* job : with_ports) job->watch.add_ports(node.name, unix_time, seconds, pace.ports);
  for (const RankSteps& timings : pace.timings) take_timings(node, unix_time, timings);
}

// A rank can name only a GPU that its job has to itself. An agent that knows no job for the sender gives a GPU on which
// it runs.
void Jobs::take_timings(const Node& node, double unix_time, RankSteps timings) {
  const Tenancy* sender = nullptr;
  std::optional<GpuId> gpu;
  for (const TenancyPtr& each : by_node_[node.id]) {
    if (each->left) continue;
    const bool named = each->place && timings.gpu && same_gpu(*timings.gpu, each->gpu);
    if (timings.job ? !same_workload(*timings.job, holder_of(*each, node.gpus[each->position])) : !named) continue;
    sender = each.get();
    if (named) gpu = each->gpu;
  }
  if (sender == nullptr) return;
  timings.job = holder_of(*sender, node.gpus[sender->position]);
  timings.gpu = std::move(gpu);
  sender->job->watch.add_timings(node.name, unix_time, timings);
}

void Jobs::read_pasts() {
  std::vector<TenancyPtr> asked;
  std::vector<std::string> uuids;
  const double now = clock_.uptime();
  for (; !reading_ && !without_past_.empty() && without_past_.front().first <= now && asked.size() < pasts_in_a_read;
       without_past_.pop_front()) {
    if (!without_past_.front().second->place) continue;
    uuids.push_back(asked.emplace_back(without_past_.front().second)->gpu.uuid);
  }
  if (asked.empty()) return;
  reading_ = true;
  using Pasts = std::map<std::string, stragglers::Record>;
  ledger_.read(
      [uuids = std::move(uuids), since = store::start_of_record(clock_.unix_time())](store::Database& database) {
        Pasts pasts;
        for (const std::string& uuid : uuids) pasts[uuid] = record_in(store::past_of(database, uuid, since, {}, true));
        return pasts;
      },
      [this, asked = std::move(asked)](const Result<Pasts>& pasts) {
        reading_ = false;
        if (!pasts) return;
        for (const TenancyPtr& each : asked) {
          Tenancy& tenancy = *each;
          tenancy.past = pasts->at(tenancy.gpu.uuid);
          if (tenancy.place && !tenancy.left) enlist(tenancy, fleet_.find(tenancy.node_id)->gpus[tenancy.position]);
        }
      });
}

}  // namespace gpuvigil::hub
