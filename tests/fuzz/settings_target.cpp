// What an operator writes.
#include <algorithm>
#include <set>

#include "actions/measure.hpp"
#include "agent/control.hpp"
#include "cli/diag_commands.hpp"
#include "cli/exporter_flags.hpp"
#include "config/config.hpp"
#include "documents/json_text.hpp"
#include "formats/csv.hpp"
#include "formats/sample_time.hpp"
#include "formats/values.hpp"
#include "fuzz/invariants.hpp"
#include "fuzz/samples.hpp"
#include "hub/definition_json.hpp"
#include "hub/file_sd.hpp"
#include "inventory/sizes.hpp"
#include "model/text.hpp"
#include "model/topology.hpp"
#include "net/url.hpp"
#include "pools/assignment.hpp"
#include "prometheus/dcgm_metrics.hpp"
#include "report/document.hpp"
#include "report/terminal.hpp"
#include "sim/faults.hpp"
#include "sim/showcase.hpp"
#include "slurm/gres_order.hpp"
#include "slurm/hostlist.hpp"

namespace gpuvigil::fuzz {
namespace {

void assign(const std::vector<pools::Pool>& all) {
  static const scheduler::NodeView view{.partitions = {"gpu"}, .labels = {{"rack", "a"}}};
  const auto& gpus = sample_node().gpus;
  const pools::Inventory fleet{
      {{"train", "gpu-01", &view, 0, 3}},
      {{&gpus[0].id, gpus[0].model}, {&gpus[1].id, gpus[1].model, "1g.10gb"}, {&gpus[1].id, gpus[1].model, "1g.10gb"}},
      [](size_t slot, const std::string& /*project*/) { return slot == 2; }};
  std::vector<const pools::Pool*> listed;
  for (const pools::Pool& pool : all) {
    listed.push_back(&pool);
    std::ranges::for_each(pool.select, pools::describe);
  }
  require(pools::assign(listed, fleet).pool_of.size() == fleet.slots.size(), "each slot has a pool or none");
}

bool toml(std::string_view text) {
  const auto read = config::parse(text, "config.toml");
  if (!read) {
    require(read.error().message.starts_with("config.toml:"), "an error names its place", read.error().message);
    return false;
  }
  const std::string written = config::as_toml(read->health);
  const auto again = config::parse(written, "again");
  require(again && config::as_toml(again->health) == written, "settings that are written are read as the same",
          written);
  assign(read->hub.pools);
  return true;
}

void show_metrics(const std::vector<prometheus::Counter>& rows, const prometheus::Labelling& labelling) {
  std::string text;
  prometheus::write_dcgm_metrics(text, {sample_node(), {}, {}, {}, {}}, rows, labelling);
  require_printable(text);
}

bool counters(std::string_view text) {
  const auto read = prometheus::parse_counters(text, "counters.csv");
  if (read) show_metrics(read->rows, {});
  return read.has_value();
}

// A flag on each line.
bool flags(std::string_view text) {
  std::map<std::string_view, std::string> given;
  for (const std::string_view line : split(text, '\n')) {
    const std::string argument = cli::usual_form(std::string(line));
    for (const cli::ExporterFlag& flag : cli::exporter_flags()) {
      if (argument.starts_with("--" + std::string(flag.name) + '='))
        given[flag.name] = argument.substr(flag.name.size() + 3);
    }
  }
  agent::AgentOptions options;
  options.watch.host_root = scratch();
  if (!cli::apply_exporter_flags(given, options, [](const std::string& /*warning*/) {})) return false;
  prometheus::unmatched_devices(sample_node(), options.labelling.devices);
  static const auto rows = prometheus::parse_counters("DCGM_FI_DEV_GPU_TEMP, gauge, t\n", "").value().rows;
  show_metrics(rows, options.labelling);
  return true;
}

bool definition(std::string_view text) {
  const auto project = hub::parse_project(text);
  if (project)
    require(hub::parse_project(documents::write_document(hub::definition_json(*project))).has_value(),
            "a stored project can be read");
  const auto pool = hub::parse_pool("p", text);
  if (!pool) return project.has_value();
  const auto again = hub::parse_pool("p", documents::write_document(hub::definition_json(*pool)));
  require(again && *again == *pool, "a pool is stored as it was given");
  // The rest is linear in the names, and takes seconds for the longest lists under a sanitizer.
  const auto is_long = [](const pools::Selector& part) { return slurm::expand_hostlist(part.nodes).size() > 1000; };
  if (std::ranges::any_of(pool->select, is_long)) return true;
  (void)pools::check_apart(*pool, *pool);
  assign({*pool, *pool});
  return true;
}

bool host_list(std::string_view text) {
  slurm::expand_numbers(text);
  const Texts names = slurm::expand_hostlist(text);
  if (names.size() > 1000 || !std::ranges::all_of(names, is_node_name)) return false;
  const Texts again = slurm::expand_hostlist(slurm::fold_hostlist(names));
  require(names.empty() || std::set(names.begin(), names.end()) == std::set(again.begin(), again.end()),
          "folding keeps the names");
  return !names.empty();
}

bool url(std::string_view text) {
  (void)net::parse_target(text);
  (void)config::parse_public_url(text);
  const auto encoded = net::parse_target("/?q=" + net::percent_encoded(text));
  require(encoded && encoded->parameters == net::Parameters{{"q", std::string(text)}}, "a parameter stays as it is");
  const auto read = net::parse_url(text, "/metrics");
  if (read)
    require((read->origin() + read->target).find_first_of(" \r\n") == std::string::npos, "a URL cannot add a header");
  return read.has_value();
}

// What -i, --pairs and the commands of the agent's control socket take.
bool gpu_list(std::string_view text) {
  (void)agent::gpus_named(text, sample_node());
  const auto chosen = cli::chosen_gpus(sample_node(), std::string(text));
  if (chosen) require(!chosen->empty(), "a list that is taken names a GPU", text);
  const auto all = cli::chosen_gpus(sample_node(), "all").value();
  return actions::batches_of(text, all, Direction::one_way, 2) || chosen;
}

bool value(std::string_view text) {
  if (const auto pci = parse_pci(text))
    require(parse_pci(to_string(*pci)) == pci, "an address is read as it is written");
  parse_uuid(text);
  parse_path(text);
  formats::parse_gpu_cell(text);
  formats::parse_decimal(text);
  formats::parse_quantity(text, "MiB");
  formats::parse_version(text);
  formats::loop_interval(text);
  formats::TimeReader times;
  for (const std::string_view line : split(text, '\n')) times.read(line);
  if (const auto size = inventory::parse_size(text, '\0', 1e6)) inventory::ram_text(*size);
  require(report::printable(report::printable(text)) == report::printable(text), "printable text stays as it is");
  require_printable(report::fit(text, 12));
  require_html(report::html_text(text));
  const auto seconds = parse_duration(text);
  if (seconds) duration_text(*seconds);
  return seconds.has_value();
}

}  // namespace

Target settings_target() {
  return {
      "config health prometheus pools sim slurm",
      {{"toml", toml, [] { return Texts{config::as_toml({}), std::string(sim::showcase::definitions())}; }},
       {"counters", counters},
       {"flags", flags},
       {"file-sd", [](std::string_view text) { return hub::parse_file_sd(std::string(text), "targets").has_value(); }},
       {"definition", definition},
       {"script", [](std::string_view text) { return sim::parse_script(text, "script").has_value(); }},
       {"gres-conf",
        [](std::string_view text) { return slurm::gres_order(text, "n1", sample_node().gpus).has_value(); }},
       {"host-list", host_list},
       {"gpu-list", gpu_list},
       {"url", url},
       {"value", value}}};
}

}  // namespace gpuvigil::fuzz
