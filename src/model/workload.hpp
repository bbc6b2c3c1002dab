#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace gpuvigil {

// A job or pod that holds a GPU or one of its MIG instances. All of its texts are users' own.
struct Workload {
  enum class Kind : uint8_t { slurm_job, pod };

  Kind kind{};
  std::string name;  // The job's id, or the pod's name.
  std::optional<unsigned> gpu_instance;
  std::string user;
  std::string account;
  std::string partition;
  std::string name_space;
  std::string container;
  std::string replica;     // Which share of a shared GPU the pod has.
  std::string controller;  // What made the pod, as "Job/train". Only a hub knows it.
  std::string group;       // The training run that the pod is part of, as "JobSet/train". Its pods' GPUs are peers.

  bool operator==(const Workload&) const = default;
};

inline bool same_workload(const Workload& a, const Workload& b) {
  return a.name == b.name && a.name_space == b.name_space;
}

// "job 7 (alice)", "pod ml/train".
inline std::string label(const Workload& workload) {
  if (workload.kind == Workload::Kind::pod) return "pod " + workload.name_space + "/" + workload.name;
  return "job " + workload.name + (workload.user.empty() ? "" : " (" + workload.user + ")");
}

// Within a cluster and a name space, workloads with the same one are one job to the rules about jobs.
inline const std::string& job_name(const Workload& workload) {
  return workload.group.empty() ? workload.name : workload.group;
}

// As label(), and "JobSet ml/train" for a pod of a group.
inline std::string job_label(const Workload& workload) {
  if (workload.group.empty()) return label(workload);
  const size_t slash = workload.group.find('/');
  return workload.group.substr(0, slash) + " " + workload.name_space + "/" + workload.group.substr(slash + 1);
}

}  // namespace gpuvigil
