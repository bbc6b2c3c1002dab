#include "hub/heat_map.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "hub/node.hpp"

namespace gpuvigil::hub {
namespace {

using Kind = HeatRow::Kind;
using store::Measure;

constexpr size_t most_suspects = 256;

// A GPU that is late on the host's side stands out too.
std::map<std::string_view, int64_t> suspects_of(const store::Run& run) {
  std::map<std::string_view, int64_t> suspects;
  for (const store::StoredFinding& each : run.findings) {
    if (each.finding.rule == "straggler" && each.finding.gpu && !each.finding.gpu->uuid.empty())
      suspects.emplace(each.finding.gpu->uuid, each.id);
  }
  return suspects;
}

// Leaves `Kind::all` on those that are left out.
void thin_out(std::vector<HeatRow>& rows, size_t limit) {
  std::vector<HeatRow*> rest;
  for (HeatRow& row : rows) rest.push_back(&row);
  std::ranges::stable_sort(rest, std::greater{}, [](const HeatRow* row) {
    return std::pair(row->finding.has_value(), row->usage->measures[Measure::lag].value_or(0));
  });
  const auto named =
      static_cast<size_t>(std::ranges::count_if(rows, [](const HeatRow& row) { return row.finding.has_value(); }));
  const size_t first = std::max(std::min(named, most_suspects), limit / 2);
  for (HeatRow* row : std::span(rest).first(first)) row->kind = row->finding ? Kind::suspect : Kind::worst;
  rest.erase(rest.begin(), rest.begin() + static_cast<ptrdiff_t>(std::max(first, named)));
  std::ranges::sort(rest);
  const size_t sample = std::min(rest.size(), limit - limit / 2);
  for (size_t i = 0; i < sample; ++i) rest[i * rest.size() / sample]->kind = Kind::sample;
}

void to_deficits(const std::vector<HeatRow*>& peers) {
  const bool sampled = std::ranges::any_of(peers, [](const HeatRow* row) { return row->kind == Kind::sample; });
  const auto is_reference = [&](const HeatRow* row) { return !sampled || row->kind == Kind::sample; };
  for (size_t column = 0; column < peers.front()->values.size(); ++column) {
    std::vector<double> clocks;
    for (const HeatRow* row : peers) {
      if (is_reference(row) && row->values[column]) clocks.push_back(*row->values[column]);
    }
    std::ranges::sort(clocks);
    for (HeatRow* row : peers) {
      std::optional<double>& value = row->values[column];
      // The upper median, so that of two GPUs the slower one stands out alone.
      const double usual = clocks.size() > (is_reference(row) ? 1 : 0) ? clocks[clocks.size() / 2] : 0;
      value = value && usual > 0 ? std::optional(std::round(1000 * (1 - *value / usual)) / 10) : std::nullopt;
    }
  }
}

}  // namespace

HeatRows choose_rows(const store::Run& run, const std::vector<Usage>& usages, size_t limit) {
  const auto suspects = suspects_of(run);
  HeatRows chosen;
  std::vector<HeatRow>& rows = chosen.rows;
  for (const Usage& each : usages) {
    const auto suspect = suspects.find(each.gpu.uuid);
    rows.push_back({&each, Kind::all, suspect != suspects.end() ? std::optional(suspect->second) : std::nullopt});
  }
  if (rows.size() > limit) {
    thin_out(rows, limit);
    for (const HeatRow& row : rows) chosen.suspects_left_out += row.kind == Kind::all && row.finding ? 1 : 0;
    std::erase_if(rows, [](const HeatRow& row) { return row.kind == Kind::all; });
  }
  std::ranges::stable_partition(rows, [](const HeatRow& row) { return row.finding.has_value(); });
  std::multimap<std::string_view, HeatRow*> by_uuid;
  for (HeatRow& row : rows) by_uuid.emplace(row.usage->gpu.uuid, &row);
  for (const store::Holding& holding : run.holdings) {
    for (auto [at, last] = by_uuid.equal_range(holding.uuid); at != last; ++at) {
      HeatRow& row = *at->second;
      if (holding.gpu_instance != row.usage->gpu_instance) continue;
      row.model = holding.model;
      row.held.emplace_back(holding.began, holding.ended.value_or(HUGE_VAL));
    }
  }
  return chosen;
}

void fill(HeatRow& row, const telemetry::Series& series, const telemetry::Query& range, Field field, double scale,
          std::optional<double> busy_percent) {
  row.values.assign(static_cast<size_t>((range.to - range.from) / range.step), std::nullopt);
  for (const telemetry::Point& point : series.points) {
    const int64_t end = point.time + series.step;
    const auto holds = [&](const auto& span) {
      return span.first <= static_cast<double>(point.time) && static_cast<double>(end) <= span.second;
    };
    const auto value = median_of(point.summary, field);
    const auto utilization = median_of(point.summary, Field::utilization_percent);
    if (!value || std::ranges::none_of(row.held, holds) || (utilization && utilization < busy_percent)) continue;
    // Old history has longer steps.
    for (int64_t time = std::max(point.time, range.from); time < std::min(end, range.to); time += range.step)
      row.values[static_cast<size_t>((time - range.from) / range.step)] = *value * scale;
  }
}

void to_deficits(std::vector<HeatRow>& rows) {
  std::map<std::string_view, std::vector<HeatRow*>> by_model;
  for (HeatRow& row : rows) by_model[row.model].push_back(&row);
  for (const auto& [model, peers] : by_model) to_deficits(peers);
}

}  // namespace gpuvigil::hub
