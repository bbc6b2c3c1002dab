#include "model/event.hpp"

#include <algorithm>
#include <cmath>

namespace gpuvigil {

double seconds_between(const WallTime& from, const WallTime& to) {
  constexpr double day = 86400;
  const double within_year = to.seconds_in_year - from.seconds_in_year;
  if (!from.year || !to.year) return std::remainder(within_year, 365 * day);
  const auto days_before = [](int year) {
    const int leap_days = (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
    return 365.0 * year + leap_days;
  };
  return within_year + (days_before(*to.year) - days_before(*from.year)) * day;
}

std::optional<double> seconds_between(const Moment& from, const Moment& to) {
  if (from.uptime && to.uptime) return *to.uptime - *from.uptime;
  if (from.wall && to.wall) return seconds_between(*from.wall, *to.wall);
  return std::nullopt;
}

void add_repeats(Event& event, const Event& later) {
  event.count += later.count;
  event.last = later.last;
  event.heard = later.heard;
  event.boot = std::min(event.boot, later.boot);
  for (const Process& process : later.processes) note_process(event.processes, process);
}

void note_process(std::vector<Process>& processes, const Process& process) {
  const auto same = [&](const Process& known) {
    return known.pid == process.pid && (process.pid || known.name == process.name);
  };
  if (processes.size() < most_listed_processes && std::ranges::none_of(processes, same)) processes.push_back(process);
}

}  // namespace gpuvigil
