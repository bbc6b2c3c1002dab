#include "stragglers/pace_gatherer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/summary.hpp"
#include "stragglers/throttles.hpp"

namespace gpuvigil::stragglers {
namespace {

using enum Field;

constexpr size_t sw_thermal_place = 2;

constexpr std::array error_counters{std::pair(pcie_replays, Restraint::pcie_replays),
                                    std::pair(nvlink_replay_errors, Restraint::nvlink_errors),
                                    std::pair(nvlink_crc_errors, Restraint::nvlink_errors),
                                    std::pair(nvlink_recovery_errors, Restraint::nvlink_recoveries)};

struct LinkState {
  Field field{};
  Restraint lowest{};
  Restraint drops{};
};

constexpr std::array link_states{LinkState{pcie_generation, Restraint::pcie_generation, Restraint::pcie_drops},
                                 LinkState{pcie_width, Restraint::pcie_width, Restraint::pcie_drops},
                                 LinkState{nvlinks_active, Restraint::nvlinks_active, Restraint::nvlink_drops}};

constexpr double working_percent = 50;
constexpr size_t most_steps_of_a_rank = 64;

int32_t whole(double value) { return static_cast<int32_t>(std::lround(std::clamp<double>(value, 0, most_steps))); }

void increase(std::optional<int32_t>& sum, double by) { sum = whole(sum.value_or(0) + by); }

// A counter that restarts has not grown.
std::optional<double> growth(std::optional<double>& last, std::optional<double> now) {
  const auto before = std::exchange(last, now);
  return before && now ? std::optional(std::max(0.0, *now - *before)) : std::nullopt;
}

void keep(std::optional<int32_t>& known, std::optional<double> value) {
  if (value > 0) known = whole(*value);
}

}  // namespace

void PaceGatherer::add_throttles(const Gpu& gpu, Gathered& gathered) {
  for (size_t i = 0; i < throttles; ++i) {
    auto set = gpu.value(throttle_fields[i].flag);
    auto counter = throttle_fields[i].counter ? gpu.value(*throttle_fields[i].counter) : std::nullopt;
    // dmon and dcgm-exporter's default counters do not say which of the two thermal slowdowns it was.
    if (i == sw_thermal_place && !set && !counter) {
      if (const auto percent = gpu.value(thermal_violation_percent)) set = std::min(*percent / 100, 1.0);
      counter = gpu.value(thermal_limit_microseconds);
    }
    gathered.flags_read[i] += set ? 1 : 0;
    gathered.flags_set[i] += set.value_or(0);
    if (const auto grown = growth(gathered.last[i], counter))
      gathered.counted_seconds[i] = gathered.counted_seconds[i].value_or(0) + *grown / 1e6;
  }
  keep(gathered.restraints[Restraint::power_limit_watts], gpu.value(power_limit_watts));
  keep(gathered.restraints[Restraint::applications_clock_mhz], gpu.value(applications_clock_mhz));
}

void PaceGatherer::add_links(const Gpu& gpu, Gathered& gathered) {
  Restraints& restraints = gathered.restraints;
  auto last = gathered.last.begin() + throttles;
  for (const auto& [field, sum] : error_counters) {
    if (const auto grown = growth(*last++, gpu.value(field))) increase(restraints[sum], *grown);
  }
  const bool working = gpu.value(utilization_percent) >= working_percent;
  for (const LinkState& state : link_states) {
    const auto now = working || state.field == nvlinks_active ? gpu.value(state.field) : std::nullopt;
    const auto before = std::exchange(*last++, now);
    if (!now) continue;
    restraints[state.lowest] = std::min(restraints[state.lowest].value_or(most_steps), whole(*now));
    increase(restraints[state.drops], before > now ? 1 : 0);
  }
  const auto own = gpu.value(pcie_generation_max);
  const auto host = gpu.value(pcie_generation_host_max);
  keep(restraints[Restraint::pcie_generation_best], host > 0 ? std::min(own, host) : own);
  keep(restraints[Restraint::pcie_width_best], gpu.value(pcie_width_max));
}

void PaceGatherer::add_load(const Gpu& gpu, Gathered& gathered) {
  const auto tensor = gpu.value(tensor_activity_ratio);
  const auto clock = gpu.value(sm_clock_mhz);
  const std::array values{gpu.value(utilization_percent), gpu.value(power_watts),
                          tensor && clock > 0 ? std::optional(*tensor * *clock) : std::nullopt,
                          clock > 0 ? clock : std::nullopt};
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i]) continue;
    gathered.sums[i].total += *values[i];
    ++gathered.sums[i].samples;
  }
}

