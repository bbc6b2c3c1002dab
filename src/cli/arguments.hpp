#pragma once

#include <CLI/CLI.hpp>

#include "agent/options.hpp"
#include "cli/fleet_commands.hpp"

// Only the three files that declare the command line include this, since CLI11 is slow to compile.
namespace gpuvigil::cli {

// What the command line said. Commands share the members that mean the same.
struct Arguments : FleetArguments {
  std::string host_root = "/";
  std::string kernel_log;
  std::string timings_socket;
  std::optional<double> timeout;
  std::string target;
  std::string fail_on = "unknown";
  double interval = 1;
  double release_seconds = 300;
  bool once = false;
  std::map<std::string_view, std::string> exporter;

  // Set by the chosen command, if it is one of the fleet's.
  std::function<int()> run;

  std::filesystem::path agent_folder() const;
  agent::AgentOptions agent_options() const;
};

CLI::Validator seconds_up_to(int most);

// --config and --data-dir.
void add_common(CLI::App& command, Arguments& arguments);

CLI::App& add_command(CLI::App& parent, const char* name, const char* purpose, const std::string& footer,
                      Arguments& arguments, bool reports = true);
void add_machine(CLI::App& command, Arguments& arguments, const std::string& usual_timeout);

// --hub, --ca-file and --token-file.
void add_hub_flags(CLI::App& command, Arguments& arguments, const char* purpose);

void add_fleet_commands(CLI::App& app, Arguments& arguments);

}  // namespace gpuvigil::cli
