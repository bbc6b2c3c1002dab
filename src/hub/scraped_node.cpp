#include "hub/scraped_node.hpp"

#include <fmt/core.h>

#include "formats/gatherer.hpp"
#include "wire/stored.hpp"

namespace gpuvigil::hub {
namespace {

constexpr ptrdiff_t most_xids_of_a_gpu = 32;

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
  const auto is_read = [](const Gpu& gpu) {
    return std::ranges::any_of(summary_fields,
                               [&](const SummaryField& each) { return gpu.value(each.field).has_value(); });
  };
  const bool any_is_read = std::ranges::any_of(node.gpus, is_read);
  for (Gpu& gpu : node.gpus) {
    gpu.processes.clear();  // They only repeat its workloads.
    gpu.stale = any_is_read && !is_read(gpu);
  }
  node.gaps.push_back(
      {"xid", "an exporter shows a GPU's last Xid alone, and no kernel log", "gpuvigil agent --hub URL"});
  return node;
}

}  // namespace

ScrapedNode::ScrapedNode(const health::Settings& settings, std::string_view saved)
    : outbox_({.most_summaries = 3, .settle_seconds = uplink::Outbox::settle_seconds(settings)}) {
  wire::Stored stored;
  if (saved.empty() || !wire::read_stored(saved, stored) || !stored.history) return;
  history_ = std::move(*stored.history);
  xids_ = std::move(stored.logbook);
  // The hub's uptime may have begun anew.
  history_.last_step.reset();
  history_.memory.trails.clear();
}

// A later Xid hides an earlier one in the exporter's gauge, and does not mend it. Only a gauge that is back at 0 does.
void ScrapedNode::keep_earlier_xids(Observation& node) {
  const std::vector<Event> shown = node.events;
  for (Event& earlier : xids_.events) {
    const auto of_its_gpu = [&](const Event& event) { return same_gpu(event.gpu, earlier.gpu); };
    const auto same = [&](const Event& event) { return of_its_gpu(event) && event.key == earlier.key; };
    if (std::ranges::any_of(shown, of_its_gpu) && std::ranges::none_of(shown, same) &&
        std::ranges::count_if(node.events, of_its_gpu) < most_xids_of_a_gpu)
      node.events.push_back(std::move(earlier));
  }
  xids_.events = node.events;
}

Result<std::string> ScrapedNode::take(std::string_view text, const std::string& source,
                                      const health::Settings& settings, double uptime, double unix_time,
                                      const scheduler::NodeView* view) {
  auto node = parse(text, source);
  if (!node) {
    history_.last_step.reset();
    return std::unexpected(node.error());
  }
  if (view != nullptr) scheduler::attribute(*view, *node);
  node->uptime = uptime;
  node->time = unix_time;
  // Time in which it could not be scraped shows neither that a condition lasted nor that it ended.
  if (uptime - history_.last_step.value_or(uptime) > 150) history_.last_step.reset();
  const size_t known = xids_.events.size() + history_.memory.roster.size();
  keep_earlier_xids(*node);
  const engine::Changes changes = engine::step(history_, *node, settings);
  outbox_.note(*node, history_, changes);
  has_news |= !changes.opened.empty() || !changes.closed.empty() ||
              known != xids_.events.size() + history_.memory.roster.size();
  for (Gpu& gpu : node->gpus) gpu.sampled = unix_time;
  summariser_.add(*node);
  pace_.add(*node);
  outbox_.add_summary(summariser_.take(), uptime, pace_.take());
  report = outbox_.compose(*node, history_, uptime, unix_time);
  return node->name;
}

std::string ScrapedNode::memory() const {
  std::string stored = wire::begin_stored();
  wire::append_history(stored, history_);
  wire::append_logbook(stored, xids_);
  wire::append_end(stored);
  return stored;
}

}  // namespace gpuvigil::hub
