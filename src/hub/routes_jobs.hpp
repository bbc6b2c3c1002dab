#pragma once

#include "hub/jobs.hpp"
#include "hub/routes.hpp"
#include "hub/speed.hpp"

namespace gpuvigil::hub {

// A run with all that the hub knows of it, also what it has not stored yet.
struct KnownRun {
  store::Run run;
  std::vector<Usage> usages;
  std::vector<std::string> cannot_tell;
};

// Of the workload that the path names, if the caller may see it. `show` may throw a Refusal.
void with_run(const Call& call, std::function<void(const Call&, const std::shared_ptr<const KnownRun>&)> show);

json::object usage_json(const Usage& usage);

}  // namespace gpuvigil::hub
