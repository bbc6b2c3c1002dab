#pragma once

#include "agent/options.hpp"
#include "os/clock.hpp"

namespace gpuvigil::agent {

// Watches this machine, serves its metrics and keeps its history, until SIGTERM or SIGINT. It fails only at the start.
Result<void> run(const AgentOptions& options, const os::Clock& clock, const Say& say);

// What an agent with these options would serve now, as far as dcgm-exporter has it too. It takes a few samples, and
// stores nothing.
Result<std::string> trial_scrape(const AgentOptions& options, const Say& say);

}  // namespace gpuvigil::agent
