// What a job's readings say of its speed.
#include <fmt/core.h>

#include <algorithm>

#include "hub/speed.hpp"
#include "model/text.hpp"

namespace gpuvigil::hub {
namespace {

using Level = Point::Level;
using store::Measure;
using Usages = std::vector<Usage>;

// Percents from which each is worth telling.
constexpr double noticeable_throttling = 1;
constexpr double harmful_throttling = 5;
constexpr double much_idling = 10;
constexpr double little_activity = 30;

struct Throttle {
  Measure measure{};
  std::string_view cause;
  std::string_view advice;
  bool is_fault = true;
};

constexpr std::string_view cooling = "Ask the operators to look at the node's cooling.";
constexpr std::array throttles{
    Throttle{Measure::hw_thermal, "Heat (hardware slowdown)", cooling},
    Throttle{Measure::sw_thermal, "Heat (software slowdown)", cooling},
    Throttle{Measure::power_brake, "The power brake", "Ask the operators to look at the node's power supplies."},
    Throttle{Measure::hw_slowdown, "A hardware slowdown", "Ask the operators to look at the node's cooling and power."},
    Throttle{Measure::set_clocks, "A clock setting", "If nobody meant that, ask the operators to reset the clocks.",
             false}};

template <typename Test>
std::vector<const Usage*> those(const Usages& usages, Test test) {
  std::vector<const Usage*> found;
  for (const Usage& each : usages) {
    if (test(each)) found.push_back(&each);
  }
  return found;
}

// The highest first.
std::vector<const Usage*> at_least(const Usages& usages, Measure measure, double percent) {
  auto found = those(usages, [&](const Usage& each) { return each.measures.percent(measure) >= percent; });
  std::ranges::stable_sort(found, std::greater{}, [&](const Usage* each) { return each->measures.percent(measure); });
  return found;
}

// NVML sets the bit of a hardware slowdown for its two named causes too.
bool is_explained(const Usage& usage) {
  const store::Measures& measures = usage.measures;
  return measures[Measure::hw_slowdown] <=
         1.1 * (measures[Measure::hw_thermal].value_or(0) + measures[Measure::power_brake].value_or(0));
}

void add_throttling(const Usages& usages, std::vector<Point>& points) {
  const size_t before = points.size();
  for (const Throttle& throttle : throttles) {
    auto held = at_least(usages, throttle.measure, noticeable_throttling);
    if (throttle.measure == Measure::hw_slowdown)
      std::erase_if(held, [](const Usage* each) { return is_explained(*each); });
    if (held.empty()) continue;
    const store::Measures& worst = held.front()->measures;
    const double percent = *worst.percent(throttle.measure);
    points.push_back({"throttling",
                      throttle.is_fault && percent >= harmful_throttling ? Level::warning : Level::info,
                      fmt::format("{} held down the clock of {} for {}{}, {:.0f}% of the time.", throttle.cause,
                                  subject_of(held, usages.size()), held.size() > 1 ? "up to " : "",
                                  duration_text(*worst[throttle.measure]), percent),
                      std::string(throttle.advice),
                      held,
                      {},
                      percent / (throttle.is_fault ? 1 : 10)});
  }
  const auto capped = percent_of(usages, Measure::power_cap);
  const bool heat_read = percent_of(usages, Measure::sw_thermal) || percent_of(usages, Measure::hw_thermal);
  if (points.size() == before && !heat_read) {
    points.push_back(
        {"throttling", Level::unknown, "Throttling was not measured: its nodes gave no clock event reasons."});
  } else if (points.size() == before) {
    points.push_back({"throttling", Level::ok,
                      percent_of(usages, Measure::power_brake)
                          ? "Neither heat nor the power brake held a clock down."
                          : "Heat held no clock down. The power brake was not measured."});
  }
  if (capped >= noticeable_throttling)
    points.push_back(
        {"throttling", Level::ok,
         fmt::format("It ran at the power cap for {:.0f}% of its GPU time, which is normal under full load.",
                     *capped)});
}

void add_idling(const Usages& usages, std::vector<Point>& points) {
  const auto percent = percent_of(usages, Measure::idle);
  if (!percent) {
    const std::string why =
        !usages.empty() && usages.front().gpu_instance
            ? "a MIG instance shows its load only from Hopper on, or through an exporter's profiling metrics."
            : "its nodes gave no utilization.";
    points.push_back({"idle", Level::unknown, "Idle time was not measured: " + why});
    points.push_back({"unused", Level::unknown, "Whether it used all that it was given was not measured either."});
    return;
  }
  const auto unused = those(usages, [](const Usage& each) { return each.measures[Measure::worked] == 0; });
  const size_t unread = those(usages, [](const Usage& each) { return !each.measures[Measure::worked]; }).size();
  if (unused.empty()) {
    points.push_back({"unused", Level::ok,
                      unread == 0
                          ? "It used all that it was given."
                          : fmt::format("It used all that was measured. {} of {} were not.", unread, usages.size())});
  } else {
    points.push_back({"unused",
                      Level::info,
                      fmt::format("It was given {} and did no work there.", subject_of(unused, usages.size())),
                      unused.size() == usages.size() ? "See that the program finds the GPU, and has got past its start."
                                                     : "Start a process for each GPU, or ask for fewer.",
                      unused,
                      {},
                      100.0 * static_cast<double>(unused.size()) / static_cast<double>(usages.size())});
  }
  // Those that were never used are told of above.
  Usages used = usages;
  std::erase_if(used, [](const Usage& each) { return each.measures[Measure::worked] == 0; });
  const double idle = percent_of(used, Measure::idle).value_or(100);
  const bool much = idle >= much_idling && !used.empty();
  points.push_back(
      {"idle",
       much ? Level::info : Level::ok,
       used.empty() ? "It was idle throughout."
                    : fmt::format("It was idle for {:.0f}% of its GPU time{}.", idle,
                                  unused.empty() ? "" : ", where it worked at all"),
       much ? "An idle GPU waits for the program: its start, its input, a checkpoint or work on the CPU." : "",
       {},
       {},
       much ? idle : 0});
}

Point activity_point(const Usages& usages) {
  const auto activity = percent_of(usages, Measure::activity, Measure::profiled);
  if (!activity && percent_of(usages, Measure::activity))
    return {"activity", Level::unknown, "SM activity says nothing, since it did no lasting work."};
  if (!activity)
    return {
        "activity", Level::unknown,
        "SM activity was not measured: that needs a Hopper GPU or a newer one, or an exporter's profiling metrics."};
  const auto utilization = percent_of(usages, Measure::utilization, Measure::profiled);
  const bool little = *activity < little_activity;
  return {"activity",
          little ? Level::info : Level::ok,
          fmt::format("While it worked, its SMs were active for {}{:.0f}% of the time{}.", little ? "only " : "",
                      *activity, utilization ? fmt::format(", at a utilization of {:.0f}%", *utilization) : ""),
          little ? "Utilization counts any running kernel, however small, and also one that waits for other GPUs. Try "
                   "larger batches, or profile a step."
                 : "",
          {},
          {},
          little ? (100 - *activity) / 2 : 0};
}

Point numa_point(const Usages& usages) {
  const auto far = those(usages, [](const Usage& each) { return each.far_cpus && !each.far_cpus->empty(); });
  if (!far.empty())
    return {"numa",
            Level::info,
            fmt::format("On {}, its process may run only on CPUs of another NUMA node than the GPU's ({}{}).",
                        subject_of(far, usages.size()), far.size() > 1 ? "such as " : "", *far.front()->far_cpus),
            "Copies to the GPU then cross between sockets. Bind each process to its GPU's CPUs, which nvidia-smi topo "
            "-m lists.",
            far,
            {},
            5};
  const size_t known = those(usages, [](const Usage& each) { return each.far_cpus.has_value(); }).size();
  if (known == 0)
    return {"numa", Level::unknown,
            "Where its CPUs lie was not measured: that needs an agent that sees its processes, on a node with NUMA."};
  return {"numa", Level::ok,
          known == usages.size()
              ? "Its processes may run on CPUs near their GPUs."
              : fmt::format("Its processes may run on CPUs near their GPUs, on the {} of {} where that was measured.",
                            known, usages.size())};
}

}  // namespace

std::vector<Point> usage_points(const Usages& usages) {
  std::vector<Point> points;
  add_throttling(usages, points);
  add_idling(usages, points);
  points.push_back(activity_point(usages));
  points.push_back(numa_point(usages));
  return points;
}

}  // namespace gpuvigil::hub
