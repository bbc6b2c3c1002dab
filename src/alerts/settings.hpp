#pragma once

#include <array>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "net/url.hpp"

namespace gpuvigil::alerts {

// [[alerts]] in the configuration: one receiver, and what it is told.
struct Route {
  enum class Kind : uint8_t { alertmanager, webhook, slack };

  std::string name;
  Kind kind{};
  net::Url url;  // For Alertmanager, what stands before /api/v2/alerts.
  net::Parameters headers;
  std::string ca_file;
  std::vector<Severity> severities{Severity::warning, Severity::critical};  // None for a heartbeat alone.
  std::vector<std::string> clusters;                                        // None for all.
  double group_wait_seconds = 10;
  double group_interval_seconds = 60;
  double repeat_seconds = 4 * 3600;  // 0 never repeats.
  double heartbeat_seconds = 0;      // 0 sends none.

  bool operator==(const Route&) const = default;
};

inline constexpr std::array<std::string_view, 3> kind_names{"alertmanager", "webhook", "slack"};

}  // namespace gpuvigil::alerts
