#pragma once

#include <array>
#include <optional>
#include <vector>

#include "model/observation.hpp"
#include "model/pace.hpp"

namespace gpuvigil::stragglers {

// Gathers a node's samples until they are taken as its pace. Counters carry on from one stretch to the next.
class PaceGatherer {
 public:
  // A GPU's sample counts once, however often it is seen. Other GPUs than before start it anew.
  void add(const Observation& node);

  Pace take();

 private:
  static constexpr size_t throttles = 6;

  struct Sum {
    double total = 0;
    unsigned samples = 0;
  };

  struct Gathered {
    GpuId id;
    double sampled = 0;
    double seconds = 0;
    std::array<unsigned, throttles> flags_read{};
    std::array<double, throttles> flags_set{};
    std::array<std::optional<double>, throttles> counted_seconds;
    std::vector<std::optional<double>> last;  // Of each counter and each state that can drop.
    std::array<Sum, 4> sums{};                // In the order of the means in Restraint.
    Restraints restraints;
  };

  static void add_throttles(const Gpu& gpu, Gathered& gathered);
  static void add_links(const Gpu& gpu, Gathered& gathered);
  static void add_load(const Gpu& gpu, Gathered& gathered);
  void add_ports(const std::vector<Port>& ports);
  void add_timings(const std::vector<RankSteps>& timings);

  std::vector<Gathered> gpus_;
  std::vector<Port> last_ports_;
  std::vector<PortSummary> ports_;
  std::vector<RankSteps> timings_;
};

}  // namespace gpuvigil::stragglers
