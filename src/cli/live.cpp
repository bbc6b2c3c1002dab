#include "cli/live.hpp"

#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>

#include "host/kmsg.hpp"
#include "host/reconcile.hpp"
#include "ingest/ingest.hpp"
#include "nvml/observe.hpp"

namespace gpuvigil::cli {
namespace {

namespace fs = std::filesystem;

std::string host_name() {
  utsname system{};
  return uname(&system) == 0 ? system.nodename : "";
}

std::string_view short_name(std::string_view name) { return name.substr(0, name.find('.')); }

Observation read_log_file(const std::string& path, const std::string& host, std::vector<InputProblem>& problems) {
  std::error_code ignored;
  if (fs::is_character_file(path, ignored)) return host::read_kmsg(path);
  if (fs::is_regular_file(path, ignored) && fs::is_empty(path, ignored)) return {.has_kernel_log = true};
  ingest::Inputs inputs = ingest::read_inputs({path}, [](size_t, const Observation&, bool) {});
  for (InputProblem& problem : inputs.problems) {
    // It was named as the log, and without their times (dmesg -t) a clean log's lines look like any text.
    if (problem.kind == InputProblem::Kind::unrecognised) problem = {path, 0, "no line of it looks like a kernel log"};
    problems.push_back(std::move(problem));
  }
  if (inputs.nodes.size() > 1) {
    std::erase_if(inputs.nodes, [&](const ingest::Node& node) {
      return !node.observation.name.empty() && short_name(node.observation.name) != short_name(host);
    });
    if (inputs.nodes.empty())
      problems.push_back(
          {path, 0, "it holds the logs of several hosts, and none is " + host, InputProblem::Kind::refused});
  }
  Observation log;
  for (ingest::Node& node : inputs.nodes) merge(log, std::move(node.observation));
  return log;
}

// The log is older than what NVML says now, so it only names the GPUs that NVML could not.
void add_log(Observation& node, Observation log) {
  const auto unplaced = [](const Gpu& gpu) { return !gpu.id.pci && gpu.outage; };
  std::erase_if(log.gpus, [&](const Gpu& gpu) {
    const Gpu* known = node.find(gpu.id);
    return known != nullptr && !known->id.uuid.empty();
  });
  // Where sysfs could not place a lost GPU, the one address in the log that NVML lacks can.
  const auto stranger = [&](const Gpu& gpu) { return node.find(gpu.id) == nullptr; };
  if (std::ranges::count_if(node.gpus, unplaced) == 1 && std::ranges::count_if(log.gpus, stranger) == 1) {
    std::ranges::find_if(node.gpus, unplaced)->id.pci = std::ranges::find_if(log.gpus, stranger)->id.pci;
  }
  if (!node.driver.empty()) log.driver.clear();
  log.driver_problem.reset();
  merge(node, std::move(log));
}

}  // namespace

Observation observe_machine(const CheckOptions& options, const config::Config& config,
                            std::vector<InputProblem>& problems) {
  Observation node = nvml::observe(std::chrono::milliseconds(static_cast<int64_t>(options.timeout_seconds * 1000)));
  node.name = host_name();
  host::reconcile_with_bus(node, options.host_root, config.ignore_pci);
  if (node.gpus.empty() && !node.driver_problem) {
    node.driver_problem =
        DriverProblem{DriverProblem::Kind::no_gpus, {.source = "NVML", .text = "nvmlDeviceGetCount_v2 counts 0 GPUs"}};
  }
  // The log comes last, so that it holds whatever reading the GPUs made the driver say.
  Observation log = options.kernel_log.empty() ? host::read_kmsg(fs::path(options.host_root) / "dev/kmsg")
                                               : read_log_file(options.kernel_log, node.name, problems);
  const auto ignored = [&](const GpuId& id) {
    return id.pci && config.ignore_pci.contains(*id.pci) && node.find(id) == nullptr;
  };
  std::erase_if(log.events, [&](const Event& event) {
    return ignored(event.gpu) || (!config.ignore_pci.empty() && event.key.kind == EventKind::init_failed &&
                                  event.key.code == init_probe_failed);
  });
  std::erase_if(log.gpus, [&](const Gpu& gpu) { return ignored(gpu.id); });
  complete(log);
  add_log(node, std::move(log));
  complete(node);
  return node;
}

}  // namespace gpuvigil::cli
