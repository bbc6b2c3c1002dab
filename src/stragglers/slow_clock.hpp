#pragma once

#include "health/rule.hpp"

namespace gpuvigil::stragglers {

// A busy GPU whose clock is far below its busy siblings'.
extern const health::Rule slow_clock_rule;

}  // namespace gpuvigil::stragglers
