#pragma once

#include <string>

#include "prometheus/counters.hpp"
#include "prometheus/dcgm_entities.hpp"
#include "prometheus/tallies.hpp"

namespace gpuvigil::prometheus {

// What is known of a watched node.
struct Snapshot {
  const Observation& node;
  const History& history;
  const Logbook& logbook;
  const Tallies& tallies;
  const JobMapping& job_mapping;
};

// The series that dcgm-exporter would serve. As there, a reading without a value has no series.
void write_dcgm_metrics(std::string& out, const Snapshot& now, const std::vector<Counter>& counters,
                        const Labelling& labelling);

}  // namespace gpuvigil::prometheus
