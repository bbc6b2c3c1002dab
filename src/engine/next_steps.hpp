#pragma once

#include <vector>

#include "model/finding.hpp"

namespace gpuvigil::engine {

// The steps that carry out an action. `gpu` is null for the node as a whole. `watched` says that an agent runs there,
// and `returned` that the same fault is also history.
std::vector<Step> steps_for(Action action, const Gpu* gpu, bool watched, bool returned);

}  // namespace gpuvigil::engine
