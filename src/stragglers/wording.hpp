#pragma once

#include <string_view>
#include <vector>

#include "stragglers/charges.hpp"

namespace gpuvigil::stragglers {

std::vector<NodeFinding> findings_of(const Job& job, const std::vector<Charge>& charges);

// A sentence on what the cause is.
std::string_view explanation(Cause cause);

// How to confirm or undo it.
std::vector<Step> steps_for(Cause cause, const std::optional<GpuId>& gpu);

}  // namespace gpuvigil::stragglers
