#include <fmt/core.h>

#include "health/fleet_rules.hpp"
#include "model/text.hpp"

namespace gpuvigil::health {

std::vector<Finding> unscheduled_use(const std::string& scheduler, const std::vector<UnexplainedUse>& uses,
                                     size_t spare) {
  if (uses.size() <= spare) return {};
  const char* work = scheduler == "Slurm" ? "job" : "pod";
  const auto instance_of = [](const UnexplainedUse& use) {
    return use.gpu_instance ? fmt::format("instance {} ", *use.gpu_instance) : "";
  };
  Finding blank{.rule = "busy-without-job",
                .code = "no-job",
                .severity = Severity::warning,
                .action = Action::inspect,
                .steps = {{"See what holds the GPU", "sudo fuser -v /dev/nvidia*"}}};
  if (spare > 0) {
    blank.code = "count";
    blank.summary =
        fmt::format("The node has {} more in use than {} has given to {}s",
                    counted(uses.size() - spare, uses.front().gpu_instance ? "MIG instance" : "GPU"), scheduler, work);
    blank.notes = {fmt::format("The hub cannot tell which of these are the {}s'.", work)};
    blank.evidence = {{.source = scheduler, .text = fmt::format("it accounts for at most {} of these", spare)}};
    for (const UnexplainedUse& use : uses)
      cite(blank, {.source = "hub", .text = fmt::format("{} {}has {}", label(use.gpu), instance_of(use), use.reading)});
    return {blank};
  }
  std::vector<Finding> findings;
  for (const UnexplainedUse& use : uses) {
    Finding& finding = findings.emplace_back(blank);
    finding.gpu = use.gpu;
    finding.gpu_instance = use.gpu_instance;
    finding.summary = fmt::format("{}{} while {} has no {} on it", instance_of(use),
                                  use.working ? "is busy" : "has its memory held", scheduler, work);
    finding.evidence = {{.source = "hub", .text = use.reading}};
  }
  return findings;
}

}  // namespace gpuvigil::health
