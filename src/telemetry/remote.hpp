#pragma once

#include <memory>

#include "telemetry/keeper.hpp"

namespace gpuvigil::telemetry {

// History in the engine that settings.remote_write names. Nothing is called until there is something to send or ask.
Result<std::unique_ptr<Keeper>> open_remote(net::Loop& loop, const Settings& settings);

}  // namespace gpuvigil::telemetry
