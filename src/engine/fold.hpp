#pragma once

#include <vector>

#include "health/settings.hpp"

namespace gpuvigil::engine {

// Merges each finding that is the consequence of another into it. The cause keeps its name, and takes the stronger
// severity and action and the evidence of both.
void fold_consequences(std::vector<Finding>& findings, const health::Settings& settings);

}  // namespace gpuvigil::engine
