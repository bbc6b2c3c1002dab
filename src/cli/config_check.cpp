#include <fmt/core.h>

#include <set>

#include "cli/commands.hpp"
#include "cli/setup_commands.hpp"
#include "config/doubts.hpp"
#include "hub/settings_trial.hpp"
#include "model/text.hpp"

namespace gpuvigil::cli {
namespace {

bool sets_up_hub(const config::HubSettings& hub) {
  const config::HubSettings usual;
  return hub.listen != usual.listen || hub.history != usual.history || !hub.public_url.empty() ||
         !hub.tls_certificate.empty() || !hub.tls_key.empty() || !hub.alerts.empty() || !hub.scrape.empty() ||
         !hub.schedulers.empty() || !hub.repairs.empty() || !hub.maintenance.empty() || !hub.projects.empty() ||
         !hub.pools.empty();
}

// What a mistake would cost most, to read back before a reload. One file may serve both, so the agent's line is always
// there.
std::vector<std::string> effects_of(const config::Config& config) {
  std::vector<std::string> allowed;
  for (const auto& [on, what] : {std::pair(config.allow_diag, "run diagnostics"),
                                 {config.allow_reset, "reset a GPU"},
                                 {config.allow_reboot, "reboot"}}) {
    if (on) allowed.emplace_back(what);
  }
  const config::HubSettings& hub = config.hub;
  std::vector<std::string> effects{"An agent lets its hub: " +
                                   (allowed.empty() ? "only save evidence" : join(allowed, ", "))};
  if (!sets_up_hub(hub)) return effects;
  effects.push_back(fmt::format("A hub listens on {}, {} TLS, with {} and {}", hub.listen,
                                hub.tls_key.empty() ? "without" : "with", counted(hub.alerts.size(), "alert route"),
                                counted(hub.pools.size(), "pool")));
  std::set<std::string> awaited;
  for (const pools::Pool& pool : hub.pools) {
    if (hub.projects.empty() && !pool.project.empty()) awaited.insert(pool.project);
  }
  if (!awaited.empty())
    effects.push_back(fmt::format("It defines no project, so an admin must make {} in the page",
                                  join({awaited.begin(), awaited.end()}, ", ")));
  for (const scheduler::Source& source : hub.schedulers)
    effects.push_back(fmt::format("It reads {} for the cluster {}", source.scheduler(), source.cluster));
  for (const repair::Policy& policy : hub.repairs) {
    effects.push_back(fmt::format("Its repairs in the cluster {} have the mode {}", policy.cluster,
                                  repair::mode_names.at(static_cast<size_t>(policy.mode))));
  }
  if (hub.repairs.empty()) effects.emplace_back("Its repairs have the mode dry-run");
  return effects;
}

}  // namespace

int run_config_check(const FleetArguments& arguments) {
  std::string path = arguments.words.empty() ? arguments.config : arguments.words.front();
  if (path.empty()) path = config::default_path;
  const auto config = config::load(path == "-" ? "/dev/stdin" : path);
  if (!config) return give_up(config.error());
  const std::string called = path == "-" ? "Standard input" : path;
  if (const auto tried = hub::try_settings(config->hub, false); !tried)
    return give_up({called + ": " + tried.error().message});
  const std::vector<std::string> doubts = config::doubts_about(*config);
  const std::vector<std::string> effects = effects_of(*config);
  const Status status = doubts.empty() ? Status::ok : Status::warning;
  report::Page page(wants_colour());
  page.line(fmt::format("{} is valid{}", called, doubts.empty() ? "" : ", with " + counted(doubts.size(), "warning")),
            report::style_of(status));
  for (const std::string& effect : effects) page.paragraph("  ", effect + '.');
  for (const std::string& doubt : doubts) page.paragraph("Warning: ", doubt + '.');
  return print_either(arguments,
                      {{"path", report::text(path)},
                       {"status", name(status)},
                       {"effects", report::array_of(effects, report::text)},
                       {"warnings", report::array_of(doubts, report::text)}},
                      page.take(), exit_status(status));
}

}  // namespace gpuvigil::cli
