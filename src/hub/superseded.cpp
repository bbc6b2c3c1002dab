#include "hub/superseded.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace gpuvigil::hub {
namespace {

// The id of the job's finding that names the GPU.
std::optional<int64_t> cover_of(const Node& node, const GpuId& gpu) {
  for (const auto& [id, stored] : node.open) {
    if (store::is_of_job(stored.finding) && stored.finding.gpu && same_gpu(*stored.finding.gpu, gpu)) return id;
  }
  return std::nullopt;
}

std::optional<int64_t> cover_of(const Node& node, const Finding& finding) {
  const bool slow_clock = finding.life && finding.gpu && finding.rule == "straggler" && finding.code == "slow-clock";
  return slow_clock ? cover_of(node, *finding.gpu) : std::nullopt;
}

}  // namespace

void drop_superseded(Node& node, HubReport& report, double linger_seconds) {
  for (Superseded& each : node.superseded) {
    if (cover_of(node, each.gpu)) each.last_covered = node.heard;
  }
  std::erase_if(node.superseded,
                [&](const Superseded& each) { return node.heard - each.last_covered > linger_seconds; });
  const auto is_dropped = [&](const Life& life) {
    return std::ranges::any_of(node.superseded, [&](const Superseded& each) { return each.opening.is(life); });
  };
  const auto supersede = [&](const Finding& finding) {
    const auto cover = cover_of(node, finding);
    if (cover && !is_dropped(*finding.life) && node.superseded.size() < most_reported_gpus)
      node.superseded.push_back({{finding.life->id, finding.life->opened}, *finding.gpu, node.heard});
    return cover;
  };
  for (const SentFinding& sent : report.findings) supersede(sent.finding);
  std::vector<SentFinding> ends;
  for (const auto& [id, stored] : node.open) {
    const auto cover = supersede(stored.finding);
    if (!cover) continue;
    Finding& ended = ends.emplace_back(stored.finding).finding;
    ended.active = false;
    ended.life->closed = report.time;
    ended.life->closed_because = fmt::format("finding {} says the same for the whole job", *cover);
  }
  if (node.superseded.empty()) return;
  std::erase_if(report.findings, [&](const SentFinding& sent) { return is_dropped(*sent.finding.life); });
  std::erase_if(report.open, [&](const Opening& each) { return is_dropped({.id = each.id, .opened = each.opened}); });
  std::ranges::move(ends, std::back_inserter(report.findings));
}

}  // namespace gpuvigil::hub
