#pragma once

#include "ingest/ingest.hpp"
#include "ingest/timing_table.hpp"

namespace gpuvigil::ingest {

// Gives each rank its node and GPU among those of the input, adding those that only the timings name. A run's ranks
// with no node share one that has no GPUs.
void add_runs(Inputs& inputs, std::vector<FiledRun> runs);

}  // namespace gpuvigil::ingest
