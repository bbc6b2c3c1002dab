#pragma once

#include <optional>
#include <string_view>

#include "model/event.hpp"

namespace gpuvigil::formats {

// A log line taken apart. Times stay text, since most lines are skipped without a look at them.
struct LogLine {
  enum class Carrier : uint8_t { none, dmesg, syslog };

  Carrier carrier = Carrier::none;
  std::string_view host;
  std::string_view wall;
  std::string_view uptime;  // In seconds; in microseconds if it has no point.
  std::string_view message;
  bool user_space = false;
};

// Recognises the prefixes of dmesg in all its forms, /dev/kmsg, /proc/kmsg, journalctl and syslog. Runs on every line
// of a gigabyte log, so it neither allocates nor searches the message.
LogLine parse_carrier(std::string_view text);

// The same, and also finds "host kernel: " behind any prefix, and the uptime that syslog puts in the message.
LogLine parse_carrier_fully(std::string_view text);

Moment moment_of(const LogLine& log, uint64_t line);

}  // namespace gpuvigil::formats
