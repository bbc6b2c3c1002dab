#pragma once

#include "stragglers/peer.hpp"

// Compares clocks, and says what holds a slow one down.
namespace gpuvigil::stragglers {

// Shares of what a peer has. The node's own rule goes by them too.
inline constexpr double lower_limit_share = 0.97;
inline constexpr double lower_limit_power_share = 0.88;  // Of its power, where no limit is read.
inline constexpr double unlike_work_power_share = 0.45;  // Below it, two GPUs do not have the same work.

// `active` are the GPUs of one model and stage that have work. Only their fresh samples count against them.
void compare_clocks(Peers active, const Round& round);

// By the last samples alone, for a job that was not seen for long.
void glance_at_clocks(Peers active, const Round& round);

// What holds a slow clock down, as far as the GPU's own flags say.
Cause flagged_cause(const Sample& sample);

// It has been at work for long enough beside its peers.
bool is_judged(const Peer& peer, const health::Settings& settings);

// Its own telemetry shows more work than its peers', as that of a hot expert or a heavy stage does.
bool works_more(const Peer& peer, bool kept_up_before);

}  // namespace gpuvigil::stragglers
