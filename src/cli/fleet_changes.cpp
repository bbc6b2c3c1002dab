// gpuvigil findings ack, silence and clear, and nodes forget.
#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/fleet_commands.hpp"
#include "report/hub_cells.hpp"
#include "slurm/hostlist.hpp"
#include "store/findings.hpp"

namespace gpuvigil::cli {

namespace json = boost::json;

int run_mark_findings(const FleetArguments& arguments, const std::string& mark) {
  json::object body{{"comment", arguments.comment}};
  if (mark == "silence" && !arguments.undo) {
    const double seconds = parse_duration(arguments.duration).value_or(0);
    if (seconds <= 0 || seconds > store::longest_silence)
      return give_up({"say for how long, up to a year, as in --for 2h"});
    body["seconds"] = seconds;
  }
  const auto client = HubClient::open(arguments.hub);
  if (!client) return give_up(client.error());
  json::array marked;
  for (const std::string& id : arguments.words) {
    auto finding = (*client)->call(arguments.undo ? "DELETE" : "POST", fmt::format("/findings/{}/{}", id, mark), {},
                                   serialize(body));
    finding ? void(marked.push_back(std::move(*finding))) : complain(finding.error().message);
  }
  return print_either(arguments, json::object{{"findings", marked}},
                      marked.empty() ? "" : report::findings_text(marked, wants_colour()),
                      marked.size() == arguments.words.size() ? 0 : exit_unknown);
}

int run_forget(const FleetArguments& arguments) {
  const auto client = HubClient::open(arguments.hub);
  if (!client) return give_up(client.error());
  const std::string list = join(arguments.words, ",");
  if (trim(list).empty()) return give_up({"name the nodes to forget"});
  bool more = false;
  const auto nodes = (*client)->list("nodes", {{"node", list}, {"cluster", arguments.cluster}}, SIZE_MAX, more);
  if (!nodes) return give_up(nodes.error());
  const std::vector<std::string> unknown = names_not_among(*nodes, list);
  if (!unknown.empty()) complain("the hub knows no node " + slurm::fold_hostlist(unknown));
  if (nodes->empty()) return exit_unknown;
  const std::string cluster = report::member(nodes->front(), "cluster");
  if (cluster != report::member(nodes->back(), "cluster"))
    return give_up({"several clusters have such nodes. Name one with --cluster"});
  json::array forgotten;
  report::Page page(false);
  for (const json::value& node : *nodes) {
    const std::string name = report::member(node, "name");
    auto gone = (*client)->call("DELETE",
                                fmt::format("/nodes/{}/{}", net::percent_encoded(cluster), net::percent_encoded(name)));
    if (!gone) complain(gone.error().message);
    if (!gone) continue;
    forgotten.push_back(std::move(*gone));
    page.line(fmt::format("Forgot {} in {}. Its past stays, and its name is free to join again.", name, cluster));
  }
  return print_either(arguments, json::object{{"nodes", forgotten}}, page.take(),
                      forgotten.size() == nodes->size() && unknown.empty() ? 0 : exit_unknown);
}

}  // namespace gpuvigil::cli
