#pragma once

#include "health/rule.hpp"

// The rules that only JobWatch applies. They have no `run`, since they judge no single observation.
namespace gpuvigil::stragglers {

extern const health::Rule hung_job_rule;
extern const health::Rule job_imbalance_rule;

}  // namespace gpuvigil::stragglers
