// The hub's server, router and handlers, with each role and with none, and the commands' text of its answers.
#include <boost/json/parse.hpp>
#include <fmt/core.h>
#include <snappy.h>

#include <algorithm>
#include <optional>

#include "fuzz/invariants.hpp"
#include "fuzz/own_hub.hpp"
#include "fuzz/samples.hpp"
#include "model/text.hpp"
#include "report/hub_cells.hpp"
#include "report/hub_text.hpp"
#include "report/repair_text.hpp"
#include "report/topology_views.hpp"
#include "wire/uplink.hpp"
#include "wire/uplink.pb.h"

namespace gpuvigil::fuzz {
namespace {

namespace json = boost::json;

// Inputs change the hub, and an admin's can empty it. So a new one takes its place now and then.
OwnHub& the_hub() {
  static std::optional<OwnHub> hub;
  static unsigned uses = 0;
  if (uses++ % 1000 == 0) {
    if (hub) hub->restart();
    hub.emplace();
  }
  return *hub;
}

bool is_success(const HttpAnswer& answer) {
  require(answer.status < 500 || answer.status == 503, "no request makes the hub fail", answer.body);
  if (answer.head.contains("application/json") && answer.body.ends_with('\n'))
    require_json(answer.body.substr(0, answer.body.find('\n')));
  if (answer.head.contains("text/html") && answer.body.contains("<table")) require_html(answer.body);
  return answer.status / 100 == 2;
}

// A request, an empty line and its body.
bool request_of(const std::string& who, std::string_view text) {
  const size_t end = std::min(text.find("\n\n"), text.size());
  const HttpAnswer answer = the_hub().ask(who, text.substr(0, end), text.substr(std::min(end + 2, text.size())));
  const bool success = is_success(answer);
  if (success && who != "admin" && who != "viewer" && who != "project" && answer.head.contains("application/json"))
    require(answer.body.starts_with(R"({"schema":1})"), "only a viewer or an admin sees the fleet", answer.body);
  return success;
}

std::string first_uuid() {
  return wire::unpack_snapshot(simulated_nodes().front().reports.front().snapshot).value().gpus.at(1).id.uuid;
}

// One request for each route that the hub lists, and for a GET one more with each parameter.
Texts requests(bool with_parameters) {
  const std::map<std::string_view, std::string> values{{"cluster", "train"},
                                                       {"node", "train-[01-02]"},
                                                       {"status", "critical,ok"},
                                                       {"limit", "2"},
                                                       {"format", "html"},
                                                       {"wrap", "true"},
                                                       {"model", "H100"},
                                                       {"state", "all"},
                                                       {"gpu", first_uuid()},
                                                       {"project", "language"},
                                                       {"since", "2026-03-01T09:30:00Z"},
                                                       {"field", "power_watts"},
                                                       {"fields", "power_watts"},
                                                       {"severity", "critical"},
                                                       {"rule", "xid"},
                                                       {"step", "5m"},
                                                       {"q", "train"},
                                                       {"free", "true"},
                                                       {"kind", "finding"}};
  const json::value listed = json::parse(the_hub().ask("admin", "GET /api/v1").body);
  Texts all;
  for (const json::value& route : report::items(listed, "routes")) {
    std::string line = report::member(route, "method") + ' ' + report::member(route, "path");
    if (line.starts_with("DELETE /api/v1/nodes")) line = "DELETE /api/v1/nodes/train/train-09";
    const char* name = line.contains("/pools") ? "main" : line.contains("/projects") ? "language" : "train-01";
    for (const auto& [place, value] : std::map<std::string, std::string>{
             {"{cluster}", "train"}, {"{name}", name}, {"{uuid}", first_uuid()}, {"{id}", "1"}}) {
      if (line.contains(place)) line = test::replaced(line, place, value);
    }
    if (line.ends_with("/history")) line += "?gpu=" + first_uuid();
    all.push_back(line);
    for (const json::value& each :
         with_parameters&& line.starts_with("GET") ? report::items(route, "parameters") : json::array()) {
      const std::string_view parameter = each.as_string();
      all.push_back(fmt::format("{}{}{}={}", line, line.contains('?') ? '&' : '?', parameter,
                                values.contains(parameter) ? values.at(parameter) : "1"));
    }
  }
  return all;
}

// TOKEN stands for the admin's.
bool raw(std::string_view bytes) {
  const OwnHub& hub = the_hub();
  return is_success(
      hub.send(bytes.contains("TOKEN") ? test::replaced(std::string(bytes), "TOKEN", hub.secrets.at("admin")) : bytes));
}

// A report is mutated with these parts unpacked.
template <typename Change>
void change_parts(wire::pb::HubReport& report, Change change) {
  for (std::string* part : {report.mutable_snapshot(), report.mutable_topology(), report.mutable_diagnostics()}) {
    std::string changed;
    if (!part->empty()) change(part->data(), part->size(), &changed);
    *part = changed;
  }
}

const Texts& views() {
  static const Texts all = [] {
    Texts reads = requests(false);
    std::erase_if(reads, [](const std::string& line) {
      return !line.starts_with("GET") || line.contains("events") || line.contains("openapi");
    });
    return reads;
  }();
  return all;
}

// What a report leaves in the hub is then asked for, by two of the routes.
bool node_report(std::string_view bytes) {
  static uint64_t sequence = 100;
  const Texts& reads = views();
  wire::pb::HubReport sent;
  if (!sent.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()))) return false;
  change_parts(sent, [](const char* data, size_t size, std::string* packed) { snappy::Compress(data, size, packed); });
  const OwnHub& hub = the_hub();
  const std::string who = hub.secrets.contains(sent.node()) ? sent.node() : "train-01";
  sent.set_run(1);
  sent.set_sequence(++sequence);
  if (!is_success(hub.ask(who, "POST /api/v1/agent/report", sent.SerializePartialAsString()))) return false;
  const size_t choice = std::hash<std::string_view>()(bytes);
  is_success(hub.ask("viewer", reads[choice % reads.size()]));
  is_success(hub.ask("project", reads[choice / 1000 % reads.size()]));
  return true;
}

