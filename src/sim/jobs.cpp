#include "sim/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "sim/dice.hpp"
#include "sim/hardware.hpp"

namespace gpuvigil::sim {
namespace {

constexpr unsigned users = 24;
constexpr size_t most_slots = 32;
constexpr uint64_t first_fixed_id = 100;
constexpr uint64_t first_shared_id = 40'000'000;

struct ProjectNames {
  std::string_view name;
  std::array<std::string_view, 3> batch;
  std::array<std::string_view, 3> services;
};

constexpr std::array projects{
    ProjectNames{"vision", {"train-detector", "finetune-vit", "label-video"}, {"detector", "segmenter", "ocr"}},
    ProjectNames{"language", {"finetune-chat", "distill", "eval-suite"}, {"chat", "embedder", "reranker"}},
    ProjectNames{"physics", {"lattice-qcd", "md-sweep", "cfd-solver"}, {"surrogate", "track-fit", "forecast"}}};

// In the letters of Kubernetes' generated names. Numbers that lie near each other never give the same.
std::string suffix(uint64_t number, size_t length) {
  constexpr std::string_view letters = "bcdfghjklmnpqrstvwxz2456789";
  std::string text;
  for (uint64_t rest = number * 2'654'435'761; text.size() < length; rest /= letters.size())
    text += letters[rest % letters.size()];
  return text;
}

unsigned user_in(Project project, unsigned user) {
  return user - user % static_cast<unsigned>(projects.size()) + static_cast<unsigned>(project);
}

Job draw_job(uint64_t id, Dice& dice, std::optional<bool> at_cap = std::nullopt) {
  Job job{.id = id, .user = static_cast<unsigned>(dice.next() % users)};
  job.at_cap = at_cap.value_or(dice.between(0, 1) < 0.65);
  job.utilization = job.at_cap ? 100 : dice.between(82, 99);
  job.power_share = job.at_cap ? 0.99 : dice.between(0.6, 0.8);
  job.memory_share = dice.between(0.4, 0.95);
  job.tensor_activity = job.power_share * dice.between(0.4, 0.7);
  return job;
}

// A slice serves requests, which seldom fill it.
Job draw_job_in_slot(uint64_t id, Dice& dice, bool slice, bool at_cap) {
  Job job = draw_job(id, dice, at_cap);
  const double share = slice && !at_cap ? dice.between(0.25, 1) : 1;
  job.utilization *= share;
  job.tensor_activity *= share;
  return job;
}

Job idled(const Job& job) { return {.id = job.id, .user = job.user, .memory_share = job.memory_share / 2}; }

uint64_t round_of(Dice rhythm, double seconds) {
  const double length = rhythm.between(1200, 5400);
  return static_cast<uint64_t>(std::floor(seconds / length + rhythm.between(10, 11)));
}

std::vector<std::optional<Job>> fixed_jobs(Turn turn, std::string_view signs, bool slices) {
  std::vector<std::optional<Job>> jobs;
  for (const char sign : signs) {
    if (const size_t letter = std::string_view("vlpVLP").find(sign); letter != std::string_view::npos) {
      const uint64_t id = first_fixed_id + turn.node * most_slots + jobs.size();
      Dice dice({turn.seed, 4, id});
      Job job = draw_job_in_slot(id, dice, slices, letter >= projects.size());
      job.user = user_in(static_cast<Project>(letter % projects.size()), job.user);
      jobs.emplace_back(job);
    }
    if (sign == '+') jobs.push_back(jobs.back());
    if (sign == '.') jobs.emplace_back();
    if (sign == 'z') jobs.back() = idled(*jobs.back());
  }
  return jobs;
}

// Of the jobs on a shared node's whole GPUs.
void number_ranks(std::vector<std::optional<Job>>& jobs, unsigned node) {
  for (std::optional<Job>& job : jobs) {
    if (!job || !job->works()) continue;
    const auto is_own = [&](const std::optional<Job>& other) { return other && other->id == job->id; };
    job->first_gpu = node * gpus_in_a_node + static_cast<unsigned>(std::ranges::find_if(jobs, is_own) - jobs.begin());
    job->ranks = static_cast<unsigned>(std::ranges::count_if(jobs, is_own));
  }
}

Job on_nodes(Job job, Turn turn, const Schedule& schedule, unsigned size) {
  const unsigned first = turn.node / size * size;
  if (schedule.project) job.user = user_in(*schedule.project, job.user);
  job.first_gpu = first * gpus_in_a_node;
  job.ranks = std::min(size, turn.nodes - first) * gpus_in_a_node;
  return job;
}

}  // namespace

bool Job::sends_timings() const { return ranks >= gpus_in_a_node && user == user_in(Project::vision, user); }

Workload Job::as_slurm_job() const {
  return {.name = std::to_string(id),
          .user = fmt::format("user{:02}", user + 1),
          .account = std::string(projects.at(user % projects.size()).name),
          .partition = "gpu"};
}

Workload Job::as_pod(bool on_a_slice) const {
  const ProjectNames& project = projects.at(user % projects.size());
  const size_t choice = user / projects.size() % project.batch.size();
  Workload pod{.kind = Workload::Kind::pod, .name_space = std::string(project.name)};
  const auto made_by = [&](std::string_view kind, const std::string& owner, const std::string& ending,
                           const char* container) {
    pod.name = owner + '-' + ending;
    pod.controller = fmt::format("{}/{}", kind, owner);
    pod.container = container;
    return pod;
  };
  if (!works()) return made_by("StatefulSet", "notebook-" + suffix(id, 5), "0", "jupyter");
  if (!on_a_slice)
    return made_by("Job", fmt::format("{}-{}", project.batch.at(choice), id % 1000), suffix(id, 5), "worker");
  const std::string service(project.services.at(choice));
  return made_by("Deployment", service, suffix(Dice({}, service).next(), 9) + '-' + suffix(id, 5), "server");
}

Workload Job::as_pod_of_group(unsigned node) const {
  Workload pod = as_pod(false);
  const std::string owner = fmt::format("{}-run-{}", pod.name_space, id);
  pod.name = fmt::format("{}-{}-{}", owner, node - first_gpu / gpus_in_a_node, suffix(id + node, 5));
  pod.controller = pod.group = "Job/" + owner;
  return pod;
}

std::optional<Job> job_on(Turn turn, const Schedule& schedule) {
  if (const unsigned size = schedule.lasting_nodes; size > 0) {
    const uint64_t id = first_fixed_id + most_slots * (turn.node - turn.node % size);
    Dice dice({turn.seed, 4, id});
    return on_nodes(draw_job(id, dice, true), turn, schedule, size);
  }
  // A small fleet would otherwise be one job.
  const unsigned rack_size = turn.nodes >= 32 ? 8 : 4;
  const unsigned rack = turn.node / rack_size;
  const uint64_t round = round_of(Dice({turn.seed, 1, rack}), turn.seconds);
  const unsigned size = std::min(rack_size, 1U << (Dice({turn.seed, 2, rack, round}).next() % 4));
  const unsigned first = turn.node / size * size;
  Dice dice({turn.seed, 3, first, round});
  if (dice.between(0, 1) < 0.15) return std::nullopt;
  return on_nodes(draw_job(1000 + round * turn.nodes + first, dice), turn, schedule, size);
}

std::vector<std::optional<Job>> jobs_in_slots(Turn turn, std::string_view fixed, size_t slots, bool slices) {
  auto jobs = fixed_jobs(turn, fixed, slices);
  jobs.resize(slots);
  for (size_t slot = 0; slot < slots && fixed.empty(); ++slot) {
    // The jobs of each four GPUs end together.
    const size_t group = slices ? slot : slot / 4;
    const uint64_t round = round_of(Dice({turn.seed, 5, turn.node, group}), turn.seconds);
    const size_t size = slices ? 1 : size_t{1} << (Dice({turn.seed, 6, turn.node, group, round}).next() % 3);
    const size_t first = slot / size * size;
    Dice dice({turn.seed, 7, turn.node, first, round});
    const double luck = dice.between(0, 1);
    if (luck < 0.25) continue;
    const uint64_t id = first_shared_id + (round * turn.nodes + turn.node) * most_slots + first;
    const Job job = draw_job_in_slot(id, dice, slices, !slices && luck > 0.65);
    jobs[slot] = luck < 0.33 ? idled(job) : job;
  }
  if (!slices) number_ranks(jobs, turn.node);
  return jobs;
}

}  // namespace gpuvigil::sim
