#include "recording/replay.hpp"

#include <utility>

#include "config/config.hpp"
#include "engine/monitor.hpp"
#include "wire/stored.hpp"

namespace gpuvigil::recording {

health::Settings replay(os::TextStream& stream, const std::string& source,
                        const std::optional<health::Settings>& settings, engine::Report& report,
                        const std::function<void(const Observation&)>& watcher) {
  const auto refuse = [&](const std::string& why) {
    report.problems.push_back({source, 0, why, InputProblem::Kind::refused});
  };
  wire::Stored stored;
  std::optional<History> history;
  health::Settings in_force = settings.value_or(health::Settings{});
  std::string recorded_settings;
  const auto on_frame = [&] {
    // Later segments hold the agent's history too, which a replay must reach by itself.
    if (!history) history = stored.history.value_or(History{});
    if (!settings && std::exchange(recorded_settings, stored.settings) != stored.settings) {
      const auto config = config::parse(stored.settings, "its settings");
      if (config) in_force = config->health;
      if (!config) refuse("the recording is judged by other settings than its own, since " + config.error().message);
    }
    engine::step(*history, *stored.node, in_force);
    if (watcher) watcher(*stored.node);
  };
  const auto read = wire::read_stored([&](std::span<char> buffer) { return stream.read(buffer); }, stored, on_frame);
  if (!read) refuse("the recording cannot be read to its end: " + read.error().message);
  if (read && !history) refuse("it holds no sample, so it is an agent's state and no recording");
  if (history) report.nodes.push_back(engine::report_of(*history, std::move(*stored.node), in_force));
  return in_force;
}

}  // namespace gpuvigil::recording
