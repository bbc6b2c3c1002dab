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

  bool operator==(const Workload&) const = default;
};

// "job 7 (alice)", "pod ml/train".
inline std::string label(const Workload& workload) {
  if (workload.kind == Workload::Kind::pod) return "pod " + workload.name_space + "/" + workload.name;
  return "job " + workload.name + (workload.user.empty() ? "" : " (" + workload.user + ")");
}

}  // namespace gpuvigil
