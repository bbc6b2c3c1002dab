#pragma once

#include "hub/node.hpp"

namespace gpuvigil::hub {

// Takes the node's own finding of a slow clock out of its report while a job's finding names that GPU, and for
// `linger_seconds` after, in which the node can see the end too. One that the hub has stored is closed by the report.
// One that outlasts that time is missed by the hub, which then asks for it.
void drop_superseded(Node& node, HubReport& report, double linger_seconds);

}  // namespace gpuvigil::hub
