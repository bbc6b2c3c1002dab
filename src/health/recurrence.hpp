#pragma once

#include "model/history.hpp"

namespace gpuvigil::health {

// Tells the recurrence rule that a reset or a reboot has ended the finding. It keeps only faults of the hardware.
void remember_ended_fault(const Finding& finding, double time, RuleMemory& memory);

}  // namespace gpuvigil::health
