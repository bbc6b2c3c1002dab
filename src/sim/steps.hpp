#pragma once

#include <vector>

#include "model/timings.hpp"
#include "sim/fault_log.hpp"

namespace gpuvigil::sim {

// What one rank says of its steps between two times, which are seconds from the start. All ranks time the same step
// in every two seconds, and none while their job hangs.
std::vector<StepTiming> steps_between(double from, double to, const Job& job, unsigned rank, const Hindrance& own,
                                      double job_speed);

}  // namespace gpuvigil::sim
