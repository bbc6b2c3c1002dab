#pragma once

#include <string>
#include <string_view>

#include "model/timings.hpp"
#include "prometheus/own_metrics.hpp"

namespace gpuvigil::agent {

// The lines of one connection to the timings socket, which docs/timings.md describes. Its size is bounded.
class StepStream {
 public:
  // `counts` must outlive it.
  explicit StepStream(prometheus::TimingFigures& counts) : counts_(&counts) {}

  // As they come, cut anywhere. Without `refusal`, the lines are taken. With it, they are only counted there.
  void add(std::string_view bytes, uint64_t* refusal = nullptr);

  // At most 8 steps since the last call, in their order, with no job or GPU. Ranks that send the same steps keep the
  // same ones: those that the highest powers of two divide.
  std::optional<RankSteps> take();

  bool empty() const { return steps_.empty(); }

 private:
  void add_line(std::string_view line);
  void keep(const StepTiming& timing);

  prometheus::TimingFigures* counts_;
  std::string line_;
  std::optional<unsigned> rank_;  // The first that it gave.
  std::optional<unsigned> stage_;
  std::vector<StepTiming> steps_;
};

}  // namespace gpuvigil::agent
