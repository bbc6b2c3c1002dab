#include "hub/measures.hpp"

#include "stragglers/throttles.hpp"

namespace gpuvigil::hub {
namespace {

using store::Measure;

constexpr std::array record_parts{std::pair(Measure::compared, &stragglers::Record::compared_seconds),
                                  std::pair(Measure::lag, &stragglers::Record::lag_seconds),
                                  std::pair(Measure::free, &stragglers::Record::free_seconds),
                                  std::pair(Measure::free_megacycles, &stragglers::Record::free_megacycles)};

// The highest of its samples, in percent.
double peak_load(const GpuSummary& summary) {
  double peak = 0;
  for (size_t i = 0; i < summary_fields.size(); ++i) {
    const auto& spread = summary.spreads.at(i);
    if (!spread) continue;
    const double highest = spread->maximum / summary_fields.at(i).steps_per_unit;
    if (summary_fields.at(i).field == Field::utilization_percent) peak = std::max(peak, highest);
    if (summary_fields.at(i).field == Field::sm_activity_ratio) peak = std::max(peak, 100 * highest);
  }
  return peak;
}

}  // namespace

void measure(const Slot& slot, const Restraints& restraints, double seconds, const health::Settings& rules,
             store::Measures& measures) {
  measures.add(Measure::watched, seconds);
  const std::optional<bool> idle = slot.idle(rules.idle_percent);
  if (idle) {
    measures.add(Measure::idle, *idle ? seconds : 0);
    measures.add(Measure::worked, peak_load(slot.latest()) >= rules.idle_percent ? seconds : 0);
  }
  const double working = idle.value_or(false) ? 0 : seconds;
  if (const auto activity = median_of(slot.latest(), Field::sm_activity_ratio)) {
    measures.add(Measure::profiled, working);
    measures.add(Measure::activity, working * *activity);
    if (const auto utilization = median_of(slot.latest(), Field::utilization_percent))
      measures.add(Measure::utilization, working * *utilization / 100);
  }
  const Restraints shares = stragglers::with_reasons(restraints, slot.gpu.latest.reasons);
  // Measure has them in the same order.
  for (size_t i = 0; i < stragglers::throttle_fields.size(); ++i) {
    if (const auto percent = shares.values.at(i))
      measures.add(static_cast<Measure>(static_cast<size_t>(Measure::power_cap) + i),
                   working * std::min(*percent, 100) / 100);
  }
}

void add_record(const stragglers::Record& record, store::Measures& measures) {
  for (const auto& [measure, part] : record_parts) measures.add(measure, record.*part);
}

stragglers::Record record_in(const store::Measures& measures) {
  stragglers::Record record;
  for (const auto& [measure, part] : record_parts) record.*part = measures[measure].value_or(0);
  return record;
}

}  // namespace gpuvigil::hub
