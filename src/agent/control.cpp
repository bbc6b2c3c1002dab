// The agent's side.
#include "agent/control.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "health/cards.hpp"
#include "model/text.hpp"

namespace gpuvigil::agent {
namespace {

using net::text_response;

net::Response state_of(const Watch& watch) {
  std::string bytes = wire::begin_stored();
  wire::append_history(bytes, watch.history());
  Logbook logbook = watch.logbook();
  // The reader must not go on from lines whose events it does not get.
  if (watch.log().holds_back()) logbook.cursor = {};
  wire::append_logbook(bytes, logbook);
  Observation copy;
  wire::append_whole_frame(bytes, watch.node(), copy);
  wire::append_end(bytes);
  return text_response(200, std::move(bytes));
}

// Names and problems in turn, each ended by a NUL.
net::Response list_collectors(const std::vector<CollectorHealth>& collectors) {
  std::string text;
  for (const auto& [name, problem] : collectors) text += fmt::format("{0}{2}{1}{2}", name, problem.c_str(), '\0');
  return text_response(200, std::move(text));
}

net::Response record_resets(std::string_view list, const Controls& controls) {
  const auto gpus = gpus_named(list, controls.watch.node());
  if (!gpus) return text_response(400, gpus.error().message);
  controls.release.end(false);
  std::vector<std::string> names;
  for (const auto& gpu : *gpus) {
    controls.watch.record(Act::Kind::reset, gpu, controls.clock.uptime());
    names.push_back(gpu ? label(*gpu) : "all GPUs and switches");
  }
  return text_response(
      200,
      fmt::format("Recorded the reset of {}. Faults from before it are closed, unless the readings still show them.",
                  join(names, ", ")));
}

net::Response accept(std::string_view list, const Controls& controls) {
  const Observation& node = controls.watch.node();
  const bool counted_fewer = std::ranges::count(controls.watch.history().open, "gpu-count", &Finding::rule) > 0;
  if (node.driver_problem && (node.driver_problem->kind >= DriverProblem::Kind::starting || !counted_fewer))
    return text_response(409, "the agent cannot read the GPUs now, so there is nothing to accept");
  if (list.empty()) {
    const auto count = static_cast<size_t>(std::ranges::count_if(node.gpus, health::is_present));
    controls.watch.record(Act::Kind::accept, std::nullopt, controls.clock.uptime());
    return text_response(200, fmt::format("The node is now expected to have {}.", counted(count, "GPU")));
  }
  const auto gpus = gpus_named(list, node);
  if (!gpus) return text_response(400, gpus.error().message);
  if (!std::ranges::all_of(*gpus, &std::optional<GpuId>::has_value))
    return text_response(400, "name each GPU whose past faults are to be forgotten");
  std::vector<std::string> names;
  for (const auto& gpu : *gpus) {
    controls.watch.record(Act::Kind::accept, gpu, controls.clock.uptime());
    names.push_back(label(*gpu));
  }
  return text_response(200,
                       fmt::format("The past faults of {} no longer count towards a replacement.", join(names, ", ")));
}

net::Response release(std::string_view argument, bool looks, const Controls& controls) {
  const double seconds = to_double(argument).value_or(0);
  if (seconds <= 0) return text_response(400, "the time must be above 0");
  controls.release.begin(seconds, looks);
  return text_response(
      200,
      fmt::format(
          "The agent has let go of the GPUs. It takes them up again after nvidia-smi --gpu-reset has run, or in {}.",
          duration_text(seconds)));
}

net::Response progress(const Controls& controls) {
  if (controls.watch.sampler().released() && controls.watch.sampler().figures().stuck_helpers > 0)
    return text_response(202,
                         "a helper of the agent is stuck inside the driver and still holds a GPU, so a reset will be "
                         "refused. The node needs a reboot");
  controls.release.look_for_resets();
  if (controls.watch.has_pending_acts())
    return text_response(202, "the agent has taken the command, and is still waiting for the driver");
  return controls.saved() ? text_response(200, "")
                          : text_response(202, "the agent has taken the command, and is still waiting for the disk");
}

}  // namespace

Result<std::vector<std::optional<GpuId>>> gpus_named(std::string_view list, const Observation& node) {
  std::vector<std::optional<GpuId>> gpus;
  for (const std::string_view name : split(list, ',')) {
    const Gpu* gpu = find_gpu(node, name);
    if (gpu == nullptr && name != "all")
      return fail(fmt::format("this node has no GPU \"{}\". Give an index, a UUID or a PCI address", name));
    gpus.push_back(gpu != nullptr ? std::optional(gpu->id) : std::nullopt);
  }
  return gpus;
}

net::Response answer_control(const net::Request& request, const Controls& controls) {
  if (request.path == "/state") return state_of(controls.watch);
  if (request.path == "/collectors") return list_collectors(controls.collectors());
  if (request.uid != 0U && request.uid != geteuid())
    return text_response(403, "only root and the agent's own user may do that. Try sudo");
  if (request.path == "/progress") return progress(controls);
  if (request.path == "/recording") {
    controls.watch.step();
    return text_response(200, controls.recorder.file());
  }
  if (request.method != "POST") return text_response(405, "commands must be posted");
  if (request.path == "/release" || request.path == "/release-blindly")
    return release(request.body, request.path == "/release", controls);
  if (request.path == "/record-reset") return record_resets(request.body, controls);
  if (request.path == "/accept") return accept(request.body, controls);
  if (request.path == "/resume") {
    const bool released = controls.watch.sampler().released();
    controls.release.end(true);
    controls.take_noted_resets();
    return text_response(200, released ? "The agent watches the GPUs again." : "The agent had not let go of the GPUs.");
  }
  if (request.path != "/reload") return text_response(404, "the running agent does not know this command");
  const auto reloaded = controls.reload();
  return reloaded ? text_response(200, "Reloaded.") : text_response(400, reloaded.error().message);
}

}  // namespace gpuvigil::agent
