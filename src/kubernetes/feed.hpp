#pragma once

#include <memory>

#include "model/error.hpp"
#include "net/loop.hpp"
#include "os/clock.hpp"
#include "scheduler/feed.hpp"
#include "scheduler/source.hpp"

namespace gpuvigil::kubernetes {

// Watches nodes and pods on the loop. It fails only for settings that cannot work.
Result<std::unique_ptr<scheduler::Feed>> make_feed(net::Loop& loop, const os::Clock& clock, scheduler::Source source);

}  // namespace gpuvigil::kubernetes
