#include "formats/boot_tracker.hpp"

#include <utility>

#include "model/text.hpp"

namespace gpuvigil::formats {

BootTracker::Change BootTracker::observe(const LogLine& log, const Moment& now) {
  const bool first_line = log.message.starts_with("Linux version ");
  const bool loads_driver = log.message.contains("NVRM: loading NVIDIA");
  // A boot's first lines can carry a wrong clock, so only a line without an uptime says which way the log runs.
  if (previous_.wall && now.wall && !(first_line && now.uptime)) {
    const double step = seconds_between(*previous_.wall, *now.wall);
    steps_forward_ += step > 0 ? 1 : 0;
    steps_back_ += step < 0 ? 1 : 0;
  }
  const bool booted = std::exchange(after_separator_, false) || first_line || uptime_shows_boot(now, loads_driver);
  if (now.uptime) previous_.uptime = now.uptime;
  if (now.wall) previous_.wall = now.wall;
  has_other_lines_ = has_other_lines_ || !(log.message.contains("NV") || lower(log.message).contains("nv"));

  if (newest_first()) return first_line ? Change::went_back : Change::none;
  // "Here is the error, and here is how it boots" and "here is the boot after it" look the same without a wall clock.
  if (std::exchange(interrupted_, false) && booted && !now.wall)
    return first_line || loads_driver ? Change::perhaps_rebooted : Change::none;
  if (booted) {
    boot_began_ = now.wall;
    return Change::rebooted;
  }
  // dmesg holds one boot, and a log with other lines would have shown the kernel start.
  const bool filtered = log.carrier != LogLine::Carrier::dmesg && !now.uptime && !has_other_lines_;
  return loads_driver && filtered ? Change::perhaps_rebooted : Change::none;
}

BootTracker::Change BootTracker::separator() {
  if (newest_first()) return Change::went_back;
  previous_.uptime.reset();
  after_separator_ = true;
  return Change::rebooted;
}

bool BootTracker::uptime_shows_boot(const Moment& now, bool loads_driver) const {
  if (!now.uptime || !previous_.uptime) return false;
  constexpr double jitter = 1;  // CPUs log slightly out of order.
  constexpr double clock_slack = 120;
  const double rise = *now.uptime - *previous_.uptime;
  // Excerpts of dmesg are pasted in any order, so without a wall clock a fall is a boot only at a boot's own lines.
  if (!now.wall || !previous_.wall) return rise < -jitter && (loads_driver || *now.uptime < 10);
  const double elapsed = seconds_between(*previous_.wall, *now.wall);
  const bool began_since = elapsed + clock_slack >= *now.uptime;
  if (rise < -jitter) return began_since || loads_driver;
  // A boot that failed early is followed by a higher uptime, which still lags far behind the wall clock.
  return loads_driver && began_since && elapsed - rise > clock_slack && *now.uptime < 600;
}

}  // namespace gpuvigil::formats
