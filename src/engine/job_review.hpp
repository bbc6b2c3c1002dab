#pragma once

#include "engine/saved_jobs.hpp"

namespace gpuvigil::engine {

// Judges the jobs of saved input, and adds to each node's report what was found there and what could not be told. The
// node's own finding of a slow clock gives way to a job's verdict on the same GPU.
void review_jobs(std::span<SavedNode> nodes, std::span<const SavedRun> runs, const PeriodLog& log);

}  // namespace gpuvigil::engine
