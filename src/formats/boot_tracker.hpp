#pragma once

#include <optional>

#include "formats/log_carrier.hpp"

namespace gpuvigil::formats {

// Tells from a log's lines where one boot ends and the next begins. When in doubt it says that none did, since a
// fault that is wrongly called history is a missed fault.
class BootTracker {
 public:
  enum class Change : uint8_t {
    none,
    rebooted,          // All before this line is from an earlier boot.
    perhaps_rebooted,  // The driver or the kernel starts, and the log cannot show that this came later and was a boot.
    went_back,         // The log runs newest first, and all after this line is from an earlier boot.
  };

  // For each of the kernel's lines, in order. Lines without a keyword may be left out.
  Change observe(const LogLine& log, const Moment& now);

  // For journalctl's "-- Reboot --" and "-- Boot ... --".
  Change separator();

  // Other text came between two lines.
  void interrupt() { interrupted_ = true; }

  // When the boot of the last line began, if the log shows it.
  const std::optional<WallTime>& boot_began() const { return boot_began_; }

 private:
  bool newest_first() const { return steps_back_ > steps_forward_; }
  bool uptime_shows_boot(const Moment& now, bool loads_driver) const;

  Moment previous_;
  std::optional<WallTime> boot_began_;
  uint64_t steps_forward_ = 0;
  uint64_t steps_back_ = 0;
  bool has_other_lines_ = false;
  bool after_separator_ = false;
  bool interrupted_ = false;
};

}  // namespace gpuvigil::formats
