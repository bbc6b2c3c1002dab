// The command lines of doctor, config, man and completion.
#include "cli/commands.hpp"
#include "cli/setup_commands.hpp"
#include "cli/shell_help.hpp"
#include "config/reference.hpp"

namespace gpuvigil::cli {

void add_setup_commands(CLI::App& app, Arguments& arguments) {
  CLI::App& doctor =
      add(app, arguments, "doctor", "Check this machine's set-up, and say how to mend each part",
          "It asks about the configuration, driver, permissions, kernel log, agent, scheduler, hub and clock.\n"
          "Exit status: 0 ok, 1 something is missed, 2 something does not work.\n"
          "Example: sudo gpuvigil doctor --hub https://hub.example.org:9470 --ca-file hub.crt",
          run_doctor);
  add_machine(doctor, arguments, "10");
  add_hub_flags(doctor, arguments, "Try this hub, and the token in GPUVIGIL_TOKEN if there is one");

  CLI::App& config = add(app, arguments, "config", "Validate a configuration, or print one to start from",
                         "Example: gpuvigil config check", nullptr, false);
  CLI::App& check =
      add(config, arguments, "check", "Validate a configuration, with no GPU, hub or other file",
          "Exit status: 0 valid, 1 valid with warnings, 3 not valid.\nExample: gpuvigil config check site.toml",
          run_config_check);
  add_words(check, arguments, "file", "A file, or - for standard input. With none, that of --config")->expected(0, 1);
  add(
      config, arguments, "example", "Print every setting with its meaning, all commented out",
      "Example: gpuvigil config example > site.toml",
      [](const Arguments&) { return print_result(config::commented_file()); }, false);

  add(
      app, arguments, "man", "Print the man page", "Example: gpuvigil man | man -l -",
      [&app](const Arguments& given) { return print_result(man_page(app, given.version)); }, false);
  CLI::App& completion = add(
      app, arguments, "completion", "Print a shell's script for completing commands and options",
      "For zsh, save it as _gpuvigil in a folder of $fpath.\nExample: source <(gpuvigil completion bash)",
      [](const Arguments& given) { return print_result(completion_script(given.words.front())); }, false);
  one_of({"bash", "zsh", "fish"}, add_words(completion, arguments, "shell", "The shell"))->required()->expected(1);
}

}  // namespace gpuvigil::cli
