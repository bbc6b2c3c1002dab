#include "stragglers/slow_clock.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace gpuvigil::stragglers {
namespace {

using enum Field;

Field clock_field(const Gpu& gpu) { return gpu.value(sm_clock_mhz) ? sm_clock_mhz : graphics_clock_mhz; }

std::optional<double> busy_clock(const Gpu& gpu, const health::Settings& settings) {
  const auto clock = gpu.value(clock_field(gpu));
  return health::is_busy(gpu, settings) && clock > 0 ? clock : std::nullopt;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::string_view likely_cause(const Gpu& gpu) {
  if (gpu.is_set(reason_hw_power_brake)) return "The power brake holds it down.";
  if (gpu.is_set(reason_hw_thermal) || gpu.is_set(reason_sw_thermal)) return "Heat holds it down.";
  if (gpu.is_set(reason_hw_slowdown)) return "A hardware slowdown holds it down.";
  if (gpu.is_set(reason_applications_clocks)) return "Its clocks were set by hand.";
  return gpu.is_set(reason_sw_power_cap)
             ? "It is at its power cap, which is harmless if its work is heavier than theirs."
             : "";
}

void run(health::Check& check) {
  if (check.node.gpus.size() > 1) {
    check.needs({sm_clock_mhz, graphics_clock_mhz}, "clock readings");
    check.needs({utilization_percent}, "utilization");
  }
  for (const Gpu& gpu : check.node.gpus) {
    const auto clock = busy_clock(gpu, check.settings);
    if (!clock) continue;
    std::vector<double> others;
    for (const Gpu* sibling : health::siblings_of(gpu, check.node)) {
      if (const auto other = busy_clock(*sibling, check.settings)) others.push_back(*other);
    }
    if (others.empty()) continue;
    const double usual = median(others);
    if (*clock * 100 > usual * (100 - check.settings.straggler_clock_percent)) continue;

    Finding& finding = check.report(gpu, "slow-clock", {Severity::warning, Action::inspect},
                                    fmt::format("is busy at {:g} MHz, {:.0f}% below its busy siblings' {:g} MHz",
                                                *clock, 100 * (1 - *clock / usual), usual),
                                    {clock_field(gpu), utilization_percent});
    if (const std::string_view cause = likely_cause(gpu); !cause.empty()) finding.notes.emplace_back(cause);
    if (gpu.id.anonymous())
      finding.notes.emplace_back("The rows name no GPU, and were taken for different GPUs. Add index to the query.");
    finding.steps = {
        {"See whether it lasts", "nvidia-smi dmon -s pucv -c 30 | gpuvigil check -"},
        {"See what holds the clock down",
         fmt::format("nvidia-smi -q -d PERFORMANCE,CLOCK,TEMPERATURE,POWER{}", health::smi_selector(gpu.id))}};
  }
}

}  // namespace

const health::Rule slow_clock_rule{
    .name = "straggler",
    .meaning =
        "A busy GPU's clock is far below the median of its busy siblings'. In a synchronous job all others wait for "
        "it. Clocks alone are never critical, since the GPUs may run different work.",
    .cause = "Heat, a power brake, a lower power limit, or clocks that someone locked.",
    .remedy =
        "Confirm it over more samples, then look at the clock event reasons. `nvidia-smi -rgc` undoes locked clocks.",
    .past = health::Rule::Past::if_lasting,
    .delay = &health::Settings::lasting_seconds,
    .run = run};

}  // namespace gpuvigil::stragglers
