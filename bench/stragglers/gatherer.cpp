#include "gatherer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/summariser.hpp"
#include "stragglers/pace_gatherer.hpp"

namespace gpuvigil::bench {
namespace {

constexpr std::array flag_bits{reason::power_cap,  reason::set_clocks,  reason::sw_thermal,
                               reason::hw_thermal, reason::power_brake, reason::hw_slowdown};

// By reason::counted.
constexpr std::array<size_t, 4> counted_flags{0, 2, 3, 4};
constexpr std::array counter_fields{Field::sw_power_cap_microseconds, Field::sw_thermal_microseconds,
                                    Field::hw_thermal_microseconds, Field::hw_power_brake_microseconds};

size_t gauges_of(const Scenario& scenario) {
  return scenario.profiling ? gauge_places.size() : size_t{Sample::sm_activity};
}

bool works(const Sample& sample) { return sample.gauges[Sample::utilization] >= 50; }

Gpu as_read(const Job::Rank& rank, const Scenario& scenario, int time) {
  const Sample& sample = rank.sample;
  Gpu gpu{.id = {.index = rank.timings.rank}, .sampled = static_cast<double>(time)};
  const auto set = [&](Field field, double value) { gpu.readings[field].value = value; };
  for (size_t i = 0; i < gauges_of(scenario); ++i)
    set(summary_fields.at(gauge_places.at(i)).field,
        sample.gauges.at(i) / summary_fields.at(gauge_places.at(i)).steps_per_unit);
  for (size_t i = 0; scenario.counters && i < counter_fields.size(); ++i)
    set(counter_fields.at(i), sample.seconds_held.at(i) * 1e6);
  set(Field::clock_event_reasons, sample.reasons);
  set(Field::power_limit_watts, sample.limit_watts);
  if (sample.applications_mhz > 0) set(Field::applications_clock_mhz, sample.applications_mhz);
  set(Field::pcie_generation, sample.pcie_generation);
  set(Field::pcie_generation_max, rank.model->pcie_generation);
  set(Field::pcie_width, sample.pcie_width);
  set(Field::pcie_width_max, 16);
  set(Field::pcie_replays, sample.pcie_replays);
  if (rank.model->nvlinks > 0) {
    set(Field::nvlinks_active, sample.nvlinks);
    set(Field::nvlink_crc_errors, sample.nvlink_errors);
    set(Field::nvlink_recovery_errors, sample.nvlink_recoveries);
  }
  derive_readings(gpu);
  return gpu;
}

}  // namespace

void Gatherer::add(const Sample& sample, int time) {
  auto rising = sample.gauges;
  for (auto& row : std::span(sorted_).first(stretch_.samples)) {
    const auto held = row;
    for (size_t i = 0; i < rising.size(); ++i) {
      row[i] = held[i] < rising[i] ? held[i] : rising[i];
      rising[i] = held[i] < rising[i] ? rising[i] : held[i];
    }
  }
  sorted_.at(stretch_.samples++) = rising;
  stretch_.reasons |= sample.reasons;
  stretch_.utilization += sample.gauges[Sample::utilization];
  stretch_.mhz += sample.gauges[Sample::mhz];
  stretch_.watts += sample.gauges[Sample::watts];
  stretch_.tensor_mhz += sample.gauges[Sample::tensor_activity] / 1000.0 * sample.gauges[Sample::mhz];
  for (size_t i = 0; sample.reasons != 0 && i < flag_bits.size(); ++i)
    stretch_.flags[i] += (sample.reasons & flag_bits[i]) != 0 ? 1 : 0;
  if (last_time_ == 0) {
    base_ = last_ = sample;
    base_time_ = time;
  }
  if (works(sample)) {
    stretch_.pcie_generation = std::min(stretch_.pcie_generation, sample.pcie_generation);
    stretch_.pcie_width = std::min(stretch_.pcie_width, sample.pcie_width);
    if (works(last_) && last_.pcie_generation > sample.pcie_generation) ++stretch_.pcie_drops;
    if (works(last_) && last_.pcie_width > sample.pcie_width) ++stretch_.pcie_drops;
  }
  stretch_.nvlinks = std::min(stretch_.nvlinks, sample.nvlinks);
  if (last_.nvlinks > sample.nvlinks) ++stretch_.nvlink_drops;
  last_ = sample;
  last_time_ = time;
}

std::pair<GpuSummary, Restraints> Gatherer::take(const Scenario& scenario, const Model& model) {
  using enum Restraint;
  const Stretch stretch = std::exchange(stretch_, {});
  const Sample base = std::exchange(base_, last_);
  const double seconds = last_time_ - std::exchange(base_time_, last_time_);
  std::pair<GpuSummary, Restraints> taken;
  auto& [summary, restraints] = taken;
  for (size_t i = 0; i < gauges_of(scenario); ++i)
    summary.spreads[gauge_places[i]] = {sorted_[stretch.samples / 2][i], sorted_[0][i],
                                        sorted_[stretch.samples - 1][i]};
  summary.reasons = stretch.reasons;

  std::array<double, flag_bits.size()> shares{};
  for (size_t i = 0; i < shares.size(); ++i) shares[i] = stretch.flags[i] / static_cast<double>(stretch.samples);
  for (size_t i = 0; scenario.counters && seconds > 0 && i < counted_flags.size(); ++i) {
    double& share = shares[counted_flags[i]];
    share = std::max(share, (last_.seconds_held[i] - base.seconds_held[i]) / seconds);
  }
  for (size_t i = 0; i < shares.size(); ++i) restraints.values[i] = static_cast<int32_t>(std::ceil(100 * shares[i]));
  const auto mean = [&](double sum) {
    return static_cast<int32_t>(std::lround(sum / static_cast<double>(stretch.samples)));
  };
  restraints[mean_utilization_percent] = mean(stretch.utilization);
  restraints[mean_clock_mhz] = mean(stretch.mhz);
  restraints[mean_power_watts] = mean(stretch.watts);
  if (scenario.profiling) restraints[mean_tensor_mhz] = mean(stretch.tensor_mhz);
  restraints[power_limit_watts] = last_.limit_watts;
  if (last_.applications_mhz > 0) restraints[applications_clock_mhz] = last_.applications_mhz;
  restraints[pcie_generation_best] = model.pcie_generation;
  restraints[pcie_width_best] = 16;
  if (stretch.pcie_width != most_steps) {
    restraints[pcie_generation] = stretch.pcie_generation;
    restraints[pcie_width] = stretch.pcie_width;
    restraints[pcie_drops] = stretch.pcie_drops;
  }
  if (seconds > 0) restraints[pcie_replays] = last_.pcie_replays - base.pcie_replays;
  if (model.nvlinks == 0) return taken;
  restraints[nvlinks_active] = stretch.nvlinks;
  restraints[nvlink_drops] = stretch.nvlink_drops;
  if (seconds > 0) {
    restraints[nvlink_errors] = last_.nvlink_errors - base.nvlink_errors;
    restraints[nvlink_recoveries] = last_.nvlink_recoveries - base.nvlink_recoveries;
  }
  return taken;
}

bool agrees_with_agent(const Scenario& scenario) {
  Job job(scenario);
  std::vector<Gatherer> ours(scenario.gpus);
  engine::Summariser summariser;
  stragglers::PaceGatherer gatherer;
  for (int time = 1; time <= scenario.seconds; ++time) {
    job.advance();
    if (time % scenario.period != 0) continue;
    Observation node;
    for (const Job::Rank& rank : job.ranks()) {
      ours[rank.timings.rank].add(rank.sample, time);
      node.gpus.push_back(as_read(rank, scenario, time));
    }
    summariser.add(node);
    gatherer.add(node);
    if (time % Gatherer::most_samples != 0) continue;
    const auto summaries = summariser.take();
    const Pace pace = gatherer.take();
    for (size_t i = 0; i < ours.size(); ++i) {
      if (ours[i].take(scenario, *job.ranks()[i].model) != std::pair(summaries.at(i), pace.gpus.at(i))) return false;
    }
  }
  return true;
}

}  // namespace gpuvigil::bench
