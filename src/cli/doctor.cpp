// gpuvigil doctor: asks each question, and prints the answers.
#include "cli/doctor.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "agent/control.hpp"
#include "cli/live.hpp"
#include "cli/setup_commands.hpp"
#include "config/doubts.hpp"
#include "hub/settings_trial.hpp"
#include "model/text.hpp"
#include "report/model_json.hpp"

namespace gpuvigil::cli {
namespace {

using doctor::Answer;
using Answers = std::vector<std::pair<std::string_view, Answer>>;

constexpr std::string_view skipped = "skipped";

Answer judge_configuration(const Result<config::Config>& config, const doctor::Machine& machine) {
  const std::string path = machine.arguments.config.empty() ? config::default_path : machine.arguments.config;
  if (!config)
    return {Status::critical,
            config.error().message,
            {{"No agent or hub starts with it, and the answers below are for the defaults. Mend it first"}}};
  if (access(path.c_str(), F_OK) != 0) return {Status::ok, fmt::format("There is no {}, so the defaults hold", path)};
  const auto tried = hub::try_settings(config->hub, machine.is_for_hub());
  const Step mend{"Change that in the file, or make what it names. Then reload the hub or the agent"};
  if (!tried) return {Status::critical, fmt::format("No hub starts with {}: {}", path, tried.error().message), {mend}};
  std::vector<std::string> doubts = config::doubts_about(*config);
  doubts.insert(doubts.end(), tried->begin(), tried->end());
  if (doubts.empty()) return {Status::ok, path + " is valid"};
  return {Status::warning, fmt::format("{}: {}", path, join(doubts, "; ")), {mend}};
}

Answers ask_all(const NodeArguments& arguments) {
  const auto config = config::load(arguments.config);
  doctor::Machine machine{arguments, config.value_or(config::Config())};
  machine.live = std::move(check_machine({.kernel_log = arguments.kernel_log,
                                          .host_root = arguments.host_root,
                                          .timeout_seconds = arguments.timeout.value_or(10)},
                                         machine.config)
                               .nodes.front());
  if (auto collectors = agent::ask_for_collectors(arguments.agent_folder()))
    machine.collectors = std::move(*collectors);
  Answers answers{{"configuration", judge_configuration(config, machine)},
                  {"driver", ask_driver(machine)},
                  {"permissions", ask_permissions(machine)},
                  {"kernel-log", ask_kernel_log(machine)},
                  {"agent", ask_agent(machine)}};
  for (Answer& answer : ask_schedulers(machine)) answers.emplace_back("scheduler", std::move(answer));
  doctor::HubAnswers hub = ask_hub(machine);
  for (Answer& answer : hub.answers) answers.emplace_back("hub", std::move(answer));
  answers.emplace_back("clock", doctor::ask_clock(hub.seconds_ahead));
  return answers;
}

std::string as_text(const Answers& answers) {
  using Style = report::Page::Style;
  const std::string indent(25, ' ');
  report::Page page(wants_colour());
  size_t faults = 0;
  for (const auto& [topic, answer] : answers) {
    page.paragraph(fmt::format("{:10}{:15}", answer.status ? name(*answer.status) : skipped, topic),
                   answer.summary + '.', answer.status ? report::style_of(*answer.status) : Style::dim);
    for (const Step& step : answer.steps) {
      page.paragraph(indent + "- ", step.text + (step.command.empty() ? "." : ":"));
      if (!step.command.empty()) page.add(indent + "    ").line(step.command, Style::bold);
    }
    if (answer.status > Status::ok) ++faults;
  }
  page.line();
  page.line(faults == 0 ? "Nothing in the set-up needs mending." : counted(faults, "thing") + " to mend.");
  return page.take();
}

}  // namespace

int run_doctor(const NodeArguments& arguments) {
  const Answers answers = ask_all(arguments);
  Status worst = Status::ok;
  boost::json::array checks;
  for (const auto& [topic, answer] : answers) {
    worst = std::max(worst, answer.status.value_or(Status::ok));
    checks.push_back(boost::json::object{{"name", topic},
                                         {"status", answer.status ? name(*answer.status) : skipped},
                                         {"summary", report::text(answer.summary)},
                                         {"next_steps", report::array_of(answer.steps, report::step_json)}});
  }
  return print_either(arguments, {{"status", name(worst)}, {"checks", std::move(checks)}}, as_text(answers),
                      exit_status(worst));
}

}  // namespace gpuvigil::cli
