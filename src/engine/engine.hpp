#pragma once

#include <map>
#include <span>
#include <vector>

#include "engine/verdict.hpp"
#include "health/rule.hpp"

namespace gpuvigil::engine {

const std::vector<const health::Rule*>& all_rules();

// Those, and the rules that only a hub applies.
std::vector<const health::Rule*> explained_rules();

// Null for a rule that this version lacks.
const health::Rule* find_rule(std::string_view name);

// An earlier sample may have known the GPU by fewer labels, or only by its place. Null if the node lacks it.
const Gpu* locate(const Observation& node, const GpuId& id);

// Runs the rules. It keeps the findings of earlier samples, and not the samples, so a looped input of any length fits.
class Engine {
 public:
  explicit Engine(health::Settings settings) : settings_(std::move(settings)) {}

  // A sample that a later one replaces. Unless that one is `known_later`, it cannot show that a fault has passed.
  void add_earlier_sample(size_t series, const Observation& sample, bool known_later);

  // `series` are those whose earlier samples belong to this node.
  NodeReport judge(Observation node, std::span<const size_t> series = {}) const;

  // Of a finding that judge() made: the last `lasting_samples` samples all show it.
  bool lasts_to_end(std::span<const size_t> series, const Finding& finding) const;

 private:
  struct Sighting {
    const health::Rule* rule;
    Finding finding;  // From the last sample that had it. Its count is that of the distinct samples.
    uint64_t last_sample = 0;
    uint64_t run = 0;
    uint64_t longest_run = 0;
    bool known_later = true;
  };
  struct Series {
    uint64_t samples = 0;
    std::vector<Sighting> sightings;
  };

  void add_history(const Series& series, NodeReport& report) const;

  health::Settings settings_;
  std::map<size_t, Series> series_;
};

}  // namespace gpuvigil::engine
