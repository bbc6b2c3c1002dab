#include "cli/live.hpp"

#include <algorithm>
#include <filesystem>

#include "agent/control.hpp"
#include "engine/engine.hpp"
#include "host/kmsg.hpp"
#include "host/machine.hpp"
#include "host/reconcile.hpp"
#include "ingest/ingest.hpp"
#include "nvml/observe.hpp"

namespace gpuvigil::cli {
namespace {

namespace fs = std::filesystem;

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

// What the agent holds of the log, which its resets have pruned, and what has been logged since. Empty if the log that
// is asked for is not the one that it knows.
std::optional<Observation> continue_log(wire::Stored& agent, const CheckOptions& options, const Observation& node,
                                        const health::Settings& settings) {
  const std::string path = agent.logbook.cursor.path;
  std::error_code ignored;
  if (!agent.history || agent.history->boot != host::boot_id(options.host_root) || path.empty() ||
      (!options.kernel_log.empty() && !fs::equivalent(options.kernel_log, path, ignored)))
    return std::nullopt;
  engine::Bookkeeper keeper(std::move(agent.logbook));
  keeper.set_own(agent.history->memory.roster);
  const os::Clock clock;
  // Reading a pipe would take its lines from the agent.
  const bool shared = fs::is_character_file(path, ignored) || fs::is_regular_file(path, ignored);
  const auto follower =
      shared ? host::LogFollower::open({.path = path, .records = path.ends_with("/dev/kmsg"), .host = node.name},
                                       keeper.book().cursor)
             : fail("");
  for (int turn = 0; follower && turn < 1000; ++turn) {
    auto batch = (*follower)->read(clock.uptime());
    keeper.add_logged(std::move(batch.log), clock.uptime(), settings);
    if (!batch.more) break;
  }
  keeper.settle(clock.uptime(), clock.unix_time(), settings);
  keeper.confirm(node, clock.uptime(), settings);
  Observation log = keeper.log();
  log.has_kernel_log = follower || (agent.node && agent.node->has_kernel_log);
  if (keeper.book().cursor.overruns > 0) log.gaps.push_back(host::overrun_gap());
  if (agent.node)
    std::ranges::copy_if(agent.node->gaps, std::back_inserter(log.gaps),
                         [](const NotChecked& gap) { return gap.rule == "xid"; });
  return log;
}

Observation read_log(wire::Stored& agent, const CheckOptions& options, const Observation& node,
                     const config::Config& config, std::vector<InputProblem>& problems) {
  if (auto log = continue_log(agent, options, node, config.health)) return std::move(*log);
  Observation log = options.kernel_log.empty() ? host::read_kmsg(fs::path(options.host_root) / "dev/kmsg")
                                               : read_log_file(options.kernel_log, node.name, problems);
  // An agent without a log has NVML's events.
  if (agent.history && agent.history->boot == host::boot_id(options.host_root))
    merge(log, Observation{.events = agent.logbook.events});
  return log;
}

void add_what_agent_sees(Observation& node, const Observation& seen) {
  node.boot = seen.boot;
  for (const Gpu& watched : seen.gpus) {
    Gpu* gpu = node.find(watched.id);
    if (gpu == nullptr) continue;
    gpu->workloads = watched.workloads;
    if (gpu->id.uuid.empty()) gpu->id.uuid = watched.id.uuid;
    if (gpu->outage && gpu->processes.empty()) gpu->processes = watched.processes;
    for (Process& process : gpu->processes) {
      const auto known = std::ranges::find(watched.processes, process.pid, &Process::pid);
      if (known != watched.processes.end())
        process = {process.pid, known->name,    process.memory_mib, process.gpu_instance,
                   known->user, known->command, known->container};
    }
    for (const auto& [field, reading] : watched.readings) {
      if (!gpu->outage && (info(field).gpm != 0 || field == Field::nvlink_bytes_per_second))
        gpu->readings[field] = reading;
    }
    for (MigInstance& instance : gpu->mig_instances) {
      const auto known = std::ranges::find(watched.mig_instances, instance.uuid, &MigInstance::uuid);
      if (known != watched.mig_instances.end()) instance.activity = known->activity;
    }
  }
  for (const NotChecked& gap : seen.gaps) {
    if (gap.rule == "busy-without-job") node.gaps.push_back(gap);
  }
  if (seen.driver_problem && !node.driver_problem)
    node.gaps.push_back(
        {"driver", "the agent is not reading the GPUs, so no rule over time runs",
         seen.driver_problem->kind == DriverProblem::Kind::released ? "sudo gpuvigil agent resume" : ""});
}

}  // namespace

engine::Report check_machine(const CheckOptions& options, const config::Config& config) {
  engine::Report report;
  Observation node = nvml::observe(std::chrono::milliseconds(static_cast<int64_t>(options.timeout_seconds * 1000)));
  node.name = host::host_name();
  host::InformationCache information;
  host::reconcile_with_bus(node, options.host_root, config.ignore_pci, information);
  if (node.gpus.empty() && !node.driver_problem) {
    node.driver_problem =
        DriverProblem{DriverProblem::Kind::no_gpus, {.source = "NVML", .text = "nvmlDeviceGetCount_v2 counts 0 GPUs"}};
  }
  auto recalled = agent::recall(options.data_dir);
  if (!recalled) node.gaps.push_back({"recurrence", "the agent's history is left out: " + recalled.error().message});
  wire::Stored agent = std::move(recalled).value_or(wire::Stored{});
  if (agent.node) add_what_agent_sees(node, *agent.node);
  if (agent.history && !agent.node)
    node.gaps.push_back({"error-growth", "the agent is not running or does not answer, so no rule over time runs"});
  if (agent.history && agent.history->boot == host::boot_id(options.host_root))
    node.acts = agent.history->memory.resets;
  // The log comes last, so that it holds whatever reading the GPUs made the driver say.
  host::add_log(node, read_log(agent, options, node, config, report.problems), config.ignore_pci);

  engine::NodeReport& judged = report.nodes.emplace_back(engine::Engine(config.health).judge(std::move(node)));
  if (!agent.history) return report;
  // What the agent cannot see, this check has just looked at.
  std::erase_if(agent.history->open,
                [](const Finding& finding) { return finding.blinds && finding.severity == Severity::info; });
  engine::add_history(judged, *agent.history, agent.node.has_value());
  return report;
}

}  // namespace gpuvigil::cli
