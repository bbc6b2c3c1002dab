#pragma once

#include <memory>

#include "os/clock.hpp"
#include "scheduler/feed.hpp"
#include "scheduler/source.hpp"

namespace gpuvigil::slurm {

// Reads the cluster once in each period, on a thread of its own.
std::unique_ptr<scheduler::Feed> make_feed(const os::Clock& clock, scheduler::Source source);

}  // namespace gpuvigil::slurm
