#pragma once

#include "report/json_values.hpp"

namespace gpuvigil::report {

// What a finding's `slowness` says that its summary and evidence do not: whose it is, since when, and the estimate.
// Nothing for null.
void write_slowness(Page& page, const json::value& slowness);

}  // namespace gpuvigil::report
