#include "wire/pace.hpp"

#include <bit>

#include "wire/mapping.hpp"
#include "wire/uplink.hpp"

namespace gpuvigil::wire {

// clang-format off
MAPPING(PortSummary, PortSummary) { VALUE(name) VALUE(gigabits_per_second) VALUE(downs) VALUE(errors) }
MAPPING(Pace, Pace) { LIST(ports) LIST(timings) }
// clang-format on

namespace {

constexpr size_t most_ports = 64;
constexpr size_t most_steps_of_a_rank = 64;
constexpr size_t most_text_of_a_rank = 2048;
constexpr uint64_t last_step = uint64_t{1} << 53U;  // JSON's readers lose digits past it.

// No less than each takes in a message, its texts apart.
constexpr size_t gpu_bytes = 10 + 4 * static_cast<size_t>(Restraint::count);
constexpr size_t port_bytes = 32;
constexpr size_t rank_bytes = 96;
constexpr size_t step_bytes = 30;

bool is_within(double value, double most) { return value >= 0 && value <= most; }

bool is_sound(size_t restraint, int64_t value) {
  return value >= 0 && value <= (restraint <= static_cast<size_t>(Restraint::hw_slowdown_percent) ? 100 : most_steps);
}

bool is_sound_port(const PortSummary& port) {
  const auto visible = [](char c) { return c > ' ' && c <= '~'; };
  return !port.name.empty() && port.name.size() <= 80 && std::ranges::all_of(port.name, visible) &&
         is_within(port.gigabits_per_second.value_or(0), 1e6) && is_within(port.downs, 1e18) &&
         is_within(port.errors, 1e18);
}

bool is_sound_step(const StepTiming& step) {
  return step.step <= last_step && step.compute_seconds > 0 && step.compute_seconds <= longest_step_seconds &&
         is_within(step.wait_seconds.value_or(0), longest_step_seconds);
}

size_t text_of(const RankSteps& rank) {
  size_t bytes = rank.gpu ? rank.gpu->uuid.size() : 0;
  if (const auto& job = rank.job) {
    for (const std::string* text : {&job->name, &job->user, &job->account, &job->partition, &job->name_space,
                                    &job->container, &job->replica, &job->controller, &job->group})
      bytes += text->size();
  }
  return bytes;
}

bool is_sound_rank(const RankSteps& rank) {
  return rank.rank < most_ranks && rank.stage < most_ranks && text_of(rank) <= most_text_of_a_rank &&
         rank.steps.size() <= most_steps_of_a_rank && std::ranges::all_of(rank.steps, is_sound_step);
}

size_t weight_of_rank(const RankSteps& rank) { return rank_bytes + text_of(rank) + step_bytes * rank.steps.size(); }

// Restraints that a newer agent has and we lack are passed over.
Result<std::vector<Restraints>> read_restraints(const pb::Pace& in) {
  int needed = 0;
  for (const uint64_t present : in.present()) needed += std::popcount(present);
  if (needed != in.values_size()) return fail("a pace's parts do not fit together");
  std::vector<Restraints> gpus;
  gpus.reserve(static_cast<size_t>(in.present_size()));
  const uint32_t* value = in.values().data();
  for (const uint64_t present : in.present()) {
    Restraints& gpu = gpus.emplace_back();
    for (uint64_t rest = present; rest != 0; rest &= rest - 1, ++value) {
      const auto restraint = static_cast<size_t>(std::countr_zero(rest));
      if (restraint >= gpu.values.size()) continue;
      if (!is_sound(restraint, *value)) return fail("a pace has a GPU's value that is out of range");
      gpu.values[restraint] = static_cast<int32_t>(*value);
    }
  }
  return gpus;
}

}  // namespace

size_t weight_of(const Pace& pace) {
  size_t bytes = gpu_bytes * pace.gpus.size();
  for (const PortSummary& port : pace.ports) bytes += port_bytes + port.name.size();
  for (const RankSteps& rank : pace.timings) bytes += weight_of_rank(rank);
  return bytes;
}

Pace fit_to_send(Pace pace, size_t gpus) {
  if (pace.gpus.size() != gpus) pace.gpus.clear();
  for (Restraints& gpu : pace.gpus) {
    for (size_t i = 0; i < gpu.values.size(); ++i) {
      if (!is_sound(i, gpu.values[i].value_or(0))) gpu.values[i].reset();
    }
  }
  std::erase_if(pace.ports, [](const PortSummary& port) { return !is_sound_port(port); });
  pace.ports.resize(std::min(pace.ports.size(), most_ports));
  for (RankSteps& rank : pace.timings) {
    std::erase_if(rank.steps, [](const StepTiming& step) { return !is_sound_step(step); });
    rank.steps.resize(std::min(rank.steps.size(), most_steps_of_a_rank));
  }
  std::erase_if(pace.timings, [](const RankSteps& rank) { return !is_sound_rank(rank); });
  for (size_t bytes = weight_of(pace); bytes > most_pace_bytes && !pace.timings.empty(); pace.timings.pop_back())
    bytes -= weight_of_rank(pace.timings.back());
  return pace;
}

void write_pace(const Pace& pace, pb::Pace& out) {
  map(Write{}, pace, out);
  for (const Restraints& gpu : pace.gpus) {
    uint64_t present = 0;
    for (size_t i = 0; i < gpu.values.size(); ++i) {
      const std::optional<int32_t>& value = gpu.values[i];
      if (!value) continue;
      present |= uint64_t{1} << i;
      out.add_values(static_cast<uint32_t>(*value));
    }
    out.add_present(present);
  }
}

Result<Pace> read_pace(const pb::Pace& in, size_t gpus) {
  if (in.present_size() > 0 && std::cmp_not_equal(in.present_size(), gpus))
    return fail("a pace's parts do not fit together");
  if (std::cmp_greater(in.ports_size(), most_ports) ||
      std::cmp_greater(in.timings_size(), most_pace_bytes / rank_bytes))
    return fail("it holds more than one report may");
  auto restraints = read_restraints(in);
  if (!restraints) return std::unexpected(restraints.error());
  Pace pace{.gpus = std::move(*restraints)};
  map(Read{}, pace, in);
  if (!std::ranges::all_of(pace.ports, is_sound_port))
    return fail("a pace has a port without a plain name, or with a value that is out of range");
  if (!std::ranges::all_of(pace.timings, is_sound_rank))
    return fail("a pace has a rank, a stage, a step or a time that is out of range, or too much of one rank");
  return pace;
}

}  // namespace gpuvigil::wire
