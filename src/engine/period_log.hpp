#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/summariser.hpp"
#include "model/sampling.hpp"
#include "stragglers/pace_gatherer.hpp"

namespace gpuvigil::engine {

// Who had a GPU. One that is shared or divided has no workload here.
struct Holder {
  std::optional<Workload> workload;
  std::optional<unsigned> rank;
  std::optional<unsigned> world_size;

  bool operator==(const Holder&) const = default;
};

// A reading as the input has it.
struct Quote {
  double value = 0;
  uint64_t line = 0;  // Zero if there is none.
  std::string text;
};

// One GPU's samples in one period.
struct Period {
  double first = 0;  // The times of its samples.
  double last = 0;
  double seconds = 0;  // That they stand for, up to `last`.
  unsigned samples = 0;
  std::shared_ptr<const Holder> holder;
  std::shared_ptr<const std::string> source;
  GpuSummary summary;
  Restraints restraints;
  Quote clock;  // The lowest of each.
  Quote utilization;
};

// What a recording holds of a node's ports and ranks in one period.
struct NodePeriod {
  double time = 0;
  Pace pace;
};

struct NodePeriods {
  Sampling sampling;
  std::vector<std::vector<Period>> gpus;  // For each of the node's, in the order of time.
  std::map<int64_t, NodePeriod> node;     // By period_of().
};

// Gathers saved input into periods, GPU by GPU, so that samples need not be complete, regular or in order. All GPUs'
// periods begin at the same times. When they are more than `most_periods`, they become twice as long.
class PeriodLog {
 public:
  static constexpr double shortest_seconds = 10;

  explicit PeriodLog(size_t most_periods) : most_periods_(most_periods) {}

  // `series` tells the nodes apart. The sample may hold only some of the GPUs, or of their readings.
  void add(size_t series, const Observation& sample, const Sampling& sampling);

  // Call it after the last add(). Of series that count time in different ways, the longest is taken. A node with none
  // has the one period of its readings.
  NodePeriods take(const Observation& node, std::span<const size_t> series);

  double period_seconds() const { return width_; }
  int64_t period_of(double time) const;

 private:
  struct Track {
    GpuId id;
    Sampling sampling;
    uint64_t samples = 0;
    double given = 0;  // The last sample's time, as the input has it.
    double time = 0;
    Summariser summariser;
    stragglers::PaceGatherer pace;
    Period open;
    std::vector<Period> periods;
  };
  struct Series {
    std::vector<Track> tracks;
    stragglers::PaceGatherer pace;
    double time = 0;  // Of the last sample in `pace`.
    std::map<int64_t, NodePeriod> node;
  };

  void add_gpu(Series& series, const Gpu& gpu, double watched_time, const Sampling& sampling);
  void add_sample(Track& track, const Gpu& gpu, double time);
  void close(Track& track);
  void close(Series& series);
  void put_in_order(std::vector<Period>& periods) const;
  void make_room();
  void recount();

  size_t most_periods_;
  double width_ = shortest_seconds;
  size_t held_ = 0;
  size_t tracks_ = 0;
  std::map<size_t, Series> series_;
  Observation one_{.gpus = {Gpu{}}};  // For the gatherers, which take a node.
};

}  // namespace gpuvigil::engine
