#include "hub/speed.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "model/text.hpp"
#include "slurm/hostlist.hpp"

namespace gpuvigil::hub {
namespace {

using Level = Point::Level;
using store::Measure;

auto place_of(const Usage& usage) { return std::tie(usage.gpu.index, usage.gpu.uuid, usage.gpu_instance); }

void add_coverage(const SpeedCase& job, bool measured, std::vector<Point>& points) {
  if (!job.unheard.empty())
    points.push_back({"coverage",
                      Level::unknown,
                      fmt::format("The hub does not hear {}, so it cannot tell how the job does there now.",
                                  slurm::fold_hostlist(job.unheard)),
                      "See why: gpuvigil nodes --status unknown",
                      {},
                      {},
                      100});
  if (!measured)
    points.push_back({"coverage",
                      Level::unknown,
                      job.run.ended
                          ? "Its GPUs were not measured: it ended too soon, or ran while the hub did not watch it."
                          : "Its GPUs have not been measured yet. That takes two reports of their nodes.",
                      "",
                      {},
                      {},
                      99});
  std::vector<const Usage*> shared;
  for (const Usage& each : job.usages) {
    if (each.shared) shared.push_back(&each);
  }
  if (!shared.empty())
    points.push_back(
        {"coverage",
         Level::info,
         fmt::format("Other workloads had {} too. They take turns with it, and their load is in these figures.",
                     subject_of(shared, job.usages.size())),
         "Ask for whole GPUs or MIG instances where speed matters.",
         shared,
         {},
         50});
}

// A job waits for its slowest GPU alone, so of stragglers that overlap in time, the dearest counts.
void estimate(const store::Run& run, Speed& speed) {
  std::vector<const store::StoredFinding*> costly;
  for (const store::StoredFinding& each : run.findings) {
    if (store::is_of_job(each.finding) && each.finding.severity > Severity::info) costly.push_back(&each);
  }
  std::ranges::sort(costly, {}, &store::StoredFinding::opened);
  double until = 0;
  double dearest = 0;
  for (const store::StoredFinding* each : costly) {
    const Slowness& slowness = *each->finding.slowness;
    speed.slowdown_percent = std::max(speed.slowdown_percent, slowness.slowdown_percent);
    if (each->opened > until) dearest = 0;
    until = std::max(until, each->closed.value_or(HUGE_VAL));
    if (!slowness.gpu_hours_lost) continue;
    speed.gpu_hours_lost = speed.gpu_hours_lost.value_or(0) + std::max(0.0, *slowness.gpu_hours_lost - dearest);
    dearest = std::max(dearest, *slowness.gpu_hours_lost);
  }
}

std::string answer_of(const std::vector<Point>& points, bool ended) {
  const Point& first = points.front();
  if (first.level < Level::unknown || first.topic == "coverage") return first.text;
  const bool doubt = std::ranges::any_of(
      points, [](const Point& each) { return each.topic == "straggler" && each.level == Level::unknown; });
  return fmt::format("Nothing that was measured {} it down{}.", ended ? "slowed" : "slows",
                     doubt ? ", but the hub cannot tell whether one GPU lags the others" : "");
}

}  // namespace

std::vector<Usage> usages_of(const store::Run& run) {
  std::vector<Usage> all = run.stints;
  for (const store::Holding& each : run.holdings) {
    const auto whole = [](std::optional<double> value) {
      return value ? std::optional(static_cast<unsigned>(*value)) : std::nullopt;
    };
    all.push_back({.node = each.node, .gpu = {whole(each.index), each.uuid}, .gpu_instance = whole(each.gpu_instance)});
  }
  std::ranges::sort(all, [](const Usage& a, const Usage& b) {
    if (a.node != b.node) return strverscmp(a.node.c_str(), b.node.c_str()) < 0;
    return place_of(a) != place_of(b) ? place_of(a) < place_of(b) : a.began < b.began;
  });
  std::vector<Usage> usages;
  for (Usage& each : all) {
    if (usages.empty() || usages.back().node != each.node || place_of(usages.back()) != place_of(each)) {
      usages.push_back(std::move(each));
      continue;
    }
    Usage& sum = usages.back();
    sum.measures.add(each.measures);
    sum.shared |= each.shared;
    sum.judged |= each.judged;
    if (each.rank) sum.rank = each.rank;
    if (each.far_cpus) sum.far_cpus = std::move(each.far_cpus);
  }
  return usages;
}

std::optional<double> percent_of(const std::vector<Usage>& usages, Measure part, Measure whole) {
  store::Measures sum;
  for (const Usage& each : usages) {
    if (!each.measures[part]) continue;
    sum.add(part, *each.measures[part]);
    sum.add(whole, each.measures[whole].value_or(0));
  }
  return sum.percent(part, whole);
}

std::string subject_of(const std::vector<const Usage*>& some, size_t all) {
  const Usage& first = *some.front();
  const std::string noun = first.gpu_instance ? "MIG instance" : "GPU";
  if (all == 1) return "its " + noun;
  if (some.size() == all) return fmt::format("{} its {}", all == 2 ? "both of" : "all", counted(all, noun));
  if (some.size() > 1) return fmt::format("{} of its {}", some.size(), counted(all, noun));
  return fmt::format("{}{} of {}", first.gpu_instance ? fmt::format("MIG instance {} of ", *first.gpu_instance) : "",
                     label(first.gpu), first.node);
}

Speed judge_speed(const SpeedCase& job) {
  Speed speed{.points = finding_points(job)};
  const bool measured =
      std::ranges::any_of(job.usages, [](const Usage& each) { return each.measures[Measure::watched] > 0; });
  if (measured) std::ranges::move(usage_points(job.usages), std::back_inserter(speed.points));
  add_coverage(job, measured, speed.points);
  std::ranges::stable_sort(speed.points, {}, [](const Point& each) { return std::pair(each.level, -each.weight); });
  const Level worst = speed.points.front().level;
  if (!measured || !job.unheard.empty()) speed.status = Status::unknown;
  if (worst <= Level::warning) speed.status = worst == Level::critical ? Status::critical : Status::warning;
  speed.answer = answer_of(speed.points, job.run.ended.has_value());
  estimate(job.run, speed);
  return speed;
}

}  // namespace gpuvigil::hub