Texts node_reports() {
  Texts all;
  const auto add = [&](HubReport report, const std::string& node) {
    report.node = node;
    wire::pb::HubReport sent;
    sent.ParseFromString(wire::encode(report));
    change_parts(sent,
                 [](const char* data, size_t size, std::string* plain) { snappy::Uncompress(data, size, plain); });
    all.push_back(sent.SerializeAsString());
  };
  for (const SimulatedNode& node : simulated_nodes()) {
    for (HubReport report : node.reports) {
      report.topology = report.diagnostics = "";
      add(report, node.name);
    }
  }
  add({.snapshot = wire::pack_snapshot(sample_node()), .shape = 1, .results = {{"c-1"}}}, "train-01");
  add({.topology = wire::pack_document(sample_topology()).value()}, "train-01");
  add({.diagnostics = wire::pack_document(sample_run()).value()}, "train-01");
  return all;
}

// Every view takes every answer, since a member that is absent or of another type must do no harm.
bool shown(std::string_view text) {
  using namespace report;
  boost::system::error_code error;
  const json::value answer = json::parse(text, error);
  if (!answer.is_object()) return false;
  require_printable(status_text(answer, items(answer, "findings"), false) + nodes_text(items(answer, "nodes"), false) +
                    gpus_text(items(answer, "gpus"), false) + workloads_text(items(answer, "workloads"), false) +
                    findings_text(items(answer, "findings"), false) + finding_text(answer, false) +
                    speed_text(answer, false) + stragglers_text(answer, false) + gpu_text(answer, answer, {}, false) +
                    repairs_text(answer, false) + repair_text(answer, false) +
                    history_text(items(answer, "versions"), false) + odd_nodes_text(answer, false));
  return true;
}

Texts answers() {
  Texts all;
  for (const std::string& line : views()) {
    if (const HttpAnswer answer = the_hub().ask("admin", line); answer.body.size() < 8000) all.push_back(answer.body);
  }
  return all;
}

}  // namespace

Target hub_target() {
  const auto role = [](std::string_view name, const char* who, bool with_parameters) {
    return Parser{name, std::bind_front(request_of, who), std::bind_front(requests, with_parameters)};
  };
  return {"hub model",
          {{"report", node_report, node_reports, true},
           {"routes/join",
            [](std::string_view bytes) { return is_success(the_hub().ask("join", "POST /api/v1/agent/join", bytes)); },
            [] { return Texts{wire::encode(JoinRequest{"n1", std::string(32, 's')})}; }, true},
           role("routes/as-admin", "admin", true),
           role("routes/as-viewer", "viewer", false),
           role("routes/as-project", "project", true),
           role("routes/as-joiner", "join", false),
           role("routes/as-node", "train-01", false),
           role("routes/as-nobody", "nobody", false),
           {"http", raw},
           {"answer", shown, answers}}};
}

}  // namespace gpuvigil::fuzz
