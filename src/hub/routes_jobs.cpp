// Jobs by name, why one is slow, and the GPUs that slow them again and again.
#include "hub/routes_jobs.hpp"

#include <fmt/core.h>

#include "report/model_json.hpp"
#include "slurm/hostlist.hpp"

namespace gpuvigil::hub {
namespace {

using report::number;
using report::text;
using store::Measure;

constexpr size_t most_cited = 8;

Refusal no_workload(const Call& call) { return {404, fmt::format("there is no workload {}", call.arguments.front())}; }

json::object job_json(const store::StoredWorkload& stored, double began, std::optional<double> ended) {
  const Workload& workload = stored.workload;
  return {{"id", stored.id},
          {"label", text(job_label(workload))},
          {"name", text(job_name(workload))},
          {"full_name", text(workload.kind == Workload::Kind::pod
                                 ? fmt::format("{}/{}{}", workload.name_space, workload.group.empty() ? "pod/" : "",
                                               job_name(workload))
                                 : "job/" + workload.name)},
          {"cluster", stored.cluster},
          {"namespace", text(workload.name_space)},
          {"began", report::time_json(began)},
          {"ended", report::time_json(ended)}};
}

json::object figures_json(const std::vector<Usage>& usages, const Speed& speed) {
  double watched = 0;
  std::optional<double> unused;
  std::optional<double> far;
  for (const Usage& each : usages) {
    watched += each.measures[Measure::watched].value_or(0);
    if (const auto worked = each.measures[Measure::worked]) unused = unused.value_or(0) + (worked == 0 ? 1 : 0);
    if (each.far_cpus) far = far.value_or(0) + (each.far_cpus->empty() ? 0 : 1);
  }
  json::object throttled;
  for (const auto& [key, measure] : {std::pair("power_cap", Measure::power_cap),
                                     {"set_clocks", Measure::set_clocks},
                                     {"sw_thermal", Measure::sw_thermal},
                                     {"hw_thermal", Measure::hw_thermal},
                                     {"power_brake", Measure::power_brake},
                                     {"hw_slowdown", Measure::hw_slowdown}})
    throttled[key] = number(percent_of(usages, measure));
  return {{"watched_gpu_hours", number(watched / 3600)},
          {"idle_percent", number(percent_of(usages, Measure::idle))},
          {"utilization_percent", number(percent_of(usages, Measure::utilization, Measure::profiled))},
          {"sm_activity_percent", number(percent_of(usages, Measure::activity, Measure::profiled))},
          {"unused_gpus", number(unused)},
          {"far_cpu_gpus", number(far)},
          {"throttled_percent", std::move(throttled)},
          {"slowdown_percent", number(speed.slowdown_percent)},
          {"gpu_hours_lost", number(speed.gpu_hours_lost)}};
}

template <typename Item>
std::span<const Item> cited(const std::vector<Item>& items) {
  return std::span(items).first(std::min(items.size(), most_cited));
}

json::object point_json(const Point& point) {
  return {
      {"topic", point.topic},
      {"level", level_names.at(static_cast<size_t>(point.level))},
      {"text", text(point.text)},
      {"advice", text(point.advice)},
      {"findings", report::array_of(cited(point.findings), [](const store::StoredFinding* each) { return each->id; })},
      {"gpus", report::array_of(cited(point.gpus), [](const Usage* each) { return usage_json(*each); })},
      {"gpu_count", point.gpus.size()}};
}

void show_speed(const Call& call, const std::shared_ptr<const KnownRun>& known) {
  const store::Run& run = known->run;
  std::set<std::string> nodes;
  for (const Usage& each : known->usages) nodes.insert(each.node);
  std::set<std::string> unheard;
  for (const store::Holding& each : run.holdings) {
    const NodePtr node = each.ended ? nullptr : call.hub.fleet.find(run.asked.cluster, each.node);
    if (node && !node->live()) unheard.insert(each.node);
  }
  const Speed speed = judge_speed({run, known->usages, known->cannot_tell, {unheard.begin(), unheard.end()}});
  json::object job = job_json(run.asked, run.began, run.ended);
  job.insert({{"workloads", run.workloads.size()},
              {"nodes", slurm::fold_hostlist({nodes.begin(), nodes.end()})},
              {"gpu_count", known->usages.size()}});
  json::array findings;
  for (const Point& point : speed.points) {
    for (const store::StoredFinding* each : cited(point.findings))
      findings.push_back(finding_json(*each, call.scope(), call.hub.clock.unix_time()));
  }
  call.answer({{"job", std::move(job)},
               {"simulated", run.asked.simulated},
               {"status", name(speed.status)},
               {"answer", text(speed.answer)},
               {"points", report::array_of(speed.points, point_json)},
               {"figures", figures_json(known->usages, speed)},
               {"findings", std::move(findings)}});
}

// "1234.0" and "1234.batch" are steps of job 1234.
std::string without_step(const std::string& name) {
  const std::string job = name.substr(0, name.find('.'));
  return to_integer<uint64_t>(job) ? job : name;
}

Refusal no_job(const Call& call) {
  const std::string name = call.text("name");
  const size_t mark = name.find_first_of("_+");
  if (mark != std::string::npos && to_integer<uint64_t>(name.substr(0, mark)) &&
      name.find_first_not_of("0123456789", mark + 1) == std::string::npos)
    return {404, fmt::format("the hub knows each part of an array or a heterogeneous job by an id of its own. "
                             "This gives it: sacct -X -n -o JobIDRaw -j {}",
                             name)};
  return {404, fmt::format("there is no job or pod {}{}. One that has held a GPU is kept for {:g} days, and "
                           "gpuvigil jobs --all lists them",
                           name, call.text("cluster").empty() ? "" : " in the cluster " + call.text("cluster"),
                           call.hub.settings.workloads_days)};
}

}  // namespace

json::object usage_json(const Usage& usage) {
  return {{"node", usage.node},
          {"index", number(usage.gpu.index)},
          {"uuid", text(usage.gpu.uuid)},
          {"gpu_instance", number(usage.gpu_instance)}};
}

// What is in memory is taken before the database is read, so that a stint which moves there meanwhile is not missed.
void with_run(const Call& call, std::function<void(const Call&, const std::shared_ptr<const KnownRun>&)> show) {
  const store::WorkloadFilter filter{{.id = call.id("workload"), .owners = call.scope().owners()}};
  const auto read = [common = filter.common, scope = call.scope()](store::Database& database,
                                                                   const Jobs::Present& present) {
    auto run = store::find_run(database, *common.id, common.owners);
    if (!run) return std::shared_ptr<KnownRun>();
    run->update(present.stints);
    for (store::StoredFinding& each : run->findings) scope.redact(each.cluster, each.finding);
    const auto known = std::make_shared<KnownRun>(std::move(*run));
    known->usages = usages_of(known->run);
    const std::string& stored = known->run.asked.cannot_tell;
    for (const std::string_view line :
         split(present.cannot_tell && !known->run.ended ? *present.cannot_tell : stored, '\n')) {
      if (!line.empty()) known->cannot_tell.emplace_back(line);
    }
    return known;
  };
  call.answer_from([filter](store::Database& database) { return store::list_workloads(database, filter); },
                   [read, show = std::move(show)](const Call& asked, const std::vector<store::StoredWorkload>& found) {
                     if (found.empty()) throw no_workload(asked);
                     const auto present = std::make_shared<Jobs::Present>(
                         asked.hub.jobs.present(found.front().cluster, found.front().workload));
                     asked.answer_from([read, present](store::Database& database) { return read(database, *present); },
                                       [show](const Call& again, const std::shared_ptr<KnownRun>& known) {
                                         if (!known) throw no_workload(again);
                                         show(again, known);
                                       });
                   });
}

void routes::jobs(const Call& call) {
  const std::string name = call.text("name");
  if (name.empty()) throw Refusal{400, "name must be a job's id, or the name of a pod or of its group"};
  call.answer_from(
      [name, filter = store::Filter{.cluster = call.text("cluster"), .owners = call.scope().owners()}](
          store::Database& database) {
        auto found = store::find_jobs(database, name, filter);
        return found.empty() ? store::find_jobs(database, without_step(name), filter) : found;
      },
      [](const Call& asked, const std::vector<store::StoredWorkload>& found) {
        if (found.empty()) throw no_job(asked);
        asked.answer({{"jobs", report::array_of(
                                   found, [](const auto& each) { return job_json(each, each.began, each.ended); })}});
      });
}

void routes::speed(const Call& call) { with_run(call, show_speed); }

void routes::stragglers(const Call& call) {
  const store::Filter filter{.cluster = call.text("cluster"), .owners = call.scope().owners(), .limit = call.limit()};
  const auto read = [filter, now = call.hub.clock.unix_time()](store::Database& database) {
    const store::Ranking ranking = store::rank_offenders(database, filter, now);
    const auto row_json = [&](const store::Offender& offender) {
      const store::StoredFinding& last = *offender.last;
      const GpuId& id = *last.finding.gpu;
      json::object row = offender_json(offender);
      row.insert({{"uuid", text(id.uuid)},
                  {"model", text(store::find_gpu(database, id.uuid).value_or(store::GpuRecord()).model)},
                  {"cluster", last.cluster},
                  {"node", last.node},
                  {"index", number(id.index)},
                  {"simulated", last.simulated}});
      return row;
    };
    return json::object{{"days", store::record_days},
                        {"total", ranking.total},
                        {"stragglers", report::array_of(ranking.worst, row_json)}};
  };
  call.answer_from(read, [](const Call& asked, json::object ranking) { asked.answer(std::move(ranking)); });
}

}  // namespace gpuvigil::hub
