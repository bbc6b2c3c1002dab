#pragma once

#include <vector>

#include "telemetry/shelf.hpp"

namespace gpuvigil::telemetry {

// Answers from the shelf and from raw blocks that are not on it yet. Each sample counts once, in whichever tier it is
// read from. What is damaged is left out.
Series look_up(Shelf& shelf, const Query& query, const std::vector<Block>& unwritten);

}  // namespace gpuvigil::telemetry
