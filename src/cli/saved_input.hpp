#pragma once

#include <string>
#include <vector>

#include "engine/verdict.hpp"
#include "health/settings.hpp"
#include "ingest/ingest.hpp"

namespace gpuvigil::cli {

// What `check` concludes from files, folders and "-": each node by its own rules, and then the jobs across them. A
// recording is judged by its own settings, unless `settings` are `chosen`.
engine::Report check_saved(const std::vector<std::string>& paths, const health::Settings& settings, bool chosen,
                           const ingest::Limits& limits = {});

}  // namespace gpuvigil::cli
