#include "hub/scraped_node.hpp"

#include <fmt/core.h>

#include "formats/gatherer.hpp"

namespace gpuvigil::hub {
namespace {

// The parser names them as "job 7" and "pod ml/train".
void list_workloads(Gpu& gpu) {
  for (const Process& holder : std::exchange(gpu.processes, {})) {
    Workload workload{.name = holder.name.substr(4), .gpu_instance = holder.gpu_instance};
    if (const size_t slash = workload.name.find('/'); holder.name.starts_with("pod ")) {
      workload.kind = Workload::Kind::pod;
      workload.name_space = workload.name.substr(0, slash);
      workload.name.erase(0, slash + 1);
    }
    gpu.workloads.push_back(std::move(workload));
  }
}

Result<Observation> parse(std::string_view text, const std::string& source) {
  formats::Gatherer gathered(source);
  const auto parser = formats::make_exporter_parser();
  uint64_t number = 0;
  for (const std::string_view line : split(text, '\n')) parser->feed({.text = line, .number = ++number}, gathered);
  parser->finish(gathered);
  if (gathered.parts.empty()) return fail("it serves no DCGM series of a GPU");
  Observation node = std::move(gathered.parts.front());
  for (Observation& part : std::span(gathered.parts).subspan(1)) {
    if (!part.name.empty() && !node.name.empty() && part.name != node.name)
      return fail(fmt::format("it serves both {} and {}. List each node's own exporter", node.name, part.name));
    merge(node, std::move(part));
  }
  complete(node);
  for (Gpu& gpu : node.gpus) list_workloads(gpu);
  node.gaps.push_back(
      {"xid", "an exporter shows a GPU's last Xid alone, and no kernel log", "gpuvigil agent --hub URL"});
  return node;
}

}  // namespace

ScrapedNode::ScrapedNode(const health::Settings& settings)
    : outbox_({.most_summaries = 3, .settle_seconds = uplink::Outbox::settle_seconds(settings)}) {}

Result<std::string> ScrapedNode::take(std::string_view text, const std::string& source,
                                      const health::Settings& settings, double uptime, double unix_time) {
  auto node = parse(text, source);
  if (!node) {
    history_.last_step.reset();
    return std::unexpected(node.error());
  }
  node->uptime = uptime;
  node->time = unix_time;
  // Time in which it could not be scraped shows neither that a condition lasted nor that it ended.
  if (uptime - history_.last_step.value_or(uptime) > 150) history_.last_step.reset();
  outbox_.note(*node, history_, engine::step(history_, *node, settings));
  summariser_.add(*node);
  outbox_.add_summary(summariser_.take(), uptime);
  report = outbox_.compose(*node, history_, uptime, unix_time);
  return node->name;
}

}  // namespace gpuvigil::hub
