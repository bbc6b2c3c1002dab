#pragma once

#include <string>

#include "engine/verdict.hpp"

namespace gpuvigil::report {

// The verdict, then for each node its GPUs, its findings and what was not checked.
std::string as_text(const engine::Report& report, bool colour);

// The contract in docs/json.md, on one line.
std::string as_json(const engine::Report& report);

// "file:12: message".
std::string describe(const InputProblem& problem);

}  // namespace gpuvigil::report
