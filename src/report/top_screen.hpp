#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "model/finding.hpp"
#include "model/observation.hpp"

namespace gpuvigil::report {

struct Viewport {
  size_t columns = 80;
  size_t rows = 24;  // 0 for as many as it takes.
  bool colour = false;
  bool unicode = false;
};

// What `gpuvigil top` shows: the GPUs with their recent past, their workloads, and the findings.
class TopScreen {
 public:
  // A sample that was added before is passed over.
  void add(const Observation& node);

  // Each moves by as much as there is room to.
  void scroll(int lines) { scrolled_ += lines; }
  void next_trend() { ++trend_; }

  // Lines that fit the viewport, each ending in a newline. `source` says where the data come from.
  std::string draw(const Observation& node, const std::vector<Finding>& findings, std::string_view source,
                   const Viewport& view);

  static constexpr size_t trends = 5;
  struct Past {
    double sampled = -1;
    std::deque<std::array<std::optional<float>, trends>> shares;  // Each from 0 to 1.
  };

 private:
  std::map<std::string, Past> past_;
  int scrolled_ = 0;
  size_t trend_ = 0;
};

}  // namespace gpuvigil::report
