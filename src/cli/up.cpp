// gpuvigil up: a hub, and beside it an agent or a simulated fleet, in one process.
#include <fmt/core.h>

#include <thread>

#include "agent/agent.hpp"
#include "auth/tokens.hpp"
#include "cli/commands.hpp"
#include "cli/fleet_commands.hpp"
#include "hub/hub.hpp"
#include "report/hub_cells.hpp"
#include "sim/sim.hpp"

namespace gpuvigil::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* token_name = "up";
constexpr unsigned simulated_nodes = 12;
constexpr uint64_t simulated_seed = 136;  // With it the standing faults hurt jobs, and two nodes are idle.
constexpr double simulated_seconds = 3600;

// Each is timed from an hour ago.
constexpr std::string_view simulated_faults =
    "12m sim-007 double-bit 6\n19m sim-007 repair\n25m sim-001 thermal 5\n41m sim-010 nvlink-down 1\n"
    "52m sim-006 program 0\n55m sim-004 off-bus 3\n";

void say(const std::string& line) { complain(line); }

// A folder that goes with its owner.
struct Scratch {
  fs::path path;

  ~Scratch() {
    std::error_code ignored;
    if (!path.empty()) fs::remove_all(path, ignored);
  }
};

// It is for this machine, and a simulation must not reach a site's own receivers unasked.
Result<config::Config> up_config(const FleetArguments& arguments) {
  auto config = arguments.simulate && arguments.config.empty() ? config::Config() : config::load(arguments.config);
  if (!config) return config;
  config->hub.listen = arguments.listen.empty() ? config::HubSettings().listen : arguments.listen;
  config->hub.tls_certificate = config->hub.tls_key = "";
  return config;
}

struct Secrets {
  std::string admin;
  std::string join;
};

// Those of the run before are revoked.
Result<Secrets> make_tokens(const fs::path& folder, const std::string& cluster) {
  auto database = store::open(folder, store::Database::Mode::durable);
  if (!database) return std::unexpected(database.error());
  Secrets secrets;
  const double now = os::Clock().unix_time();
  const auto made = database->transact([&] {
    for (const auth::Token& old : auth::list_tokens(*database)) {
      if (old.name == token_name) auth::revoke_token(*database, old.id, "gpuvigil up", now);
    }
    auth::Token admin{.role = auth::Role::admin, .name = token_name, .created = now};
    auth::Token join{
        .role = auth::Role::join, .name = token_name, .cluster = cluster, .created = now, .expires = now + 3600};
    secrets = {auth::create_token(*database, admin, "gpuvigil up"), auth::create_token(*database, join, "gpuvigil up")};
  });
  if (!made) return fail("no token can be made: " + made.error().message);
  return secrets;
}

std::string shell_word(const std::string& text) {
  const auto plain = [](char c) { return is_letter(c) || is_digit(c) || std::string_view("/._-").contains(c); };
  if (std::ranges::all_of(text, plain)) return text;
  const auto parts = split(text, '\'');
  return '\'' + join({parts.begin(), parts.end()}, R"('\'')") + '\'';
}

void announce(const FleetArguments& arguments, const std::string& url, const std::string& token) {
  std::string text =
      arguments.simulate
          ? fmt::format("SIMULATED: {} nodes with an hour of history and a few faults. No GPU here is real.\n\n",
                        simulated_nodes)
          : "";
  text += fmt::format(
      "Open {0}/\nSign in with any name, and the token below as the password. Or, in another terminal:\n\n"
      "  export GPUVIGIL_HUB={0} GPUVIGIL_TOKEN={1}\n  gpuvigil status\n",
      url, token);
  if (arguments.simulate)
    text += fmt::format(
        "  gpuvigil sim inject sim-003 off-bus 2{}\n",
        arguments.data_dir.empty() ? "" : " --data-dir " + report::printable(shell_word(arguments.data_dir)));
  print_either(arguments, {{"url", url}, {"token", token}, {"simulated", arguments.simulate}},
               text + "\nCtrl-C stops it.\n");
}

Result<void> simulate(const FleetArguments& arguments, uplink::HubAddress hub, std::function<void()> ready) {
  auto script = sim::parse_script(simulated_faults, "up").value();
  for (sim::Injection& injection : script) injection.after -= simulated_seconds;
  return sim::run({.hub = std::move(hub),
                   .data_dir = arguments.state_folder(),
                   .keeps_secret = !arguments.data_dir.empty(),
                   .version = arguments.version,
                   .nodes = simulated_nodes,
                   .seed = simulated_seed,
                   .mixed = true,
                   .history_seconds = simulated_seconds,
                   .script = std::move(script),
                   .say = say,
                   .ready = std::move(ready)});
}

}  // namespace

int run_up(const FleetArguments& arguments, agent::AgentOptions own) {
  Scratch scratch;
  if (arguments.simulate && arguments.data_dir.empty()) {
    std::error_code ignored;
    std::string name = fs::temp_directory_path(ignored) / "gpuvigil-simulated-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      return give_up({"no temporary folder can be made: " + lower(os::last_error())});
    scratch.path = name;
  }
  const fs::path folder = scratch.path.empty() ? arguments.state_folder() : scratch.path;
  const auto hub = hub::Hub::open({folder, arguments.version, [&] { return up_config(arguments); }, say});
  if (!hub) return give_up(hub.error());
  const auto secrets = make_tokens(folder, arguments.simulate ? "simulated" : config::usual_cluster);
  if (!secrets) return give_up(secrets.error());
  const std::string& url = (*hub)->url();
  const uplink::HubAddress address{net::parse_url(url, "/").value(), nullptr, secrets->join};
  const auto ready = [&] { announce(arguments, url, secrets->admin); };

  const std::jthread serving([&](const std::stop_token& stop) {
    const std::stop_callback stopping(stop, [&] { (*hub)->stop(); });
    (*hub)->serve();
  });
  own.data_dir = folder;
  own.hub = address;
  // Port 9400 may be an exporter's.
  own.address = "127.0.0.1:0";
  own.started = ready;
  const auto ran = arguments.simulate ? simulate(arguments, address, ready) : agent::run(own, os::Clock(), say);
  return ran ? 0 : give_up(ran.error());
}

}  // namespace gpuvigil::cli
