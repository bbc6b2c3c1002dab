// The command line. This is the only file that includes CLI11.
#include <CLI/CLI.hpp>

#include <csignal>

#include "cli/commands.hpp"

namespace {

using namespace gpuvigil;

void describe_check(CLI::App& check, cli::CheckOptions& options, std::string& fail_on) {
  check
      .add_option("input", options.inputs,
                  "Files or folders of saved output, or - for standard input. With none, this machine is checked")
      ->type_name("PATH");
  check.add_flag("--json", options.json, "Print the result as JSON");
  check.add_option("--fail-on", fail_on, "Exit 0 for any status milder than this: critical, warning or unknown")
      ->check(CLI::IsMember({"unknown", "warning", "critical"}).description(""))
      ->type_name("LEVEL");
  check.add_option("--kernel-log", options.kernel_log, "Read this file in place of /dev/kmsg")->type_name("PATH");
  check.add_option("--host-root", options.host_root, "Where the host's /sys, /proc and /dev are mounted")
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR");
  check
      .add_option("--timeout", options.timeout_seconds,
                  "How long a call to the driver may take before its GPU counts as hung (3.5)")
      ->check(CLI::Range(0.1, 3600.0).description(""))
      ->type_name("SECONDS");
  check.footer("Exit status: 0 ok, 1 warning, 2 critical, 3 unknown or unusable input.");
}

int run(int argc, char** argv) {
  CLI::App app("Says which NVIDIA GPU is sick or slow, shows the evidence, and says what to do.", "gpuvigil");
  app.set_version_flag("--version", "gpuvigil " GPUVIGIL_VERSION);
  app.require_subcommand(0, 1);
  std::string config_path;
  std::string data_dir;
  cli::CheckOptions options;
  std::string fail_on = "unknown";
  std::vector<std::string> topic;

  CLI::App& check =
      *app.add_subcommand("check", "Give a verdict and a next step for every GPU, live or from saved output");
  describe_check(check, options, fail_on);
  CLI::App& explain = *app.add_subcommand("explain", "Give the meaning, cause and remedy of a rule or an error code");
  explain
      .add_option("topic", topic,
                  "xid CODE, sxid CODE, a rule's name, or xids for all codes. With none, the rules are listed")
      ->type_name("");
  explain.add_flag("--json", options.json, "Print the result as JSON");
  for (CLI::App* command : {&app, &check, &explain}) {
    command
        ->add_option("--config", config_path,
                     std::string("The TOML configuration (") + config::default_path + ", if it exists)")
        ->type_name("FILE");
    command->add_option("--data-dir", data_dir, "Where state is kept. check and explain keep none")->type_name("DIR");
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    cli::complain(std::string(error.what()) + ". See gpuvigil --help");
    return cli::exit_unknown;
  }
  if (!check.parsed() && !explain.parsed()) {
    std::cerr << app.help();
    return cli::exit_unknown;
  }

  const auto config = config::load(config_path);
  if (!config) {
    cli::complain(config.error().message);
    return cli::exit_unknown;
  }
  options.fail_on = static_cast<Status>(std::ranges::find(status_names, fail_on) - status_names.begin());
  return check.parsed() ? cli::run_check(options, *config) : cli::run_explain(topic, options.json, *config);
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    cli::complain(std::string("internal error: ") + error.what());
    return cli::exit_unknown;
  }
}
