#include "cli/arguments.hpp"

#include "agent/store.hpp"
#include "config/config.hpp"
#include "host/machine.hpp"
#include "model/text.hpp"

namespace gpuvigil::cli {

std::filesystem::path Arguments::agent_folder() const {
  return data_dir.empty() ? std::filesystem::path(host_root) / agent::usual_data_dir : std::filesystem::path(data_dir);
}

agent::AgentOptions Arguments::agent_options() const {
  const char* node = std::getenv("NODE_NAME");
  const std::filesystem::path root = host_root;
  return {.watch = {.interval = interval,
                    .timeout = timeout.value_or(10),
                    .host_root = root,
                    .kernel_log = kernel_log,
                    .node_name = node != nullptr && *node != '\0' ? node : host::host_name(),
                    .kubelet = {.socket = root / kubernetes::usual_socket}},
          .version = version,
          .data_dir = agent_folder(),
          .timings_socket = root / agent::usual_timings_socket,
          .config_path = config};
}

CLI::Validator seconds_up_to(int most) {
  const auto check = [most](const std::string& text) {
    const double seconds = to_double(text).value_or(0);
    return seconds >= 0.1 && seconds <= most ? ""
                                             : "it must be a number of seconds from 0.1 to " + std::to_string(most);
  };
  return {check, ""};
}

void add_common(CLI::App& command, Arguments& arguments) {
  command
      .add_option("--config", arguments.config,
                  std::string("The TOML configuration (") + config::default_path + ", if it exists)")
      ->type_name("FILE");
  command
      .add_option("--data-dir", arguments.data_dir,
                  std::string("Where the agent or the hub keeps its state (/") + agent::usual_data_dir + ")")
      ->type_name("DIR");
}

CLI::App& add_command(CLI::App& parent, const char* name, const char* purpose, const std::string& footer,
                      Arguments& arguments, bool reports) {
  CLI::App& command = *parent.add_subcommand(name, purpose);
  command.footer(footer);
  if (reports) command.add_flag("--json", arguments.json, "Print the result as JSON");
  add_common(command, arguments);
  return command;
}

void add_machine(CLI::App& command, Arguments& arguments, const std::string& usual_timeout) {
  command.add_option("--kernel-log", arguments.kernel_log, "Read this file in place of /dev/kmsg")->type_name("PATH");
  command.add_option("--host-root", arguments.host_root, "Where the host's /sys, /proc and /dev are mounted")
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR");
  command
      .add_option_function<double>(
          "--timeout", [&arguments](double seconds) { arguments.timeout = seconds; },
          "How long a call to the driver may take before its GPU counts as hung (" + usual_timeout + ")")
      ->check(seconds_up_to(3600))
      ->type_name("SECONDS");
}

}  // namespace gpuvigil::cli
