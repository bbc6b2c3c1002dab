#include "agent/narrator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "model/text.hpp"
#include "os/clock.hpp"

namespace gpuvigil::agent {
namespace {

constexpr double burst = 100;
constexpr double lines_a_second = 1;

std::string describe(const Finding& finding) {
  std::vector<std::string> holders;
  for (const Workload& workload : finding.workloads) holders.push_back(label(workload));
  return fmt::format("{}, {}: {} [{}]{}", name(finding.severity), name(finding.action), headline(finding), finding.rule,
                     holders.empty() ? "" : ". It concerns " + join(holders, ", "));
}

}  // namespace

// An urgent line may run up a debt, which other lines then wait out.
void Narrator::line(const std::string& text, bool urgent) {
  const double now = os::Clock::real_uptime();
  allowance_ = refilled_ == 0 ? burst : std::min(burst, allowance_ + (now - refilled_) * lines_a_second);
  refilled_ = now;
  if (allowance_ < (urgent ? -burst : 1)) {
    ++dropped_;
    return;
  }
  --allowance_;
  if (dropped_ > 0) say_(fmt::format("{} left out of this log", counted(std::exchange(dropped_, 0), "line")));
  say_(text);
}

void Narrator::tell(const engine::Changes& changes) {
  for (const Finding& finding : changes.closed)
    line(
        fmt::format("finding {} closed, as {}: {}", finding.life->id, finding.life->closed_because, headline(finding)));
  for (const Finding& finding : changes.opened)
    line(fmt::format("finding {} opened as {}", finding.life->id, describe(finding)),
         finding.severity == Severity::critical);
  for (const Finding& finding : changes.worsened)
    line(fmt::format("finding {} is now {}", finding.life->id, describe(finding)),
         finding.severity == Severity::critical);
}

void Narrator::tell(const std::vector<CollectorHealth>& collectors) {
  for (const CollectorHealth& collector : collectors) {
    std::string& known = problems_[collector.name];
    if (known == collector.problem) continue;
    known = collector.problem;
    line(fmt::format("collector {} {}", collector.name, known.empty() ? "works again" : "is down: " + known));
  }
}

}  // namespace gpuvigil::agent
