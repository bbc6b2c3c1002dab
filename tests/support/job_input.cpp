#include "support/job_input.hpp"

#include <fmt/core.h>

#include <set>

#include "model/text.hpp"

namespace gpuvigil::test {

std::string rows(std::string_view header, int rounds, int members,
                 const std::function<std::string(int round, int member)>& row) {
  std::string text = fmt::format("{}\n", header);
  for (int round = 0; round < rounds; ++round) {
    for (int member = 0; member < members; ++member) {
      if (const std::string line = row(round, member); !line.empty()) text += line + '\n';
    }
  }
  return text;
}

std::string smi_time(int second) {
  const std::string utc = utc_text(1768607880.0 + second);
  return replaced(utc.substr(0, 10), "-", "/") + " " + utc.substr(11, 8) + ".000";
}

std::string smi_row(int second, int gpu, const SmClock& clock) {
  return fmt::format("{}, {}, 100 %, {} MHz", smi_time(second), gpu, clock(second, gpu));
}

std::string smi_log(int seconds, const SmClock& clock) {
  return rows(smi_header, seconds, 4, [&](int second, int gpu) { return smi_row(second, gpu, clock); });
}

std::string slow_ones(const Checked& result) {
  std::vector<std::string> lines;
  for (const engine::NodeReport& report : result.nodes) {
    for (const Finding& finding : report.findings) {
      if (!finding.slowness) continue;
      const std::string& node = report.node.name;
      const auto rank = finding.slowness->rank;
      std::vector<std::string> parts{node.substr(node.rfind('/') + 1),           finding.gpu ? label(*finding.gpu) : "",
                                     rank ? fmt::format("rank {}", *rank) : "",  std::string(name(finding.severity)),
                                     std::string(name(finding.slowness->cause)), finding.active ? "" : "history"};
      std::erase(parts, "");
      lines.push_back(join(parts, " "));
    }
  }
  return join(lines, "\n");
}

std::string doubts(const Checked& result) {
  std::set<std::string> reasons;
  for (const engine::NodeReport& report : result.nodes) {
    for (const NotChecked& gap : report.not_checked) {
      if (gap.rule == "straggler") reasons.insert(gap.why);
    }
  }
  return join({reasons.begin(), reasons.end()}, "\n");
}

}  // namespace gpuvigil::test
