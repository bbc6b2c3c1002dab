#include "agent/release.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/text.hpp"

namespace gpuvigil::agent {
namespace {

// People reset one GPU after another.
constexpr double grace_seconds = 3;

std::set<std::string> gpus_being_reset(host::ProcessTable& processes) {
  std::set<std::string> names;
  processes.refresh();
  for (const auto& [pid, entry] : processes.all()) {
    if (entry.name != "nvidia-smi" || entry.uid != 0) continue;
    const std::vector<std::string> arguments = processes.arguments(pid);
    if (std::ranges::none_of(arguments, [](const std::string& word) { return word == "-r" || word == "--gpu-reset"; }))
      continue;
    std::string list;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].starts_with("--id=")) list = arguments[i].substr(5);
      if ((arguments[i] == "-i" || arguments[i] == "--id") && i + 1 < arguments.size()) list = arguments[i + 1];
    }
    for (const std::string_view name : split(list, ',')) names.emplace(name);
  }
  return names;
}

}  // namespace

const Gpu* find_gpu(const Observation& node, std::string_view name) {
  const GpuId wanted{to_integer<unsigned>(name), parse_uuid(upper(name)), parse_pci(name)};
  return wanted.anonymous() ? nullptr : node.find(wanted);
}

void Release::begin(double seconds) {
  until_ = os::Clock::real_uptime() + seconds;
  if (watch_.sampler().released()) return;
  energies_.clear();
  for (const Gpu& gpu : watch_.node().gpus) {
    // One that could not be read shows its reset by answering at all.
    const bool dead = gpu.outage || gpu.reading(Field::energy_joules).broken();
    energies_.emplace_back(gpu.id, dead ? HUGE_VAL : gpu.value(Field::energy_joules));
  }
  named_.clear();
  last_seen_.reset();
  ended_.reset();
  errand_ = {};
  processes_ = std::make_shared<host::ProcessTable>(host_root_);
  watch_.sampler().release();
  watch_.step();
  timer_ = loop_.every(0.2, [this] { look(); });
  say_(fmt::format("let go of the GPUs for up to {}", duration_text(seconds)));
}

void Release::look() {
  const double now = os::Clock::real_uptime();
  if (const auto names = errand_.take(); names && !names->empty()) {
    named_.insert(names->begin(), names->end());
    last_seen_ = now;
  }
  const bool resetting = last_seen_ && now - *last_seen_ < grace_seconds;
  if (!resetting && (last_seen_ || now > until_)) return end(true);
  errand_.start([processes = processes_] { return gpus_being_reset(*processes); });
}

void Release::end(bool judge) {
  if (!watch_.sampler().released()) return;
  timer_.reset();
  processes_.reset();
  if (judge && !named_.empty()) ended_ = clock_.uptime();
  say_("watching the GPUs again");
  watch_.sampler().resume();
  watch_.sample();
}

void Release::look_for_resets() {
  const Observation& node = watch_.node();
  if (!ended_ || node.driver_problem ||
      std::ranges::any_of(node.gpus, [](const Gpu& gpu) { return gpu.stale && !gpu.outage; }))
    return;
  const double when = *std::exchange(ended_, std::nullopt);
  std::vector<GpuId> reset;
  for (const auto& [id, before] : energies_) {
    const Gpu* gpu = node.find(id);
    const auto means_it = [&](const std::string& name) { return name.empty() || find_gpu(node, name) == gpu; };
    if (gpu == nullptr || std::ranges::none_of(named_, means_it)) continue;
    const auto energy = gpu->value(Field::energy_joules);
    if (energy && before && *energy < *before) {
      reset.push_back(gpu->id);
    } else {
      say_(fmt::format("{} shows no sign of the reset that was tried. If it did work, run gpuvigil agent record-reset",
                       label(gpu->id)));
    }
  }
  const bool whole_node = named_.contains("") && reset.size() == energies_.size();
  for (const GpuId& id : reset) {
    say_(label(id) + " was reset");
    if (!whole_node) watch_.record({Act::Kind::reset, id, node.time}, when);
  }
  if (whole_node) watch_.record({Act::Kind::reset, std::nullopt, node.time}, when);
}

}  // namespace gpuvigil::agent
