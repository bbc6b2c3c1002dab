// What gpuvigil itself writes, to a disk or to another of its processes.
#include "actions/change_documents.hpp"
#include "agent/journal.hpp"
#include "agent/noted_resets.hpp"
#include "agent/reporter.hpp"
#include "cli/saved_input.hpp"
#include "documents/json_text.hpp"
#include "engine/monitor.hpp"
#include "fuzz/invariants.hpp"
#include "fuzz/samples.hpp"
#include "hub/repair_views.hpp"
#include "os/text_stream.hpp"
#include "prometheus/dcgm_metrics.hpp"
#include "prometheus/own_metrics.hpp"
#include "repair/documents.hpp"
#include "report/check_report.hpp"
#include "report/repair_text.hpp"
#include "report/top_screen.hpp"
#include "support/files.hpp"
#include "telemetry/block.hpp"
#include "uplink/commands.hpp"
#include "uplink/outbox.hpp"
#include "wire/framing.hpp"
#include "wire/helper.hpp"
#include "wire/stored.hpp"
#include "wire/stored.pb.h"
#include "wire/topology_helper.hpp"
#include "wire/uplink.hpp"

namespace gpuvigil::fuzz {
namespace {

std::string framed(std::string_view message) {
  std::string bytes;
  for (size_t i = 0; i < wire::length_bytes; ++i) bytes += static_cast<char>(message.size() >> (8 * i));
  return bytes.append(message);
}

// A stream of framed messages is mutated as one message that lists them, so that the lengths stay right. A Header's
// `fields` is such a list.
std::string as_stream(std::string_view list) {
  wire::pb::Header messages;
  messages.ParsePartialFromArray(list.data(), static_cast<int>(list.size()));
  std::string bytes;
  for (const std::string& message : messages.fields()) bytes += framed(message);
  return bytes;
}

std::string as_list(std::string_view stream) {
  wire::pb::Header messages;
  for (; wire::starts_whole(stream); stream.remove_prefix(wire::length_bytes + wire::framed_length(stream)))
    messages.add_fields(std::string(stream.substr(wire::length_bytes, wire::framed_length(stream))));
  return messages.SerializeAsString();
}

// The harness gives the header and the end.
std::string stored_file(std::string_view records) {
  static const std::string start = wire::begin_stored();
  std::string bytes = start + as_stream(records);
  wire::append_end(bytes);
  return bytes;
}

void show(const engine::Report& result) {
  require_json(report::as_json(result));
  require_printable(report::as_text(result, false));
}

bool recording(std::string_view bytes) {
  const engine::Report result = cli::check_saved({write_file("input", bytes)}, {}, false, {.input_bytes = 1U << 20U});
  show(result);
  return !result.nodes.empty();
}

void show_metrics(const Observation& node, const History& history, const Logbook& logbook) {
  static const auto counters = prometheus::load_counters("").value().rows;
  prometheus::Tallies tallies;
  tallies.add(node, logbook.counts);
  const prometheus::JobMapping jobs;
  std::string text;
  prometheus::write_own_metrics(text, {node, history, logbook, tallies, jobs}, {});
  prometheus::write_dcgm_metrics(text, {node, history, logbook, tallies, jobs}, counters,
                                 {.pods = true, .slurm_jobs = true});
  require_printable(text);
}

// As an agent that starts from it: it judges, serves, reports and saves.
bool state(std::string_view records) {
  wire::Stored stored;
  if (!wire::read_stored(stored_file(records), stored) || !stored.history) return false;
  History& history = *stored.history;
  Observation node = stored.node.value_or(sample_node());
  node.events = stored.logbook.events;
  uplink::Outbox outbox({}, stored.unsent);
  outbox.note(node, history, engine::step(history, node, {}));
  (void)wire::decode_report(wire::encode(outbox.compose(node, history, node.uptime, node.time)));
  if (records.size() % 3 == 0) show({{engine::report_of(history, node, {})}});
  if (records.size() % 3 == 1) show_metrics(node, history, stored.logbook);
  if (records.size() % 3 == 2) {
    report::TopScreen screen;
    screen.add(node);
    require_printable(screen.draw(node, history.open, "agent", {.rows = 0}));
  }
  std::string saved = wire::begin_stored();
  wire::append_history(saved, history, outbox.unsent());
  wire::append_logbook(saved, stored.logbook);
  wire::append_end(saved);
  require(wire::read_stored(saved, stored).has_value(), "a state that is saved can be read");
  return true;
}

Texts states() {
  wire::Stored stored;
  wire::read_stored(os::read_text(test::source_path("tests/fixtures/hub-1/agent/state")).value(), stored).value();
  std::string bytes;
  wire::append_history(bytes, stored.history.value(), stored.unsent);
  wire::append_logbook(bytes, stored.logbook);
  std::string with_node = bytes;
  Observation known;
  wire::append_whole_frame(with_node, sample_node(), known);
  return {as_list(bytes), as_list(with_node)};
}

Texts recordings() {
  std::string bytes;
  wire::append_settings(bytes, "[thresholds]\nstraggler_clock_percent = 15\n");
  Observation node = sample_node();
  Observation known;
  wire::append_whole_frame(bytes, node, known);
  wire::Stored released;
  wire::read_stored(os::read_text(test::source_path("tests/fixtures/format-1/state")).value(), released).value();
  node.events = released.logbook.events;
  node.tests = {{.name = "memory", .gpu = node.gpus[0].id, .result = Outcome::fail}};
  node.gpus[0].workloads = {{.name = "7", .user = "ada"}};
  for (uint64_t step = 1; step <= 3; ++step) {
    node.time += 10;
    node.uptime += 10;
    node.gpus[0].readings[Field::temperature_celsius].value = 90 + step;
    node.timings = {{.job = node.gpus[0].workloads[0], .gpu = node.gpus[0].id, .steps = {{step, 1.5, 0.1}}}};
    if (step == 3) node.acts = {{Act::Kind::reset, node.gpus[0].id, node.time}};
    wire::append_frame(bytes, node, known);
  }
  return {as_list(bytes)};
}

bool helper(std::string_view list) {
  struct Listener : wire::HelperListener {
    void started(wire::Started /*started*/) override {}
    void progressed(wire::Progress /*progress*/, const std::function<void(Gpu&)>& apply) override {
      if (apply) apply(node.gpus.emplace_back());
    }
    Observation node;
  } listener;
  const std::string bytes = as_stream(list);
  std::string rest = bytes;
  wire::take_messages(rest, listener);
  const bool ordered = wire::take_order(rest = bytes).has_value();
  const bool tasked = wire::decode_task(bytes).has_value();
  return wire::decode_outcome(bytes) || ordered || tasked;
}

Texts helper_messages() {
  Gpu sent;
  return {as_list(encode(wire::Started{"580", 2}) + encode(wire::Progress{.whole = true}, sample_node().gpus[1], sent) +
                  encode(wire::SignalledXid{0, 79}) + wire::encode_outdated()),
          as_list(encode(wire::Order{1, 2, 0, {0, 1}, {{0, "nvmlInit"}}})),
          as_list(encode(wire::TopologyTask{.data_dir = "data", .ignored = {{}}})),
          as_list(encode(wire::TopologyOutcome{.latest = 1, .news = "new"}))};
}

bool reply(std::string_view bytes) {
  (void)wire::decode_join_reply(bytes);
  const auto read = wire::decode_reply(bytes);
  if (!read) return false;
  if (read->command) uplink::why_refused(*read->command, ~0U, "first", 1);
  uplink::Outbox outbox({});
  outbox.topologies().note_latest(3, 1);
  outbox.acknowledge(*read);
  outbox.topologies().wanted();
  return true;
}

Texts replies() {
  const Command command{"c-1", Command::Kind::diag, "first", 60, {"0000:1a:00.0"}, 3, 300, "why"};
  return {wire::encode(HubReply{.topology_version = 1, .diagnostics_run = 2, .command = command}),
          wire::encode(JoinReply{"train", "gvn_0"})};
}

// Its first byte is the time of its last sample.
bool block(std::string_view bytes) {
  if (bytes.empty()) return false;
  const telemetry::Block read{.last = telemetry::raw_step * static_cast<uint8_t>(bytes[0]),
                              .bytes = std::string(bytes.substr(1))};
  telemetry::Samples samples;
  if (!decode(read, telemetry::raw_step, samples) || samples.empty()) return false;
  telemetry::BlockWriter writer(telemetry::raw_step);
  for (const telemetry::Sample& sample : samples) writer.add(sample.time, sample.weight, sample.summary);
  telemetry::Samples again;
  require(decode(writer.block(0), telemetry::raw_step, again) && again == samples, "a block loses nothing");
  telemetry::rolled_up(samples, telemetry::minute);
  return true;
}

Texts blocks() {
  telemetry::BlockWriter writer(telemetry::raw_step);
  char count = 0;
  for (const NodeSummary& summary : simulated_nodes().front().reports.front().summaries)
    writer.add(telemetry::raw_step * count++, 1, summary.gpus.at(1));
  return {static_cast<char>(count - 1) + writer.block(0).bytes};
}

bool data_file(std::string_view text) {
  write_file("data/commands.json", text);
  write_file("data/resets.json", text);
  const agent::Journal journal(scratch() / "data");
  journal.unfinished();
  std::vector<Event> events(1);
  agent::drop_before(agent::noted_resets(scratch() / "data", "first"), events);
  const auto document = documents::parse_document(text);
  if (!document) return false;
  if (actions::UnfinishedReset reset; from_json(*document, reset))
    require_json(documents::write_document(to_json(reset)));
  nvml::SetupAnswer answer;
  return actions::from_json(*document, answer) && journal.problem().empty();
}

bool credential(std::string_view text) {
  const auto read = agent::parse_identity(text, "n1");
  if (read)
    require(read->credential.find_first_of(" \r\n") == std::string::npos, "a credential cannot add a header", text);
  return read.has_value();
}

bool stored_repair(std::string_view text) {
  (void)repair::read_controls(text);
  const auto read = repair::read_repair(text);
  if (!read) return false;
  require(repair::read_repair(stored_form(*read)).has_value(), "a repair that is stored can be read");
  require_printable(report::repair_text(hub::repair_json(*read, {}), false));
  return true;
}

Texts repairs() {
  repair::Repair one{.id = 1, .token = "t", .cluster = "train", .node = "n1", .faults = {{}}, .opened = 1'770'000'000};
  one.way.fix = repair::Fix::reset;
  one.tenants = {{"7", "7", "0"}};
  one.timeline = {{1'770'000'000, "gpuvigil", "isolate", "Xid 79", "done"}};
  return {stored_form(one), stored_form(repair::Controls{"ops", {{"train", "too many", 1}}})};
}

}  // namespace

Target stored_target() {
  return {
      "wire health model repair",
      {{"stored/recording", [](std::string_view records) { return recording(stored_file(records)); }, recordings, true},
       {"stored/file", recording, fixtures({"format-1/recording.gvr", "format-1/state"})},
       {"stored/state", state, states, true},
       {"helper", helper, helper_messages, true},
       {"reply", reply, replies, true},
       {"block", block, blocks},
       {"data-file", data_file},
       {"data-file/credential", credential},
       {"repair", stored_repair, repairs}}};
}

}  // namespace gpuvigil::fuzz
