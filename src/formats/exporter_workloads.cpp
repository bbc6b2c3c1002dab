#include "formats/exporter_workloads.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "formats/parser.hpp"
#include "model/text.hpp"

namespace gpuvigil::formats {
namespace {

// The exporter turns each mark in a label's name into _, and may put pod_label_ before it.
std::string pod_label(const Series& series, std::string_view name) {
  return excerpt(series.label({name, fmt::format("pod_label_{}", name), fmt::format("label_{}", name)}));
}

// A JobSet's pods have their Job's label too, and so has an MPIJob's launcher.
std::string group_by_labels(const Series& series) {
  if (const std::string set = pod_label(series, "jobset_sigs_k8s_io_jobset_name"); !set.empty()) return "JobSet/" + set;
  if (const std::string run = pod_label(series, "training_kubeflow_org_job_name"); !run.empty()) {
    const std::string controller = pod_label(series, "training_kubeflow_org_operator_name");
    return (controller.starts_with("mpi")       ? "MPIJob/"
            : controller.starts_with("pytorch") ? "PyTorchJob/"
                                                : "Pods/") +
           run;
  }
  std::string job = pod_label(series, "batch_kubernetes_io_job_name");
  if (job.empty()) job = pod_label(series, "job_name");
  return job.empty() ? "" : "Job/" + job;
}

// Kubeflow's NAME-worker-3, an indexed Job's NAME-3-x7k2p and a JobSet's NAME-0-3-x7k2p. The name does not say which
// controller it was, and a plain Job's pods cannot be told from a Deployment's.
std::string group_by_name(std::string_view pod) {
  static const RE2 shape(R"((.+?)(?:-(?:master|worker)-\d{1,5}|(?:-\d{1,5}){1,2}-[bcdfghj-np-tv-xz24-9]{5}))",
                         RE2::Latin1);
  std::string stem;
  return RE2::FullMatch(pod, shape, &stem) ? "Pods/" + stem : "";
}

// Null if the GPU has it already, or too many.
Workload* add(Gpu& gpu, Workload workload) {
  const auto same = [&](const Workload& known) {
    return same_workload(known, workload) && known.kind == workload.kind && known.gpu_instance == workload.gpu_instance;
  };
  if (gpu.workloads.size() >= most_listed_processes || std::ranges::any_of(gpu.workloads, same)) return nullptr;
  note_process(gpu.processes, {.name = excerpt(label(workload)), .gpu_instance = workload.gpu_instance});
  return &gpu.workloads.emplace_back(std::move(workload));
}

}  // namespace

void note_workloads(const Series& series, Gpu& gpu) {
  const auto instance = to_integer<unsigned>(series.label({"GPU_I_ID"}));
  if (const auto pod = series.label({"exported_pod", "pod", "pod_name"}); !pod.empty()) {
    Workload* added =
        add(gpu, {.kind = Workload::Kind::pod,
                  .name = excerpt(pod),
                  .gpu_instance = instance,
                  .name_space = excerpt(series.label({"exported_namespace", "namespace", "pod_namespace"}))});
    if (added != nullptr) added->group = group_by_labels(series);
    if (added != nullptr && added->group.empty()) added->group = group_by_name(added->name);
  }
  if (const auto job = series.label({"hpc_job"}); !job.empty())
    add(gpu, {.name = excerpt(job), .gpu_instance = instance});
}

}  // namespace gpuvigil::formats
