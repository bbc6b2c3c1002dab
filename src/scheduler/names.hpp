#pragma once

#include <string>
#include <vector>

#include "scheduler/feed.hpp"

namespace gpuvigil::scheduler {

// For each of our nodes the scheduler's name, or an empty one. The same name is tried first, then the scheduler's host
// name, then either as a short name against a fully qualified one. Case is ignored. What could be two nodes is neither.
std::vector<std::string> match_names(const std::vector<std::string>& ours, const Feed::Listings& theirs);

}  // namespace gpuvigil::scheduler
