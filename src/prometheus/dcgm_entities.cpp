#include "prometheus/dcgm_entities.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/text.hpp"
#include "os/files.hpp"
#include "prometheus/exposition.hpp"

namespace gpuvigil::prometheus {
namespace {

constexpr unsigned instances_of_a_gpu = 7;
constexpr size_t most_jobs_of_a_gpu = 128;

void add_once(std::vector<std::string>& list, std::string item) {
  if (std::ranges::count(list, item) == 0) list.push_back(std::move(item));
}

std::vector<std::string> holders_of(const Entity& entity, const Labelling& labelling, const JobMapping& mapping) {
  static const std::optional<unsigned> whole_gpu;
  const auto& instance = entity.instance != nullptr ? entity.instance->gpu_instance : whole_gpu;
  std::vector<std::string> pods;
  std::vector<std::string> jobs;
  for (const Workload& workload : entity.gpu->workloads) {
    if (workload.gpu_instance && workload.gpu_instance != instance) continue;
    if (workload.kind == Workload::Kind::slurm_job) {
      if (labelling.slurm_jobs) add_once(jobs, label_pair("hpc_job", workload.name));
    } else if (labelling.pods && (pods.empty() || labelling.each_sharing_pod)) {
      const bool old = labelling.old_namespace;
      add_once(pods, label_pair(old ? "container_name" : "container", workload.container) +
                         label_pair(old ? "pod_namespace" : "namespace", workload.name_space) +
                         label_pair(old ? "pod_name" : "pod", workload.name) +
                         (labelling.each_sharing_pod && !workload.replica.empty() ? label_pair("vgpu", workload.replica)
                                                                                  : ""));
    }
  }
  const auto file =
      mapping.find(std::to_string(*entity.gpu->id.index) + (instance ? fmt::format(".{}", *instance) : ""));
  if (file != mapping.end()) {
    for (const std::string& job : file->second) add_once(jobs, label_pair("hpc_job", job));
  }
  if (pods.empty()) pods.emplace_back();
  if (jobs.empty()) jobs.emplace_back();
  std::vector<std::string> holders;
  for (const std::string& pod : pods) {
    for (const std::string& job : jobs) holders.push_back(pod + job);
  }
  return holders;
}

std::string labels_of(const Entity& entity, const std::string& host, const Labelling& labelling) {
  const Gpu& gpu = *entity.gpu;
  std::string model = gpu.model;
  if (labelling.dashes_in_model) std::ranges::replace(model, ' ', '-');
  const std::string index = std::to_string(*gpu.id.index);
  std::string labels = label_pair("gpu", index) + label_pair(labelling.old_namespace ? "uuid" : "UUID", gpu.id.uuid) +
                       label_pair("pci_bus_id", bus_id(gpu.id)) + label_pair("device", "nvidia" + index) +
                       label_pair("modelName", model);
  if (entity.instance != nullptr) {
    // "1c.3g.20gb" is one compute instance of a 3g.20gb.
    const std::string& profile = entity.instance->profile;
    labels += label_pair("GPU_I_PROFILE", profile.find("c.") == 1 ? profile.substr(3) : profile) +
              label_pair("GPU_I_ID", std::to_string(*entity.instance->gpu_instance));
  }
  return labelling.host_label.empty() ? labels : labels + label_pair(labelling.host_label, host);
}

}  // namespace

Result<DeviceChoice> parse_devices(std::string_view text) {
  const auto wrong = [] { return fail("it must be f, g or i, or a list such as g:0,2-4"); };
  const auto parts = split(text, ':');
  if (parts.size() > 2 || (parts[0] != "g" && parts[0] != "i" && trim(text) != "f")) return wrong();
  DeviceChoice choice{parts[0].front()};
  for (const std::string_view range : parts.size() > 1 ? split(parts[1], ',') : std::vector<std::string_view>()) {
    const auto ends = split(range, '-');
    const auto first = to_integer<uint16_t>(ends.front());
    const auto last = to_integer<uint16_t>(ends.back());
    if (!first || !last || ends.size() > 2 || *last < *first) return wrong();
    for (unsigned number = *first; number <= *last; ++number) choice.numbers.push_back(number);
  }
  return choice;
}

Result<JobMapping> read_job_mapping(const std::string& folder) {
  const auto files = os::list_folder(folder);
  if (!files) return fail(fmt::format("{} cannot be read: {}", folder, lower(files.error().message)));
  JobMapping mapping;
  for (const auto& file : *files) {
    const std::string name = file.filename().string();
    std::error_code ignored;
    if (name.size() > 7 || name.find_first_not_of("0123456789.") != std::string::npos ||
        !is_regular_file(file, ignored))
      continue;
    std::string text = os::read_file(file, 65536).value_or("");
    std::ranges::replace(text, '\r', '\n');
    for (const std::string_view job : split(text, '\n')) {
      if (!job.empty() && mapping[name].size() < most_jobs_of_a_gpu) mapping[name].emplace_back(job.substr(0, 256));
    }
  }
  return mapping;
}

std::string bus_id(const GpuId& id) {
  return id.pci ? fmt::format("{:08X}:{:02X}:{:02X}.0", id.pci->domain, id.pci->bus, id.pci->device) : "";
}

std::vector<Entity> entities_of(const Observation& node, const Labelling& labelling, const JobMapping& jobs) {
  const DeviceChoice& choice = labelling.devices;
  std::vector<Entity> entities;
  const auto add = [&](const Gpu& gpu, const MigInstance* instance, unsigned number) {
    if (!choice.numbers.empty() && std::ranges::count(choice.numbers, number) == 0) return;
    Entity& entity = entities.emplace_back(Entity{&gpu, instance});
    entity.labels = labels_of(entity, node.name, labelling);
    entity.holders = holders_of(entity, labelling, jobs);
  };
  for (const Gpu& gpu : node.gpus) {
    if (!gpu.id.index) continue;
    std::vector<unsigned> listed;
    for (const MigInstance& instance : gpu.mig_instances) {
      if (choice.kind == 'g' || !instance.gpu_instance || std::ranges::count(listed, instance.gpu_instance) > 0)
        continue;
      add(gpu, &instance, *gpu.id.index * instances_of_a_gpu + static_cast<unsigned>(listed.size()));
      listed.push_back(*instance.gpu_instance);
    }
    if (choice.kind != 'i' && listed.empty()) add(gpu, nullptr, *gpu.id.index);
  }
  return entities;
}

std::string unmatched_devices(const Observation& node, const DeviceChoice& choice) {
  const size_t found = entities_of(node, {.devices = choice}, {}).size();
  if (found > 0 && found >= std::set(choice.numbers.begin(), choice.numbers.end()).size()) return "";
  return fmt::format("-d asks for {} that this node does not have, and matches {}",
                     choice.kind == 'i' ? "MIG instances" : "GPUs", found);
}

}  // namespace gpuvigil::prometheus
