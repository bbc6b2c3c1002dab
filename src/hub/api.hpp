#pragma once

#include "hub/gate.hpp"

namespace gpuvigil::hub {

// Every route of the hub, behind the gate. Both arguments must outlive the result.
net::HttpServer::Service make_service(Parts& hub, Gate& gate);

}  // namespace gpuvigil::hub
