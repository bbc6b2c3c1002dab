#include <unistd.h>

#include <algorithm>
#include <array>

#include "cli/commands.hpp"
#include "cli/live.hpp"
#include "engine/engine.hpp"
#include "ingest/ingest.hpp"
#include "os/files.hpp"
#include "report/check_report.hpp"

namespace gpuvigil::cli {
namespace {

engine::Report check_inputs(std::vector<std::string> paths, const std::string& kernel_log, engine::Engine& engine) {
  if (!kernel_log.empty()) paths.push_back(kernel_log);
  ingest::Inputs inputs = ingest::read_inputs(paths, std::bind_front(&engine::Engine::add_earlier_sample, &engine));
  engine::Report report{.problems = std::move(inputs.problems)};
  for (ingest::Node& node : inputs.nodes)
    report.nodes.push_back(engine.judge(std::move(node.observation), node.series));
  return report;
}

int exit_status(Status status, Status fail_on) {
  constexpr std::array by_status{0, exit_unknown, 1, 2};
  return status < fail_on ? 0 : by_status.at(static_cast<size_t>(status));
}

}  // namespace

int run_check(const CheckOptions& options, const config::Config& config) {
  engine::Engine engine(config.health);
  engine::Report result;
  if (options.inputs.empty()) {
    result.nodes.push_back(engine.judge(observe_machine(options, config, result.problems)));
  } else {
    result = check_inputs(options.inputs, options.kernel_log, engine);
  }

  const bool printed = print_result(options.json ? report::as_json(result) : report::as_text(result, wants_colour()));
  for (const InputProblem& problem : result.problems) complain(report::describe(problem));
  if (std::ranges::any_of(result.problems, &InputProblem::wrong_format))
    os::write_all(STDERR_FILENO, ingest::accepted_inputs);
  return exit_status(std::max(status_of(result), printed ? Status::ok : Status::unknown), options.fail_on);
}

}  // namespace gpuvigil::cli
