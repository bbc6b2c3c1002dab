#pragma once

#include <vector>

#include "health/settings.hpp"
#include "model/observation.hpp"

namespace gpuvigil::engine {

// Makes what the rules reported fit for a reader: folded, with next steps and with those who are hurt, and sorted.
void conclude(std::vector<Finding>& findings, const Observation& node, const health::Settings& settings);

// Active ones first, worst first.
void sort_findings(std::vector<Finding>& findings);

}  // namespace gpuvigil::engine
