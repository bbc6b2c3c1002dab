#pragma once

#include <string>
#include <vector>

#include "stragglers/charges.hpp"

namespace gpuvigil::stragglers {

// Why a straggler of the job could have been missed up to `time`.
std::vector<std::string> doubts_about(const Job& job, double time, const health::Settings& settings);

}  // namespace gpuvigil::stragglers
