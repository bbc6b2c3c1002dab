#pragma once

#include <functional>

#include "config/hub_settings.hpp"
#include "net/loop.hpp"
#include "report/json_values.hpp"

namespace gpuvigil::hub {

// Sends a test notice by the route of that name, or with none, by each. `done` runs later, and gets how each went.
Result<void> try_routes(net::Loop& loop, const config::HubSettings& settings, const std::string& name, double unix_time,
                        std::function<void(boost::json::object)> done);

}  // namespace gpuvigil::hub
