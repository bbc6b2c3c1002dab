#include "telemetry/samples.hpp"

#include <algorithm>
#include <span>

namespace gpuvigil::telemetry {
namespace {

// Far past any real time, and far from overflow.
constexpr int64_t end_of_time = int64_t{1} << 40U;

struct Weighted {
  int32_t value = 0;
  uint32_t weight = 0;
};

int32_t median_of(std::vector<Weighted>& values) {
  std::ranges::sort(values, {}, &Weighted::value);
  uint64_t total = 0;
  for (const Weighted& each : values) total += each.weight;
  uint64_t passed = 0;
  for (size_t i = 0; i + 1 < values.size(); ++i) {
    passed += values[i].weight;
    if (2 * passed > total) return values[i].value;
    if (2 * passed == total) return static_cast<int32_t>((int64_t{values[i].value} + values[i + 1].value) >> 1U);
  }
  return values.back().value;
}

Sample merged(std::span<const Sample* const> group, int64_t time, std::vector<Weighted>& medians) {
  Sample result{.time = time, .weight = 0};
  for (const Sample* sample : group) {
    result.weight += sample->weight;
    if (sample->summary.reasons) result.summary.reasons = result.summary.reasons.value_or(0) | *sample->summary.reasons;
  }
  for (size_t field = 0; field < summary_fields.size(); ++field) {
    auto& all = result.summary.spreads[field];
    medians.clear();
    for (const Sample* sample : group) {
      const auto& spread = sample->summary.spreads[field];
      if (!spread) continue;
      if (!all) all = spread;
      all->minimum = std::min(all->minimum, spread->minimum);
      all->maximum = std::max(all->maximum, spread->maximum);
      medians.push_back({spread->median, sample->weight});
    }
    if (all) all->median = median_of(medians);
  }
  return result;
}

}  // namespace

Query aligned(Query query) {
  query.step = std::clamp(query.step, raw_step, end_of_time);
  for (const int64_t unit : {raw_step, five_minutes, hour, day})
    if (query.step > unit) query.step = round_up(query.step, unit);
  const int64_t from = std::clamp<int64_t>(query.from, 0, end_of_time);
  const int64_t to = std::clamp(query.to, from, end_of_time);
  query.from = round_down(from, query.step);
  query.to = to == from ? query.from : round_up(to, query.step);
  return query;
}

void drop_repeats(Samples& samples) {
  if (!std::ranges::is_sorted(samples, {}, &Sample::time)) std::ranges::stable_sort(samples, {}, &Sample::time);
  samples.erase(std::ranges::unique(samples, {}, &Sample::time).begin(), samples.end());
}

Samples rolled_up(const Samples& samples, int64_t step) {
  std::vector<const Sample*> order;
  for (const Sample& sample : samples) order.push_back(&sample);
  std::ranges::sort(order, {}, &Sample::time);
  Samples result;
  std::vector<Weighted> medians;
  for (auto first = order.begin(); first != order.end();) {
    const int64_t time = round_down((*first)->time, step);
    const auto end = std::find_if(first, order.end(), [&](const Sample* each) { return each->time >= time + step; });
    result.push_back(merged({first, end}, time, medians));
    first = end;
  }
  return result;
}

Series series_of(Samples samples, const Query& query) {
  std::erase_if(samples, [&](const Sample& sample) { return sample.time < query.from || sample.time >= query.to; });
  Series series{.step = query.step};
  for (const Sample& sample : rolled_up(samples, query.step)) series.points.push_back({sample.time, sample.summary});
  return series;
}

uint32_t count_values(const GpuSummary& summary) {
  uint32_t count = summary.reasons ? 1 : 0;
  for (const auto& spread : summary.spreads) count += spread ? 3 : 0;
  return count;
}

}  // namespace gpuvigil::telemetry
