#pragma once

#include <vector>

#include "health/settings.hpp"
#include "model/history.hpp"

namespace gpuvigil::engine {

// Brings the conditions up to date with what the rules report now, `elapsed` seconds after they last did. A condition
// opens when it has lasted, and ends when it has been gone for a while. Time in which its GPU cannot be read counts for
// neither.
void follow_conditions(std::vector<Condition>& conditions, std::vector<Finding> reported, const Observation& node,
                       double elapsed, const health::Settings& settings);

// The worst open one of each key, with its GPU's present labels.
std::vector<Finding> open_conditions(const std::vector<Condition>& conditions, const Observation& node);

}  // namespace gpuvigil::engine
