#pragma once

#include <vector>

#include "stragglers/links.hpp"
#include "stragglers/peer.hpp"
#include "stragglers/stalls.hpp"
#include "stragglers/steps.hpp"

namespace gpuvigil::stragglers {

// All that is known of one job.
struct Job {
  JobWatch::Terms terms;
  std::vector<Member> members;
  std::vector<Peer> peers;  // By the same places.
  std::vector<JobNode> nodes;
  Steps steps;
  Hang hang;
  bool concluded = false;

  size_t gpus() const;
};

// A finding before it is put in words. It points into the job.
struct Charge {
  const Suspicion* suspicion = nullptr;
  Cause cause{};
  Severity severity = Severity::warning;
  std::optional<size_t> member;
  const Rank* rank = nullptr;
  const Suspicion* timings = nullptr;  // Where they agree with the telemetry.
  const JobNode* node = nullptr;       // With its port.
  const PortWatch* port = nullptr;
  size_t count = 1;  // The GPUs or ranks that an imbalance is of.
};

// Weighs what each comparison has found against the others.
std::vector<Charge> charges_against(const Job& job);

}  // namespace gpuvigil::stragglers
