// The command lines of the hub, its clients and the simulator.
#include <fmt/core.h>

#include "cli/arguments.hpp"
#include "sim/faults.hpp"

namespace gpuvigil::cli {
namespace {

constexpr const char* which_hub = "The hub (http://127.0.0.1:9470). The token is in GPUVIGIL_TOKEN";
constexpr const char* by_status = "Exit status: 0 ok, 1 warning, 2 critical, 3 unknown or no answer.\n";

CLI::App& add_client(CLI::App& parent, Arguments& arguments, const char* name, const char* purpose,
                     const std::string& footer, const Run& run) {
  CLI::App& command = add(parent, arguments, name, purpose, footer, run);
  add_hub_flags(command, arguments, which_hub);
  return command;
}

void add_limit(CLI::App& command, Arguments& arguments, int highest) {
  command.add_option("--limit", arguments.limit, "At most this many")
      ->check(CLI::Range(1, highest).description(""))
      ->type_name("N");
}

// Each filter is a parameter of the API, the name of its value, and its help.
CLI::App& add_list(CLI::App& app, Arguments& arguments, const char* name, const char* purpose,
                   const std::string& footer, const Run& run,
                   std::initializer_list<std::array<const char*, 3>> filters) {
  CLI::App& command = add_client(app, arguments, name, purpose, footer, run);
  add_words(command, arguments, "hosts", "Only these nodes, as a Slurm host list such as gpu-[01-16]");
  add_cluster(command, arguments, "Only this cluster");
  for (const auto& [parameter, kind, help] : filters) {
    const auto note = [&arguments, key = parameter](const std::string& value) {
      const bool since = std::string_view(key) == "since";
      const auto number = to_double(value);
      if (since && number && *number < 1e9) throw CLI::ValidationError("--since needs a unit, as in 2h or 2d");
      arguments.filters.emplace_back(key, since && !number && parse_duration(value) ? '-' + value : value);
    };
    command.add_option_function<std::string>(std::string("--") + parameter, note, help)->type_name(kind);
  }
  add_limit(command, arguments, 10'000'000);
  return command;
}

void add_hub(CLI::App& app, Arguments& arguments) {
  CLI::App& hub = add(app, arguments, "hub", "Hold the state and the history of a whole fleet, and serve its API",
                      "Example: gpuvigil hub --listen :9470 --tls-cert hub.crt --tls-key hub.key", run_hub, false);
  add_text(hub, "--listen", arguments.listen, "ADDRESS", "Where to listen (127.0.0.1:9470)");
  add_text(hub, "--tls-cert", arguments.tls_certificate, "FILE", "Serve TLS with this PEM certificate");
  add_text(hub, "--tls-key", arguments.tls_key, "FILE", "Its key");
  add_text(hub, "--public-url", arguments.public_url, "URL", "What the links in alerts start with");
  hub.add_option("--scrape", arguments.scrape, "dcgm-exporters to scrape, such as gpu-[01-16]:9400")
      ->allow_extra_args(false)
      ->type_name("TARGETS");
  hub.add_option("--scrape-file", arguments.scrape_files, "The same from Prometheus's file_sd files")
      ->allow_extra_args(false)
      ->type_name("FILE");
  add_cluster(hub, arguments, "The cluster of the nodes that those two name (default)");
  CLI::App& backup = add(hub, arguments, "backup", "Copy the hub's data consistently, also while it runs",
                         "Example: gpuvigil hub backup /backups/monday", run_backup);
  add_words(backup, arguments, "folder", "A new or empty folder")->required()->expected(1);
  backup.add_flag("--no-history", arguments.no_history, "Leave the telemetry history out");

  CLI::App& up = add(app, arguments, "up", "Start a hub and an agent on this machine, and print the address to open",
                     "Example: gpuvigil up --simulate",
                     [&arguments](const FleetArguments& fleet) { return run_up(fleet, arguments.agent_options()); });
  up.add_flag("--simulate", arguments.simulate, "Run a small simulated fleet in place of the agent");
  add_text(up, "--listen", arguments.listen, "ADDRESS", "Where the hub listens (127.0.0.1:9470)");
  add_machine(up, arguments, "10");

  CLI::App& test = add(
      add(app, arguments, "alert", "Try the routes of alerts", "Example: gpuvigil alert test", nullptr, false),
      arguments, "test", "Send a test notice by a route",
      "Exit status: 0 delivered, 2 not delivered, 3 not tried.\nExample: gpuvigil alert test pager --config hub.toml",
      run_alert_test);
  add_words(test, arguments, "route", "Its name. With none, all are tried")->expected(0, 1);
  add_hub_flags(test, arguments, "Have this hub send it, with an admin's token in GPUVIGIL_TOKEN");
}

void add_tokens(CLI::App& app, Arguments& arguments) {
  CLI::App& token = add(app, arguments, "token", "Make, list and revoke the hub's tokens",
                        "Example: sudo gpuvigil token create --role viewer", nullptr, false);
  CLI::App& create = add(token, arguments, "create", "Print a new token, also while the hub runs",
                         "Example: gpuvigil token create --role join --cluster train --expires 2h", run_token_create);
  one_of({"admin", "viewer", "join"}, create.add_option("--role", arguments.role, "What it allows. Agents need join"))
      ->required();
  add_text(create, "--name", arguments.name, "TEXT", "Whose it is, for the audit trail");
  add_cluster(create, arguments, "The cluster that a join token's nodes belong to (default)");
  create.add_option("--project", arguments.projects, "Limit a viewer to these projects")
      ->delimiter(',')
      ->check(plain_name())
      ->type_name("NAME");
  add_text(create, "--expires", arguments.duration, "DURATION",
           "Such as 12h or 90d (24h for a join token, else never)");
  add_text(
      create, "--token-file", arguments.hub.token_file, "FILE",
      "Take the token from this file. It replaces the last of its --role and --name, and expires only by --expires");
  add(token, arguments, "list", "List the tokens, without their secrets", "Example: sudo gpuvigil token list",
      run_token_list);
  CLI::App& revoke =
      add(token, arguments, "revoke", "End a token at once", "Example: gpuvigil token revoke 3", run_token_revoke);
  add_words(revoke, arguments, "token", "Its id, or the token itself")->required()->expected(1);
}

void add_findings(CLI::App& app, Arguments& arguments) {
  CLI::App& findings =
      add_list(app, arguments, "findings", "List a hub's findings, and act on them",
               by_status + std::string("Example: gpuvigil findings 'gpu-[01-16]' --severity critical"), run_findings,
               {{"severity", "LIST", "Only these: info, warning, critical"},
                {"rule", "NAME", "Only this rule's"},
                {"gpu", "UUID", "Only this GPU's, on whichever node"},
                {"job", "NAME", "Only those that hurt this job or pod"},
                {"since", "TIME", "Also those that closed since, as 2d or 2026-03-01"}});
  findings.add_flag("--all", arguments.all, "Also closed and cleared ones");
  const CLI::Validator ids(
      [](const std::string& text) {
        return to_integer<int64_t>(text) > 0 ? ""
                                             : "each must be a number from gpuvigil findings, with spaces between them";
      },
      "");
  add_words(add_client(findings, arguments, "show", "Show a finding's evidence and next steps",
                       "Example: gpuvigil findings show 12", run_show_finding),
            arguments, "id", "Its number in gpuvigil findings")
      ->required()
      ->expected(1)
      ->check(ids);
  const auto add_mark = [&](const char* name, const char* purpose, const char* example) -> CLI::App& {
    CLI::App& command = add_client(findings, arguments, name, purpose, example,
                                   [name](const FleetArguments& given) { return run_mark_findings(given, name); });
    add_words(command, arguments, "id", "Numbers from gpuvigil findings")->required()->check(ids);
    add_text(command, "--comment", arguments.comment, "TEXT", "Kept with the finding, and in the audit trail");
    command.add_flag("--undo", arguments.undo, "Take it back");
    return command;
  };
  add_mark("acknowledge", "Say that someone knows, which stops repeated notices", "Example: gpuvigil findings ack 12")
      .alias("ack");
  add_text(add_mark("silence", "Send no notice of it for a time", "Example: gpuvigil findings silence 12 --for 2h"),
           "--for", arguments.duration, "DURATION", "Such as 30m or 2d");
  add_mark("clear", "Take it out of the status until it repeats or worsens", "Example: gpuvigil findings clear 12");
}

void add_views(CLI::App& app, Arguments& arguments) {
  const std::array status{"status", "LIST", "Only these: ok, unknown, warning, critical"};
  CLI::App& fleet = add_client(app, arguments, "status", "Show a hub's fleet, and what needs attention first",
                               by_status + std::string("Example: gpuvigil status --hub https://hub:9470"), run_status);
  add_words(fleet, arguments, "hosts", "Show these nodes in its place, as a Slurm host list such as gpu-[01-16]");
  add_cluster(fleet, arguments, "Show this cluster's nodes in its place");
  CLI::App& nodes =
      add_list(app, arguments, "nodes", "List a hub's nodes",
               by_status + std::string("Example: gpuvigil nodes --status critical,unknown"), run_nodes, {status});
  CLI::App& forget = add_client(nodes, arguments, "forget", "Remove nodes, so that they stop alerting or can join anew",
                                "Example: gpuvigil nodes forget gpu-07", run_forget);
  add_words(forget, arguments, "hosts", "A Slurm host list")->required();
  add_cluster(forget, arguments, "Their cluster, if several have such names");
  add_list(app, arguments, "gpus", "List a hub's GPUs, or with a UUID, show one with its past",
           by_status + std::string("Example: gpuvigil gpus 'gpu-[01-16]'"), run_gpus,
           {status,
            {"model", "TEXT", "Only models with this in their name"},
            {"job", "NAME", "Only those of this job or pod"}});
  add_list(app, arguments, "jobs", "List the jobs and pods that hold a hub's GPUs",
           "Example: gpuvigil jobs --account physics", run_jobs,
           {{"job", "NAME", "Only this job or pod"},
            {"user", "NAME", "Only this user's"},
            {"account", "NAME", "Only this Slurm account's"},
            {"namespace", "NAME", "Only this namespace's"},
            {"gpu", "UUID", "Only those on this GPU"},
            {"since", "TIME", "Also those that ended since, as 2d or 2026-03-01"}})
      .add_flag("--all", arguments.all, "Also ended ones");
  CLI::App& job = add_client(app, arguments, "job", "Say why a running or finished job or pod is slow",
                             by_status + std::string("Example: gpuvigil job 48213"), run_job);
  add_words(job, arguments, "job", "A Slurm job's id, or a pod's or its group's name, as NAME or NAMESPACE/NAME")
      ->required()
      ->expected(1, 2);
  add_cluster(job, arguments, "Its cluster, if several have such a job");
  CLI::App& stragglers =
      add_client(app, arguments, "stragglers", "Rank the GPUs that have slowed jobs in the last 28 days",
                 "Example: gpuvigil stragglers --limit 10", run_stragglers);
  add_cluster(stragglers, arguments, "Only this cluster");
  add_limit(stragglers, arguments, 1000);
  CLI::App& pools = add_client(app, arguments, "pools", "List a hub's GPU pools, and where one falls short",
                               "Exit status: 0 ok, 1 a pool has a problem, 3 no answer.\n"
                               "Example: gpuvigil pools --project vision",
                               run_pools);
  add_text(pools, "--project", arguments.name, "NAME", "Only this project's");
  add_findings(app, arguments);
}

void add_repairs(CLI::App& app, Arguments& arguments) {
  CLI::App& repair = add(app, arguments, "repair", "Show and steer the hub's repairs of nodes",
                         "Example: gpuvigil repair list", nullptr, false);
  add_list(repair, arguments, "list", "List the open repairs, and each cluster's mode and limits",
           "Example: gpuvigil repair list --all 'gpu-[01-16]'", run_repair_list, {})
      .add_flag("--all", arguments.all, "Also those that are done or cancelled");
  const auto add_comment = [&](CLI::App& command) {
    add_text(command, "--comment", arguments.comment, "TEXT", "Why. It is kept in the audit trail");
  };
  for (const auto& [name, purpose] :
       {std::pair("show", "Show a repair's faults, timeline and plan"),
        {"approve", "Let a repair begin, with the plan that show gives"},
        {"cancel", "End a repair. A node that is out of service stays so"},
        {"done", "Say that the work on a node is done. It returns once it passes level 3"}}) {
    const std::string what = std::string_view(name) == "show" ? "" : name;
    CLI::App& command =
        add_client(repair, arguments, name, purpose, fmt::format("Example: gpuvigil repair {} gpu-07", name),
                   [what](const FleetArguments& given) { return run_repair_change(given, what); });
    add_words(command, arguments, "repair", "Its number, or its node's name")->required();
    add_cluster(command, arguments, "The node's cluster, if several have such a name");
    if (!what.empty()) add_comment(command);
  }
  CLI::App& start = add_client(repair, arguments, "start", "Take a node out, do that to it, test it and return it",
                               "Example: gpuvigil repair start gpu-07 --action reset-gpu -i 3", run_repair_start);
  add_words(start, arguments, "node", "Its name")->required()->expected(1);
  one_of({"none", "inspect", "reset-gpu", "reboot-node", "replace-gpu"},
         start.add_option("--action", arguments.action, "Its faults add their own (none)"));
  start.add_option("-i,--gpus", arguments.gpus, "The indexes or UUIDs to reset, between commas (all)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("GPUS");
  add_cluster(start, arguments, "Its cluster, if several have such a name");
  add_comment(start);
  add_comment(add_client(repair, arguments, "pause",
                         "Begin no step of any repair. What a node is doing already, it finishes",
                         "Example: gpuvigil repair pause --comment 'power work'",
                         [](const FleetArguments& given) { return run_repair_pause(given, true); }));
  add_comment(add_client(repair, arguments, "resume", "End a pause, and reset the breakers",
                         "Example: gpuvigil repair resume",
                         [](const FleetArguments& given) { return run_repair_pause(given, false); }));
}

void add_sim(CLI::App& app, Arguments& arguments) {
  CLI::App& sim = add(app, arguments, "sim", "Report simulated nodes of eight GPUs to a hub",
                      "Example: gpuvigil sim --hub http://127.0.0.1:9470 --nodes 100", run_sim, false);
  add_hub_flags(sim, arguments, "The hub (http://127.0.0.1:9470). The join token is in GPUVIGIL_TOKEN");
  sim.add_option("--nodes", arguments.nodes, "How many (16)")
      ->check(CLI::Range(1, 60'000).description(""))
      ->type_name("N");
  sim.add_option("--seed", arguments.seed, "Decides the UUIDs, the jobs and the noise (1)")->type_name("N");
  add_text(sim, "--prefix", arguments.prefix, "TEXT", "What their names start with (sim-)")->check(plain_name());
  add_text(sim, "--script", arguments.script, "FILE", "Faults to come, a line for each: 90s sim-003 thermal 2");
  sim.add_flag("--mixed", arguments.mixed, "H100, A100 and V100 nodes, in place of H100 alone");
  sim.add_flag("--shared", arguments.shared, "Jobs take 1, 2 or 4 of a node's GPUs, and some leave them idle");
  sim.add_flag("--kubernetes", arguments.kubernetes, "Pods, in place of Slurm jobs. They share nodes");
  sim.add_option("--mig", arguments.mig_nodes, "The last N nodes are split into MIG instances (0)")
      ->check(CLI::Range(0, 60'000).description(""))
      ->type_name("N");
  std::string faults = "Faults:\n";
  for (const sim::FaultKind& kind : sim::fault_kinds()) faults += fmt::format("  {:15}{}\n", kind.name, kind.meaning);
  CLI::App& inject = add(sim, arguments, "inject", "Give nodes of a running simulator a fault",
                         faults + "Example: gpuvigil sim inject sim-003 off-bus 5", run_inject);
  add_words(inject, arguments, "fault", "NODES FAULT [GPU]")->required();
}

}  // namespace

void add_hub_flags(CLI::App& command, Arguments& arguments, const char* purpose) {
  add_text(command, "--hub", arguments.hub.url, "URL", purpose);
  add_text(command, "--ca-file", arguments.hub.ca_file, "FILE",
           "Trust this PEM certificate for the hub, in place of the system's");
  add_text(command, "--token-file", arguments.hub.token_file, "FILE", "Read the token from this file");
}

void add_fleet_commands(CLI::App& app, Arguments& arguments) {
  for (const auto& [name, value] :
       {std::pair("GPUVIGIL_HUB", &arguments.hub.url), {"GPUVIGIL_CA_FILE", &arguments.hub.ca_file}}) {
    if (const char* given = std::getenv(name)) *value = given;
  }
  add_hub(app, arguments);
  add_tokens(app, arguments);
  add_views(app, arguments);
  add_repairs(app, arguments);
  add_sim(app, arguments);
}

}  // namespace gpuvigil::cli
