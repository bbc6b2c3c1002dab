#include "alerts/notice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/text.hpp"
#include "report/terminal.hpp"

namespace gpuvigil::alerts {
namespace {

template <typename Items, typename Describe>
std::vector<std::string> first_texts(const Items& items, size_t most, Describe describe) {
  std::vector<std::string> texts;
  for (size_t i = 0; i < std::min(most, items.size()); ++i) texts.push_back(describe(items[i]));
  return texts;
}

std::string name_text(std::string_view name) { return clipped(name, 100); }

// Counts distinct names by their hashes, since sorting a whole fleet's would stall the loop, and keeps the first few.
class Names {
 public:
  explicit Names(size_t most) : most_(most) {}

  void add(std::string_view name) {
    hashes_.push_back(std::hash<std::string_view>()(name));
    if (first_.size() == most_ && (first_.empty() || name >= *first_.rbegin())) return;
    first_.emplace(name);
    if (first_.size() > most_) first_.erase(std::prev(first_.end()));
  }

  size_t count() {
    std::ranges::sort(hashes_);
    hashes_.erase(std::ranges::unique(hashes_).begin(), hashes_.end());
    return hashes_.size();
  }

  std::vector<std::string> first() const {
    std::vector<std::string> texts;
    for (const std::string& name : first_) texts.push_back(name_text(name));
    return texts;
  }

 private:
  size_t most_;
  std::vector<size_t> hashes_;
  std::set<std::string> first_;
};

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
  Names nodes(most_names);
  Names gpus(0);
  Names workloads(most_names);
  for (const Member& member : members) {
    const Alert& alert = *member.alert;
    if (!alert.node.empty()) nodes.add(alert.node);
    if (const auto& gpu = alert.finding.gpu)
      gpu->uuid.empty() ? gpus.add(alert.node + label(*gpu)) : gpus.add(gpu->uuid);
    for (const Workload& workload : alert.finding.workloads) workloads.add(label(workload));
  }
  return {nodes.count(), gpus.count(), workloads.count(), nodes.first(), workloads.first()};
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
