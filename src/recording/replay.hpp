#pragma once

#include <functional>
#include <optional>
#include <string>

#include "engine/verdict.hpp"
#include "health/settings.hpp"
#include "os/text_stream.hpp"

namespace gpuvigil::recording {

// Runs the rules over a recording, from the history with which it begins, and adds the node as it was at the end. The
// settings are the agent's own unless others are given. A recording that breaks off is judged by what it holds, and
// cannot count as healthy. `watcher` gets each frame. Returns the settings that were in force at the end.
health::Settings replay(os::TextStream& stream, const std::string& source,
                        const std::optional<health::Settings>& settings, engine::Report& report,
                        const std::function<void(const Observation&)>& watcher = {});

}  // namespace gpuvigil::recording
