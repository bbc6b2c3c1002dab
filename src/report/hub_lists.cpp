// A hub's fleet, nodes, GPUs, workloads, pools and findings as tables.
#include <fmt/core.h>

#include <algorithm>

#include "model/text.hpp"
#include "report/hub_cells.hpp"

namespace gpuvigil::report {
namespace {

using Style = Page::Style;

template <typename RowOf>
std::string table_text(const json::array& objects, bool colour, Row heading, RowOf row_of) {
  Page page(colour);
  write_simulated(page, objects);
  write_table(page, objects, std::move(heading), row_of);
  return page.take();
}

// "2 critical, 1 warning".
std::string troubles(const json::value& counts, std::initializer_list<std::string_view> names) {
  std::vector<std::string> parts;
  for (const std::string_view name : names) {
    if (const std::string count = member(counts, name); !count.empty() && count != "0")
      parts.push_back(fmt::format("{} {}", count, name));
  }
  return join(parts, ", ");
}

std::string by_status(const json::value& object, std::string_view name) {
  return troubles(part(object, name), {"critical", "warning", "unknown"});
}

std::string reading(const json::value& gpu, std::string_view name, std::string_view unit) {
  const auto value = to_double(member(part(gpu, "readings"), name));
  return value ? fmt::format("{:.0f}{}", *value, unit) : "";
}

std::string state_of(const json::value& finding) {
  if (!part(finding, "closed").is_null()) return "closed";
  for (const char* mark : {"cleared", "silenced", "acknowledged"}) {
    if (!part(finding, mark).is_null()) return mark;
  }
  return "";
}

std::string count_of(const json::value& object, std::string_view name, std::string_view noun) {
  return counted(to_integer<unsigned>(member(object, name)).value_or(0), noun);
}

}  // namespace

void write_findings(Page& page, const json::array& findings, size_t most) {
  json::array sorted = findings;
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const json::value& a, const json::value& b) { return status_in(a) > status_in(b); });
  if (sorted.size() > most) sorted.resize(most);
  write_table(
      page, sorted,
      {{"Id"}, {"Opened (UTC)"}, {"Severity"}, {"State"}, {"Cluster"}, {"Node"}, {"Action"}, {"Finding"}, {"Hurts"}},
      [](const json::value& each) -> Row {
        const Status status = status_in(each);
        return {{member(each, "id")},
                {time_cell(each, "opened")},
                {member(each, "severity"), status == Status::ok ? Style::dim : style_of(status)},
                {state_of(each)},
                {member(each, "cluster")},
                {member(each, "node")},
                {action_cell(each)},
                {member(each, "summary")},
                {workloads_cell(each)}};
      });
}

std::string status_text(const json::value& fleet, const json::array& findings, bool colour) {
  constexpr size_t most_findings = 10;
  Page page(colour);
  const json::array& clusters = items(fleet, "clusters");
  if (is_true(fleet, "simulated"))
    page.line(member(fleet, "simulated_nodes") == member(fleet, "nodes")
                  ? "SIMULATED: none of this is a real GPU."
                  : fmt::format("Partly SIMULATED: {} with no real GPU.", count_of(fleet, "simulated_nodes", "node")),
              Style::magenta);
  const std::string troubled = by_status(fleet, "nodes_by_status");
  page.add(upper(member(fleet, "status")), style_of(status_in(fleet)));
  page.line(clusters.empty() ? ": no node is known. Start one with: gpuvigil agent --hub URL"
                             : fmt::format(": {}{}, {} with {} in use", count_of(fleet, "nodes", "node"),
                                           troubled.empty() ? "" : " (" + troubled + ")",
                                           count_of(fleet, "gpus", "GPU"), member(fleet, "gpus_in_use")));
  for (const json::value& problem : items(fleet, "problems")) {
    if (problem.is_string()) page.paragraph("The hub has a problem: ", problem.get_string());
  }
  if (clusters.empty()) {
    page.line("A project's token sees only the nodes of its own pools and workloads: gpuvigil pools");
    return page.take();
  }
  page.line();
  write_table(page, clusters, {{"Cluster"}, {"Status"}, {"Nodes"}, {"Silent"}, {"GPUs"}, {"In use"}, {"GPUs not ok"}},
              [](const json::value& each) -> Row {
                return {{member(each, "name")},
                        status_cell(each),
                        {member(each, "nodes")},
                        {member(each, "silent_nodes") == "0" ? "" : member(each, "silent_nodes")},
                        {member(each, "gpus")},
                        {member(each, "gpus_in_use")},
                        {by_status(each, "gpus_by_status")}};
              });
  if (findings.empty()) return page.take();
  page.line();
  write_findings(page, findings, most_findings);
  page.line();
  page.line(fmt::format("Findings: {}. gpuvigil findings lists all, and gpuvigil findings show ID gives the evidence.",
                        troubles(part(fleet, "findings"), {"critical", "warning", "info"})),
            Style::dim);
  return page.take();
}

