#include <unistd.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/live.hpp"
#include "cli/saved_input.hpp"
#include "os/files.hpp"
#include "report/check_report.hpp"

namespace gpuvigil::cli {
namespace {

engine::Report check_inputs(const CheckOptions& options, const config::Config& config) {
  std::vector<std::string> paths = options.inputs;
  if (!options.kernel_log.empty()) paths.push_back(options.kernel_log);
  return check_saved(paths, config.health, options.config_named);
}

}  // namespace

int run_check(const CheckOptions& options, const config::Config& config) {
  const engine::Report result = options.inputs.empty() ? check_machine(options, config) : check_inputs(options, config);
  const bool printed = print_result(options.json ? report::as_json(result) : report::as_text(result, wants_colour()));
  for (const InputProblem& problem : result.problems) complain(report::describe(problem));
  if (std::ranges::any_of(result.problems, &InputProblem::wrong_format))
    os::write_all(STDERR_FILENO, ingest::accepted_inputs);
  const Status status = std::max(status_of(result), printed ? Status::ok : Status::unknown);
  return status < options.fail_on ? 0 : exit_status(status);
}

}  // namespace gpuvigil::cli
