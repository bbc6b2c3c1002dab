#pragma once

#include "health/settings.hpp"
#include "hub/slots.hpp"
#include "model/pace.hpp"
#include "store/stints.hpp"
#include "stragglers/job_watch.hpp"

namespace gpuvigil::hub {

// Adds the slot's latest summary, which is of `seconds`. Without restraints, a clock event reason counts for all of
// them.
void measure(const Slot& slot, const Restraints& restraints, double seconds, const health::Settings& rules,
             store::Measures& measures);

void add_record(const stragglers::Record& record, store::Measures& measures);
stragglers::Record record_in(const store::Measures& measures);

}  // namespace gpuvigil::hub
