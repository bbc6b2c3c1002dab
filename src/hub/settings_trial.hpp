#pragma once

#include <string>
#include <vector>

#include "config/hub_settings.hpp"

namespace gpuvigil::hub {

// The hub's start and its reload ask this too.
Result<void> check_tls_pair(const config::HubSettings& settings);

// Fails where a hub would refuse to start with these, and otherwise tells of files that are absent. It asks no server,
// and reads authorities and lists of targets only `with_files`.
Result<std::vector<std::string>> try_settings(config::HubSettings settings, bool with_files);

}  // namespace gpuvigil::hub
