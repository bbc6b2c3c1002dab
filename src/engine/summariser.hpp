#pragma once

#include <array>
#include <span>
#include <vector>

#include "model/observation.hpp"
#include "model/summary.hpp"

namespace gpuvigil::engine {

// In the steps of summary_fields[field].
int32_t steps_of(size_t field, double value);

// Of at least one value. It reorders them.
Spread spread_of(std::span<int32_t> values);

// Gathers a node's samples until they are taken as summaries.
class Summariser {
 public:
  // A GPU's sample counts once, however often it is seen. Other GPUs than before start it anew, and another
  // MIG layout its instances.
  void add(const Observation& node);

  // One for each GPU and then one for each MIG instance of each GPU, or none if there was no sample.
  std::vector<GpuSummary> take();

 private:
  using Values = std::array<std::vector<int32_t>, summary_fields.size()>;

  struct Gathered {
    GpuId id;
    double sampled = 0;
    Values values;
    std::vector<Values> instances;
    size_t layout = 0;  // Of `instances`.
    std::optional<uint32_t> reasons;
  };

  std::vector<Gathered> gpus_;
  bool any_ = false;
};

}  // namespace gpuvigil::engine
