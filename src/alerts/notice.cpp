#include "alerts/notice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <tuple>

#include "model/text.hpp"
#include "report/terminal.hpp"

namespace gpuvigil::alerts {
namespace {

template <typename T>
size_t keep_distinct(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
  return items.size();
}

template <typename Items, typename Describe>
std::vector<std::string> first_texts(const Items& items, size_t most, Describe describe) {
  std::vector<std::string> texts;
  for (size_t i = 0; i < std::min(most, items.size()); ++i) texts.push_back(describe(items[i]));
  return texts;
}

std::string name_text(std::string_view name) { return clipped(name, 100); }

const std::vector<Member>& subject_of(const Notice& notice) {
  if (!notice.firing.empty()) return notice.firing;
  return notice.resolved.empty() ? notice.missed : notice.resolved;
}

// The first member's own words would hold its readings, so they stand for the group only if all have the same.
std::string cause_text(const Cause& cause, const std::vector<Member>& members) {
  const std::string& summary = members.front().alert->finding.summary;
  if (std::ranges::all_of(members, [&](const Member& member) { return member.alert->finding.summary == summary; }))
    return clipped(summary, 300);
  return name_text(cause.code.empty() ? cause.rule : cause.rule + ' ' + cause.code);
}

std::string lead_word(const Notice& notice) {
  const std::string severity = upper(name(notice.cause.severity));
  if (!notice.firing.empty()) return notice.firing.front().change == Change::none ? "STILL " + severity : severity;
  if (notice.resolved.empty()) return severity + ", NOW OVER";
  const auto is_over = [](const Member& member) { return member.alert->state == Alert::State::resolved; };
  return std::ranges::any_of(notice.resolved, is_over) ? "RESOLVED" : "NO LONGER " + severity;
}

}  // namespace

std::string clipped(std::string_view text, size_t bytes) {
  // The few bytes more keep the character at the cut whole.
  std::string result = report::printable(text.substr(0, bytes + 4));
  if (result.size() <= bytes && text.size() <= bytes + 4) return result;
  size_t size = std::min(bytes, result.size());
  while (size > 0 && (static_cast<unsigned char>(result[size]) & 0xC0U) == 0x80) --size;
  result.resize(size);
  return result + "...";
}

Extent extent_of(const std::vector<Member>& members, size_t most_names) {
  std::vector<std::string_view> nodes;
  std::vector<std::tuple<std::string_view, std::string_view, std::string>> gpus;
  std::vector<std::string> workloads;
  for (const Member& member : members) {
    const Alert& alert = *member.alert;
    if (!alert.node.empty()) nodes.emplace_back(alert.node);
    if (const auto& gpu = alert.finding.gpu)
      gpus.emplace_back(alert.node, gpu->uuid, gpu->uuid.empty() ? label(*gpu) : "");
    for (const Workload& workload : alert.finding.workloads) workloads.push_back(label(workload));
  }
  return {keep_distinct(nodes), keep_distinct(gpus), keep_distinct(workloads),
          first_texts(nodes, most_names, name_text), first_texts(workloads, most_names, name_text)};
}

std::string size_text(const Extent& extent) {
  if (extent.nodes == 0) return "the hub";
  return counted(extent.nodes, "node") + (extent.gpus > 0 ? ", " + counted(extent.gpus, "GPU") : "");
}

std::string title(const Notice& notice) {
  const std::vector<Member>& members = subject_of(notice);
  const std::string what = members.size() == 1
                               ? summary_text(*members.front().alert)
                               : size_text(extent_of(members, 0)) + ": " + cause_text(notice.cause, members);
  return fmt::format("{}{}{}: {}", notice.cause.simulated ? simulated_mark : "", lead_word(notice),
                     notice.cause.cluster.empty() ? "" : " in " + name_text(notice.cause.cluster), what);
}

std::string link(const std::string& public_url, const Alert& alert) {
  return report::printable(public_url) + (alert.id < 0 ? "/" : fmt::format("/findings/{}", alert.id));
}

std::string link(const std::string& public_url, const Notice& notice) {
  if (notice.firing.size() + notice.resolved.size() + notice.missed.size() > 1)
    return report::printable(public_url) + '/';
  return link(public_url, *subject_of(notice).front().alert);
}

std::string summary_text(const Alert& alert) {
  return (alert.node.empty() ? "" : name_text(alert.node) + ": ") + clipped(headline(alert.finding), 300);
}

std::string evidence_text(const Alert& alert) {
  return join(first_texts(alert.finding.evidence, 3, [](const Evidence& line) { return clipped(line.text, 400); }),
              "\n");
}

std::string workloads_text(const Alert& alert) {
  constexpr size_t most = 8;
  const std::vector<Workload>& all = alert.finding.workloads;
  return join(first_texts(all, most, [](const Workload& workload) { return name_text(label(workload)); }), ", ") +
         (all.size() > most ? fmt::format(" and {} more", all.size() - most) : "");
}

std::string next_step_text(const Alert& alert) {
  if (alert.finding.steps.empty()) return "";
  const Step& step = alert.finding.steps.front();
  return clipped(step.command.empty() ? step.text : step.text + ": " + step.command, 500);
}

std::string ending_text(const Alert& alert) {
  if (alert.state == Alert::State::resolved) return clipped(alert.resolved_because, 300);
  return fmt::format("it is still open, with severity {}", name(alert.finding.severity));
}

}  // namespace gpuvigil::alerts
