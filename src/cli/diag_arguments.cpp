// The command lines of the commands that test or change this machine's GPUs.
#include "cli/arguments.hpp"
#include "model/text.hpp"

namespace gpuvigil::cli {
namespace {

CLI::Option* add_gpus(CLI::App& command, Arguments& arguments, const char* help) {
  return add_text(command, "-i,--gpus", arguments.gpu.gpus, "GPUS", help)
      ->multi_option_policy(CLI::MultiOptionPolicy::Join)
      ->delimiter(',')
      ->check([](const std::string& text) { return text.empty() ? "it names no GPU" : ""; });
}

void add_probe(CLI::App& command, Arguments& arguments) {
  command.add_flag("--force", arguments.gpu.force,
                   "Also load GPUs that are in use. Their programs may run out of memory");
  add_text(command, "--probe", arguments.gpu.probe, "PATH",
           "The probe (gpuvigil-probe beside this program, or on the PATH)");
}

void add_compare_smi(CLI::App& app, Arguments& arguments) {
  CLI::App& compare =
      add(app, arguments, "compare-smi", "Hold each reading of this machine's GPUs against nvidia-smi's",
          "Exit status: 0 none differs, 1 some do, 3 not compared.\n"
          "Example: sudo gpuvigil compare-smi",
          run_compare_smi);
  add_host(compare, arguments, "30");
  compare.get_option("--host-root")->group("");  // It reads none of the host's files, and scripts may pass this.
}

void add_diag(CLI::App& app, Arguments& arguments) {
  GpuOptions& options = arguments.gpu;
  CLI::App& diag =
      add(app, arguments, "diag", "Test the GPUs, and hold each against its siblings, its past and its model",
          "Levels: 1 takes seconds and makes no load. 2 tests memory, links and products in under a minute.\n"
          "3 adds five minutes of load. The probe behind 2 and 3 has not yet run on a real GPU.\n"
          "Exit status: 0 pass, 1 a warning, 2 a failure, 3 no failure but a skipped test.\n"
          "Example: sudo gpuvigil diag -r 2 -i 0,3",
          [](const Arguments& given) { return run_diag(given, given.gpu); });
  diag.add_option("-r,--level", options.level, "1, 2 or 3. Each includes those below it (1)")
      ->check(CLI::Range(1, 3).description(""))
      ->type_name("LEVEL");
  add_gpus(diag, arguments, "Indexes, ranges, UUIDs or PCI addresses, between commas (all)");
  diag.add_option_function<std::string>(
          "--duration",
          [&options](const std::string& text) {
            options.seconds = parse_duration(text).value_or(0);
            if (options.seconds < 1 || options.seconds > 86400)
              throw CLI::ValidationError("--duration must be from 1s to 24h, as in 90s or 10m");
          },
          "How long level 3 keeps up its load (5m)")
      ->type_name("TIME");
  add_probe(diag, arguments);
  diag.add_flag("--with-dcgm", options.with_dcgm, "Then run an installed dcgmi diag of the same level");
  diag.add_flag("--forget", options.forget,
                "Test nothing. Drop the GPUs' standing failures and earlier figures, after a change that was meant");
  add_machine(diag, arguments, "30");
  diag.get_option("--timeout")
      ->description("How long the driver or the probe may be silent before its GPU counts as hung (30)");
  diag.parse_complete_callback([&diag, &options] {
    if (diag.count("--duration") > 0 && options.level < 3)
      throw CLI::ValidationError("--duration is the load of level 3, so it needs -r 3");
  });
}

CLI::App& add_change(CLI::App& app, Arguments& arguments, const char* name, const char* purpose, const char* example,
                     int (*run)(const NodeArguments&, const GpuOptions&)) {
  CLI::App& command =
      add(app, arguments, name, purpose,
          std::string("Exit status: 0 done, 1 a GPU is in use, 2 failed, 3 refused for another reason.\nExample: ") +
              example,
          [run](const Arguments& given) { return run(given, given.gpu); });
  command.add_flag("--dry-run", arguments.gpu.dry_run, "Check everything and show the steps, but change nothing");
  return command;
}

void add_reset(CLI::App& app, Arguments& arguments) {
  CLI::App& reset =
      add_change(app, arguments, "reset", "Reset an idle GPU, and restore its settings and the services that held it",
                 "sudo gpuvigil reset -i 3 --dry-run", run_reset);
  add_gpus(reset, arguments, "Indexes, ranges, UUIDs or PCI addresses, between commas. all also resets the NVSwitches");
  reset.add_flag("--finish", arguments.gpu.finish,
                 "Reset nothing. Only put back what a reset that was killed has left");
  add_machine(reset, arguments, "30");
}

// Only the agent runs it, so no help lists it.
void add_reboot(CLI::App& app, Arguments& arguments) {
  CLI::App& reboot = add(app, arguments, "reboot-for-hub", "Reboot this node for a repair, unless a GPU is in use", "",
                         [](const Arguments& given) { return run_reboot(given); });
  add_machine(*reboot.group(""), arguments, "30");
}

void add_bundle(CLI::App& app, Arguments& arguments) {
  CLI::App& bundle = add(app, arguments, "bundle", "Pack what a vendor needs to know of a GPU into one .tar.gz",
                         "Example: sudo gpuvigil bundle 5 -o gpu5.tar.gz", [](const Arguments& given) {
                           GpuOptions options = given.gpu;
                           options.gpus = join(given.words, ",");
                           return run_bundle(given, options);
                         });
  add_words(bundle, arguments, "gpu", "Indexes, ranges, UUIDs or PCI addresses, or all")->required();
  add_text(bundle, "-o,--output", arguments.gpu.output, "PATH", "A new file, or a folder (this folder)");
  bundle
      .add_option("--bug-report-timeout", arguments.gpu.bug_report_seconds,
                  "How long nvidia-bug-report.sh may take. 0 leaves it out (180)")
      ->check(CLI::Range(0.0, 3600.0).description(""))
      ->type_name("SECONDS");
  add_machine(bundle, arguments, "10");
}

void add_power_limit(CLI::App& app, Arguments& arguments) {
  GpuOptions& options = arguments.gpu;
  CLI::App& limit = add_change(app, arguments, "power-limit", "Set the GPUs' power limit, until the next reboot",
                               "sudo gpuvigil power-limit 500 -i 0-3", run_power_limit);
  limit
      .add_option_function<std::string>(
          "watts",
          [&options](std::string_view text) {
            if (text == "default") return;
            if (text.ends_with('W') || text.ends_with('w')) text.remove_suffix(1);
            options.watts = to_double(trim(text)).value_or(0);
            if (options.watts <= 0)
              throw CLI::ValidationError("the limit must be watts above 0, as in 300 or 300W, or default");
          },
          "As in 300 or 300W, or default for each GPU's own")
      ->required()
      ->type_name("");
  add_gpus(limit, arguments, "Indexes, ranges, UUIDs or PCI addresses, between commas (all)");
  limit.add_flag("--force", options.force, "Also change GPUs that are in use. Their programs go on, at another speed");
  add_host(limit, arguments, "30");
}

}  // namespace

void add_measure_options(CLI::App& measure, Arguments& arguments) {
  GpuOptions& options = arguments.gpu;
  add_gpus(measure, arguments, "Only these: indexes, ranges, UUIDs or PCI addresses, between commas");
  add_text(measure, "--pairs", options.pairs, "PAIRS",
           "As 0:1,2:3 or host:0. Or gpus for all pairs of GPUs, host for each with the host, or all (all)");
  const auto set_direction = [&options](const std::string& word) {
    options.direction = word == "one-way" ? Direction::one_way : Direction::both_ways;
  };
  one_of({"one-way", "both-ways"},
         measure.add_option_function<std::string>("--direction", set_direction, "One way, or both at once (one-way)"));
  const auto set_route = [&options](const std::string& word) {
    options.route = word == "auto" ? std::nullopt : std::optional(word == "host" ? Route::host : Route::direct);
  };
  one_of(
      {"auto", "direct", "host"},
      measure.add_option_function<std::string>(
          "--route", set_route, "Between GPUs: direct, through the host, or auto for direct where P2P allows (auto)"));
  measure.add_option("--buffer-size", options.buffer_bytes, "Of each copy, from 4KiB to 1GiB (64MiB)")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check([](const std::string& text) {
        const uint64_t bytes = to_integer<uint64_t>(text).value_or(0);
        return bytes >= 4096 && bytes <= uint64_t{1} << 30U && bytes % 16 == 0
                   ? ""
                   : "it must be from 4KiB to 1GiB, and a multiple of 16 bytes";
      })
      ->type_name("SIZE");
  measure.add_option("--concurrency", options.concurrency, "How many pairs copy at once (1)")
      ->check(CLI::Range(1, 64).description(""))
      ->type_name("N");
  add_probe(measure, arguments);
  add_host(measure, arguments, "30");
}

void add_gpu_commands(CLI::App& app, Arguments& arguments) {
  add_diag(app, arguments);
  add_reset(app, arguments);
  add_power_limit(app, arguments);
  add_compare_smi(app, arguments);
  add_reboot(app, arguments);
  add_bundle(app, arguments);
}

}  // namespace gpuvigil::cli
