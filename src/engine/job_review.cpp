#include "engine/job_review.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/conclude.hpp"
#include "engine/job_replay.hpp"
#include "model/text.hpp"

namespace gpuvigil::engine {
namespace {

// What the jobs made of one GPU.
struct Outcome {
  bool named = false;
  bool judged = false;
  bool imbalanced = false;
};

bool is_looped(const SavedJob& job) {
  constexpr unsigned few_samples = 5;
  return std::ranges::any_of(job.gpus, [&](const auto& entry) {
    uint64_t samples = 0;
    for (const Period* period : entry.second) samples += period->samples;
    return samples > few_samples;
  });
}

void note_gap(NodeReport& report, NotChecked gap) {
  if (std::ranges::count(report.not_checked, gap) == 0) report.not_checked.push_back(std::move(gap));
}

void note_sampling(SavedNode& node, const PeriodLog& log) {
  const Sampling& sampling = node.periods.sampling;
  if (std::ranges::all_of(node.periods.gpus, [](const auto& periods) { return periods.size() < 2; })) return;
  if (sampling.kind == TimeKind::assumed) {
    note_gap(*node.report,
             {"straggler",
              fmt::format("the samples have no times that can be read, and were taken to be {:g} s apart{}",
                          sampling.interval.value_or(1), sampling.interval ? ", as their command says" : ""),
              "nvidia-smi dmon -s pucv -o DT"});
  }
  if (log.period_seconds() > PeriodLog::shortest_seconds) {
    note_gap(*node.report, {"straggler", fmt::format("the input is long, so it was judged in periods of {}",
                                                     duration_text(log.period_seconds()))});
  }
}

// Returns whether the finding stays. One sample cannot tell a slow GPU from a warm-up, a checkpoint or a heavier stage.
bool weigh(Finding& finding, const Outcome& outcome, const SavedNode& node) {
  if (outcome.named) return false;
  if (!finding.active) return true;
  const bool heavier = outcome.imbalanced && (finding.slowness->cause == Cause::power_cap ||
                                              finding.slowness->cause == Cause::unexplained_clock);
  if (!heavier && (!outcome.judged || node.periods.sampling.kind == TimeKind::assumed || node.lasts_to_end(finding)))
    return true;
  finding.active = false;
  finding.steps.clear();
  finding.notes.emplace_back(heavier ? "The job's work is uneven, which explains it."
                                     : "Over time it keeps up with its peers, so it slows no job.");
  return true;
}

void weigh_slow_clocks(std::span<SavedNode> nodes, size_t place, std::map<Seat, Outcome>& outcomes) {
  SavedNode& node = nodes[place];
  std::vector<Finding> kept;
  for (Finding& finding : node.report->findings) {
    const auto seat = finding.rule == "straggler" ? seat_of(nodes, place, finding.gpu) : std::nullopt;
    if (!seat || weigh(finding, outcomes[*seat], node)) kept.push_back(std::move(finding));
  }
  node.report->findings = std::move(kept);
}

void note_outcomes(const SavedJob& job, const JobVerdict& verdict, std::span<const SavedNode> nodes,
                   std::map<Seat, Outcome>& outcomes) {
  bool imbalanced = false;
  for (const auto& [node, finding] : verdict.findings) {
    imbalanced |= finding.slowness->cause == Cause::heavy_work || finding.slowness->cause == Cause::heavy_stage;
    if (const auto seat = seat_of(nodes, node, finding.gpu)) outcomes[*seat].named = true;
  }
  for (const Seat& seat : verdict.judged) outcomes[seat].judged = true;
  for (const auto& [seat, periods] : job.gpus) outcomes[seat].imbalanced |= imbalanced;
}

}  // namespace

void review_jobs(std::span<SavedNode> nodes, std::span<const SavedRun> runs, const PeriodLog& log) {
  const std::vector<SavedJob> jobs = find_jobs(nodes, runs);
  std::set<size_t> scheduled;
  for (const SavedJob& job : jobs) {
    for (const auto& [seat, periods] : job.gpus) {
      if (!job.key.empty()) scheduled.insert(seat.first);
    }
  }
  std::map<Seat, stragglers::Record> records;
  std::map<Seat, Outcome> outcomes;
  std::vector<std::pair<size_t, Finding>> found;
  for (const SavedJob& job : jobs) {
    const bool looped = is_looped(job);
    if (!looped && job.run == nullptr && (job.key.empty() || job.gpus.size() < 2)) continue;
    const bool unnamed = job.key.empty() && job.run == nullptr;
    JobVerdict verdict = replay_job(job, nodes, log, records);
    note_outcomes(job, verdict, nodes, outcomes);
    std::ranges::move(verdict.findings, std::back_inserter(found));
    for (const size_t node : verdict.nodes) {
      if (looped) note_sampling(nodes[node], log);
      // Where jobs are named, the other GPUs are the spare ones, of which there is nothing to tell.
      if (unnamed && scheduled.contains(node)) continue;
      for (const std::string& why : verdict.cannot_tell) note_gap(*nodes[node].report, {"straggler", why});
      if (unnamed && nodes.size() > 1)
        note_gap(*nodes[node].report, {"straggler", "the input names no job, so no node was compared with another"});
    }
  }
  for (size_t place = 0; place < nodes.size(); ++place) weigh_slow_clocks(nodes, place, outcomes);
  for (auto& [node, finding] : found) nodes[node].report->findings.push_back(std::move(finding));
  for (const SavedNode& node : nodes) sort_findings(node.report->findings);
}

}  // namespace gpuvigil::engine
