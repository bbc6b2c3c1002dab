#include "support/timeline.hpp"

#include <fmt/core.h>

#include "config/config.hpp"
#include "host/add_log.hpp"
#include "support/check.hpp"
#include "wire/stored.hpp"

namespace gpuvigil::test {

Timeline::Timeline(std::string_view toml, unsigned gpus) : settings(config::parse(toml, "test.toml").value().health) {
  node = {
      .name = "n1", .has_kernel_log = true, .readings_are_current = true, .boot = "0", .time = 1.8e9, .uptime = 1000};
  recorder.set_settings(config::as_toml(settings));
  for (unsigned index = 0; index < gpus; ++index) {
    node.gpus.push_back(
        {.id = {index, fmt::format("GPU-{}", index), PciAddress{0, static_cast<uint8_t>(0x10 + index), 0}},
         .model = "NVIDIA H100"});
    using enum Field;
    for (const auto& [field, value] : {std::pair(temperature_celsius, 60),
                                       {utilization_percent, 100},
                                       {sm_clock_mhz, 1980},
                                       {power_watts, 600},
                                       {power_limit_watts, 700},
                                       {ecc_uncorrected_volatile, 0}})
      set(index, field, value);
  }
  step();
}

void Timeline::set(unsigned index, Field field, double value) {
  gpu(index).readings[field] = {.value = value, .evidence = {.source = std::string(nvml_source)}};
}

void Timeline::step() {
  node.time += 1;
  node.uptime += 1;
  keeper.settle(node.uptime, node.time, settings);
  keeper.confirm(node, node.uptime, settings);
  Observation whole = node;
  host::add_log(whole, keeper.log(), {});
  recorder.add(history, whole);
  const engine::Changes changes = engine::step(history, whole, settings);
  openings += changes.opened.size();
  if (stepped) stepped(whole, changes);
  keeper.set_own(history.memory.roster);
  node.acts.clear();
}

void Timeline::run(int seconds, const std::function<void(int)>& each) {
  for (int second = 0; second < seconds; ++second) {
    if (each) each(second);
    step();
  }
}

void Timeline::log(std::string_view lines) {
  Observation logged = check(lines).only().node;
  for (Event& event : logged.events) event.heard = node.uptime;
  keeper.add_logged(std::move(logged), node.uptime, settings);
}

void Timeline::xid(unsigned index, std::string_view rest) {
  log(xid_line(node.uptime, fmt::format("{:02x}", 0x10 + index), rest));
}

void Timeline::act(Act::Kind kind, std::optional<unsigned> index) {
  node.acts = {{kind, index ? std::optional(gpu(*index).id) : std::nullopt, node.time}};
  if (kind == Act::Kind::reset) keeper.forget(node.acts.front(), node.uptime);
  step();
}

void Timeline::reboot() {
  keeper = engine::Bookkeeper();
  restart();
  node.boot += "'";
  node.uptime = 100;
  step();
}

void Timeline::restart(double away) {
  std::string bytes = wire::begin_stored();
  wire::append_history(bytes, history);
  wire::append_logbook(bytes, keeper.book());
  wire::append_end(bytes);
  wire::Stored stored;
  wire::read_stored(bytes, stored).value();
  history = stored.history.value();
  history.last_step.reset();
  keeper = engine::Bookkeeper(stored.logbook);
  node.time += away;
  node.uptime += away;
}

std::string Timeline::open() const {
  Checked checked;
  checked.nodes.push_back({.findings = history.open});
  return checked.findings();
}

}  // namespace gpuvigil::test