void PaceGatherer::add_ports(const std::vector<Port>& ports) {
  if (!std::ranges::equal(ports, last_ports_, {}, &Port::name, &Port::name)) {
    last_ports_ = ports;
    ports_.clear();
  }
  const bool first = ports_.empty();
  ports_.resize(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    const auto rate = ports[i].active ? ports[i].gigabits_per_second : 0.0;
    PortSummary& summary = ports_[i];
    if (first) summary.name = ports[i].name;
    if (!summary.gigabits_per_second || (rate && rate < summary.gigabits_per_second))
      summary.gigabits_per_second = rate;
    summary.downs += growth(last_ports_[i].downs, ports[i].downs).value_or(0);
    summary.errors += growth(last_ports_[i].errors, ports[i].errors).value_or(0);
  }
}

void PaceGatherer::add_timings(const std::vector<RankSteps>& timings) {
  for (const RankSteps& sent : timings) {
    auto known = std::ranges::find_if(
        timings_, [&](const RankSteps& each) { return each.rank == sent.rank && each.job == sent.job; });
    if (known == timings_.end()) known = timings_.insert(known, {sent.rank, sent.stage, sent.job});
    known->stage = sent.stage;
    known->gpu = sent.gpu;
    const size_t taken = std::min(sent.steps.size(), most_steps_of_a_rank - known->steps.size());
    known->steps.insert(known->steps.end(), sent.steps.begin(), sent.steps.begin() + static_cast<ptrdiff_t>(taken));
  }
}

void PaceGatherer::add(const Observation& node) {
  if (!std::ranges::equal(node.gpus, gpus_, {}, &Gpu::id, &Gathered::id)) {
    gpus_.clear();
    for (const Gpu& gpu : node.gpus)
      gpus_.emplace_back(gpu.id).last.resize(throttles + error_counters.size() + link_states.size());
  }
  for (size_t place = 0; place < gpus_.size(); ++place) {
    const Gpu& gpu = node.gpus[place];
    Gathered& gathered = gpus_[place];
    const double before = std::exchange(gathered.sampled, gpu.sampled);
    if (gpu.outage || gpu.stale || (before == gpu.sampled && before != 0)) continue;
    if (before != 0) gathered.seconds += std::max(0.0, gpu.sampled - before);
    add_throttles(gpu, gathered);
    add_links(gpu, gathered);
    add_load(gpu, gathered);
  }
  add_ports(node.ports);
  add_timings(node.timings);
}

Pace PaceGatherer::take() {
  Pace pace{.ports = std::exchange(ports_, {}), .timings = std::exchange(timings_, {})};
  pace.gpus.reserve(gpus_.size());
  for (Gathered& gathered : gpus_) {
    Restraints& restraints = pace.gpus.emplace_back(gathered.restraints);
    for (size_t i = 0; i < throttles; ++i) {
      std::optional<double> share;
      if (gathered.flags_read[i] > 0) share = gathered.flags_set[i] / gathered.flags_read[i];
      if (gathered.counted_seconds[i] && gathered.seconds > 0)
        share = std::max(share.value_or(0), *gathered.counted_seconds[i] / gathered.seconds);
      if (share) restraints.values[i] = whole(std::ceil(100 * std::min(*share, 1.0)));
    }
    auto mean = restraints.values.begin() + std::to_underlying(Restraint::mean_utilization_percent);
    for (const Sum& sum : gathered.sums)
      *mean++ = sum.samples > 0 ? std::optional(whole(sum.total / sum.samples)) : std::nullopt;
    gathered = {.id = std::move(gathered.id), .sampled = gathered.sampled, .last = std::move(gathered.last)};
  }
  return pace;
}

}  // namespace gpuvigil::stragglers
