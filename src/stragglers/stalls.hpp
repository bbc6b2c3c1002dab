#pragma once

#include "stragglers/peer.hpp"

// Finds the rank that is late on the host side, and the job that hangs. A GPU that waits in a collective spins: it
// reads 100% at little more than idle power.
namespace gpuvigil::stragglers {

// A rank that is idle for part of every step. `active` are the GPUs of one model and stage that have work.
void find_late_ranks(Peers active, const Round& round);

// A rank that is idle while all others spin. `current` are all of the job's GPUs that have a recent sample.
void find_stalled_ranks(Peers current, const Round& round);

struct Hang {
  Case standstill;           // Its `peers` are those that spin.
  double longest_pause = 0;  // After which the job went back to work.
};

// `stepping` says that the job's timings still come.
void find_hang(Peers current, bool stepping, Hang& hang, const Round& round);

// It did nothing at all in its last period.
inline bool stands_still(const Sample& sample) { return sample.most_utilization && *sample.most_utilization <= 1; }

}  // namespace gpuvigil::stragglers
