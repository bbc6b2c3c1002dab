#pragma once

#include <optional>
#include <string>

#include "net/url.hpp"

namespace gpuvigil::telemetry {

// [history] in the configuration.
struct Settings {
  double raw_days = 2;
  double five_minute_days = 30;
  double hourly_days = 400;
  double most_mib = 20480;     // 0 keeps no history on this disk.
  double keep_free_mib = 256;  // History gives way, so that this much of the disk stays free for findings.

  // An engine that takes the history. It is then the one that answers, and nothing is kept here unless `keep_local`.
  std::optional<net::Url> remote_write;
  std::optional<net::Url> remote_query;  // What stands before /api/v1/query_range.
  bool keep_local = false;
  net::Parameters headers;  // For both.
  std::string ca_file;

  bool operator==(const Settings&) const = default;
};

}  // namespace gpuvigil::telemetry
