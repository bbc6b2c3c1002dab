// What `gpuvigil doctor` asks of the hub, its certificate and the clock.
#include <boost/json/parse.hpp>
#include <fmt/core.h>
#include <sys/timex.h>
#include <unistd.h>

#include <cmath>
#include <ctime>

#include "cli/doctor.hpp"
#include "model/text.hpp"
#include "net/listen_address.hpp"
#include "os/clock.hpp"
#include "report/hub_cells.hpp"
#include "store/schema.hpp"

namespace gpuvigil::cli::doctor {
namespace {

constexpr double renewal_days = 30;
// A Date has whole seconds, and takes time to arrive.
constexpr double most_seconds_apart = 5;

Answer judge_certificate(const config::HubSettings& hub) {
  const auto tls = net::server_tls(hub.tls_certificate, hub.tls_key);
  if (!tls)
    return {Status::critical,
            tls.error().message,
            {{"Name PEM files that the hub's user can read, as tls_certificate and tls_key"}}};
  const double days = net::days_left(*tls);
  const std::string span = duration_text(std::abs(days) * 86400);
  if (days >= renewal_days) return {Status::ok, "Its certificate holds for another " + span};
  return {days < 0 ? Status::critical : Status::warning,
          days < 0 ? fmt::format("Its certificate ended {} ago, so no agent can report", span)
                   : "Its certificate ends in " + span,
          {{"Put a new one in its place, and have the hub load it", "sudo systemctl reload gpuvigil-hub"}}};
}

std::optional<double> seconds_ahead_of(const std::string& date) {
  tm parts{};
  if (strptime(date.c_str(), "%a, %d %b %Y %T GMT", &parts) == nullptr) return std::nullopt;
  return os::Clock().unix_time() - static_cast<double>(timegm(&parts));
}

Result<net::Answer> get(const uplink::HubAddress& hub, std::string_view path, net::Parameters headers) {
  net::Loop loop;
  net::HttpClient client(loop, hub.url, hub.tls);
  return net::wait_for(loop, client, {.target = hub.url.below(path), .headers = std::move(headers)});
}

// A join token may ask for nothing, and a project's token not for the hub's own problems.
Answer try_token(const uplink::HubAddress& hub) {
  const auto answer = get(hub, "/api/v1/hub", {{"Authorization", "Bearer " + hub.token}});
  if (answer && answer->status == 403) return {Status::ok, "It knows the token"};
  if (!answer || answer->status != 200) {
    return {Status::critical,
            "It refuses the token: " + uplink::failure_text(answer),
            {{"Make another on the hub's machine: a viewer's to ask, or a join token for a node",
              "sudo gpuvigil token create --role viewer"}}};
  }
  boost::system::error_code ignored;
  const boost::json::value described = boost::json::parse(answer->body, ignored);
  std::vector<std::string> problems;
  for (const boost::json::value& problem : report::items(described, "problems")) {
    if (problem.is_string()) problems.emplace_back(problem.get_string());
  }
  if (!problems.empty())
    return {
        Status::warning, "It says: " + join(problems, "; "), {{"Its log tells more", "journalctl -u gpuvigil-hub"}}};
  const auto is_unread = [](const boost::json::value& each) { return report::part(each, "age_seconds").is_null(); };
  if (std::ranges::any_of(report::items(described, "schedulers"), is_unread))
    return {Status::warning, "It has not read its scheduler yet", {{"Ask again in a moment", "gpuvigil doctor"}}};
  return {Status::ok, "It knows the token, and has no problem of its own"};
}

void reach(const HubFlags& flags, HubAnswers& result) {
  const auto hub = address_of(flags);
  if (!hub)
    return result.answers.push_back({Status::critical,
                                     hub.error().message,
                                     {{"Give its URL as --hub, its authority's PEM file as --ca-file, and a token in "
                                       "GPUVIGIL_TOKEN or --token-file"}}});
  const std::string origin = hub->url.origin();
  const auto answer = get(*hub, "/health", {});
  if (!answer || answer->status != 200) {
    return result.answers.push_back(
        {Status::critical,
         fmt::format("{} cannot be reached: {}", origin, uplink::failure_text(answer)),
         {{"On its machine, see that it runs, and on which address and scheme it listens",
           "systemctl status gpuvigil-hub"},
          {hub->url.tls ? "Use a name that its certificate has, and give its authority as --ca-file"
                        : "If it has TLS, give its address as --hub https://NAME:PORT"}}});
  }
  result.seconds_ahead = seconds_ahead_of(answer->date);
  if (hub->url.tls || hub->url.is_loopback()) {
    result.answers.push_back({Status::ok, origin + " answers"});
    const Answer unasked{std::nullopt,
                         "Its own problems, such as a scheduler that lists none of its nodes, show only with a token",
                         {{"With a viewer's token in GPUVIGIL_TOKEN, run", "gpuvigil status"}}};
    result.answers.push_back(hub->token.empty() ? unasked : try_token(*hub));
  } else {
    result.answers.push_back({Status::warning,
                              origin + " answers, and tokens cross the network to it unencrypted",
                              {{"Give it tls_certificate and tls_key under [hub], and use https://"}}});
  }
}

// The hub of this machine, at the name and with the certificate that its configuration gives.
HubFlags own_hub(const Machine& machine) {
  const config::HubSettings& hub = machine.config.hub;
  HubFlags flags = machine.arguments.hub;
  if (!hub.tls_key.empty()) {
    flags.url = hub.public_url;
    if (!flags.ca_file.empty() || flags.url.empty()) return flags;
    // One that the system does not trust is usually its own authority, and the one that the nodes trust.
    const auto usual = address_of({flags.url});
    if (!usual || !get(*usual, "/health", {})) flags.ca_file = hub.tls_certificate;
  } else if (const auto listen = net::parse_listen_address(hub.listen)) {
    flags.url = "http://" + listen->reached_at("127.0.0.1");
  }
  return flags;
}

}  // namespace

bool Machine::has_hub() const { return access((arguments.hub_folder() / store::database_name).c_str(), F_OK) == 0; }

HubAnswers ask_hub(const Machine& machine) {
  HubAnswers result;
  const config::HubSettings& settings = machine.config.hub;
  if (!settings.tls_key.empty() && machine.is_for_hub()) result.answers.push_back(judge_certificate(settings));
  const HubFlags flags =
      machine.arguments.hub.url.empty() && machine.has_hub() ? own_hub(machine) : machine.arguments.hub;
  if (!flags.url.empty()) reach(flags, result);
  if (const auto problem = machine.agent_problem("hub")) {
    result.answers.push_back(
        problem->empty()
            ? Answer{Status::ok, "It takes the agent's reports"}
            : Answer{
                  Status::critical,
                  "The agent cannot report: " + *problem,
                  {{"Look at the agent's hub, authority and join token, which the packages keep in /etc/gpuvigil"}}});
  }
  if (flags.url.empty() && machine.has_hub()) {
    result.answers.push_back({std::nullopt, "To try this machine's, set public_url under [hub], or give --hub"});
  } else if (flags.url.empty() && !machine.agent_problem("hub")) {
    result.answers.push_back({std::nullopt, "To try one, give its address as --hub or GPUVIGIL_HUB"});
  }
  return result;
}

Answer ask_clock(std::optional<double> seconds_ahead) {
  const Step remedy{"Have it follow a time server", "sudo timedatectl set-ntp true"};
  if (seconds_ahead && std::abs(*seconds_ahead) > most_seconds_apart) {
    return {Status::warning,
            fmt::format("It is {} {} the hub's, so their logs do not line up", duration_text(std::abs(*seconds_ahead)),
                        *seconds_ahead > 0 ? "ahead of" : "behind"),
            {remedy, {"If it does already, do that on the hub's machine"}}};
  }
  if (seconds_ahead) return {Status::ok, "It agrees with the hub's"};
  timex state{};
  const int clock = adjtimex(&state);
  if (clock == -1) return {std::nullopt, "This process may not ask the kernel about it, and no hub has told its time"};
  if (clock == TIME_ERROR) return {Status::warning, "The kernel says that nothing keeps it right", {remedy}};
  return {Status::ok, "The kernel says that it follows a time server"};
}

}  // namespace gpuvigil::cli::doctor