std::string nodes_text(const json::array& nodes, bool colour) {
  return table_text(
      nodes, colour,
      {{"Node"},
       {"Cluster"},
       {"Status"},
       {"Action"},
       {"GPUs"},
       {"In use"},
       {"Model"},
       {"Driver"},
       {"Findings"},
       {"Note"}},
      [](const json::value& each) -> Row {
        std::vector<std::string> models;
        for (const json::value& model : items(each, "models")) {
          if (model.is_string()) models.emplace_back(model.get_string());
        }
        std::vector<std::string> notes;
        if (member(each, "contact") != "live")
          notes.push_back(part(each, "last_seen").is_null() ? "never heard"
                                                            : "last heard " + member(each, "last_seen"));
        if (member(each, "source") == "exporter") notes.emplace_back("scraped");
        if (const double error = to_double(member(each, "clock_error_seconds")).value_or(0); std::abs(error) > 30)
          notes.push_back(
              fmt::format("its clock is {} {}", duration_text(std::abs(error)), error > 0 ? "ahead" : "behind"));
        if (!member(each, "problem").empty()) notes.push_back(member(each, "problem"));
        return {{member(each, "name")},
                {member(each, "cluster")},
                status_cell(each),
                {action_cell(each)},
                {member(each, "gpu_count")},
                {member(each, "gpus_in_use")},
                {join(models, ", ")},
                {member(each, "driver")},
                {troubles(part(each, "findings_by_severity"), {"critical", "warning", "info"})},
                {join(notes, "; ")}};
      });
}

std::string gpus_text(const json::array& gpus, bool colour) {
  const bool one_cluster = std::ranges::all_of(
      gpus, [&](const json::value& each) { return part(each, "cluster") == part(gpus.front(), "cluster"); });
  return table_text(gpus, colour,
                    {{"Node"},
                     {"Cluster"},
                     {"GPU"},
                     {"Status"},
                     {"Action"},
                     {"Temp"},
                     {"Power"},
                     {"Clock"},
                     {"Util"},
                     {"Memory"},
                     {"Used by"},
                     {"UUID"}},
                    [&](const json::value& each) -> Row {
                      return {{member(each, "node")},
                              {one_cluster ? "" : member(each, "cluster")},
                              {member(each, part(each, "index").is_null() ? "pci" : "index")},
                              status_cell(each),
                              {action_cell(each)},
                              {reading(each, "temperature_celsius", " C")},
                              {reading(each, "power_watts", " W")},
                              {reading(each, "sm_clock_mhz", " MHz")},
                              {reading(each, "utilization_percent", "%")},
                              {reading(each, "memory_used_mib", " MiB")},
                              {workloads_cell(each)},
                              {member(each, "uuid"), Style::dim}};
                    });
}

std::string workloads_text(const json::array& workloads, bool colour) {
  return table_text(workloads, colour,
                    {{"Job or pod"},
                     {"Cluster"},
                     {"User"},
                     {"Account"},
                     {"Status"},
                     {"GPUs"},
                     {"First seen (UTC)"},
                     {"Ended (UTC)"},
                     {"Nodes"}},
                    [](const json::value& each) -> Row {
                      const std::string pod = member(each, "pod");
                      return {{pod.empty() ? member(each, "job") : member(each, "namespace") + '/' + pod},
                              {member(each, "cluster")},
                              {member(each, "user")},
                              {member(each, "account")},
                              status_cell(each),
                              {member(each, "gpu_count")},
                              {time_cell(each, "began")},
                              {time_cell(each, "ended")},
                              {member(each, "nodes")}};
                    });
}

std::string pools_text(const json::array& pools, bool colour) {
  Page page(colour);
  write_simulated(page, pools);
  write_table(page, pools, {{"Pool"}, {"Project"}, {"Nodes"}, {"Slots"}, {"In use"}, {"Available"}, {"Unavailable"}},
              [](const json::value& each) {
                Row row;
                for (const char* name : {"name", "project", "nodes", "total", "in_use", "available", "unavailable"})
                  row.push_back({member(each, name)});
                return row;
              });
  for (const json::value& pool : pools) {
    for (const json::value& problem : items(pool, "problems")) {
      if (problem.is_string())
        page.paragraph("Warning: ",
                       fmt::format("{}: {}.", member(pool, "name"), std::string_view(problem.get_string())));
    }
  }
  return page.take();
}

std::string findings_text(const json::array& findings, bool colour) {
  Page page(colour);
  write_simulated(page, findings);
  write_findings(page, findings, findings.size());
  return page.take();
}

}  // namespace gpuvigil::report
