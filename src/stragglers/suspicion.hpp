#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "model/slowness.hpp"

namespace gpuvigil::stragglers {

using Maybe = std::optional<float>;

// A Contrast that costs no allocation. `what` is a literal.
struct Pair {
  std::string_view what;
  float value = 0;
  float peers = 0;
};

// One stretch in which something has looked wrong. Its times are steps where a file of timings is all there is.
struct Suspicion {
  double since = 0;
  double until = 0;
  double score = 0;
  double clean = 0;         // Seconds since it last showed, of those that could have shown it.
  double seconds = 0;       // In which it showed.
  double lost_seconds = 0;  // Of the job's, by the estimate.
  Maybe share;              // Of the job's throughput that it costs now.
  Maybe work_before;        // The job's rate of work when it began.
  unsigned hits = 0;
  unsigned peers = 0;
  unsigned stretches = 1;
  bool open = false;
  bool by_steps = false;
  Cause cause{};
  std::array<float, cause_names.size()> votes{};

  // Those of the last time that it showed. The first is the one that the summary gives.
  std::span<const Pair> pairs() const { return std::span(pairs_).first(pair_count_); }
  void forget_pairs() { pair_count_ = 0; }
  void contrast(std::string_view what, Maybe value, Maybe usual);

  // A flag comes and goes, so the cause is the one that recent periods have shown most.
  void vote(Cause shown, float weight = 1);

  void cost(Maybe lost_share, double over_seconds);

 private:
  std::array<Pair, 8> pairs_;
  size_t pair_count_ = 0;
};

// What a suspicion needs to open and to close.
struct Patience {
  double seconds = 0;
  double clear_seconds = 0;
  double forgiveness = 0.5;  // What a second without it takes off the score.
};

// The suspicions of one kind about one subject. It is small while there is none, as is usual.
class Case {
 public:
  // It showed in the `seconds` up to `time`. A `weight` below 1 is for a sign that must last longer.
  Suspicion& hit(double time, double seconds, double weight, const Patience& patience);
  void miss(double seconds, const Patience& patience);

  // For those who keep the score themselves.
  Suspicion& begin(double time);
  void end();

  // Ends one that nothing has been able to confirm for long.
  void expire(double time);

  Suspicion* current() { return current_.get(); }
  const Suspicion* current() const { return current_.get(); }

  // The open one. Once `concluded`, else the longest that has ended.
  const Suspicion* standing(bool concluded) const {
    return current_ && current_->open ? current_.get() : concluded ? ended_.get() : nullptr;
  }

 private:
  std::unique_ptr<Suspicion> current_;
  std::unique_ptr<Suspicion> ended_;
};

// Moves an average towards `value`, by as much as `seconds` are of its `memory`.
inline void follow(Maybe& average, double value, double seconds, double memory) {
  average = static_cast<float>(average ? *average + (value - *average) * seconds / (seconds + memory) : value);
}

}  // namespace gpuvigil::stragglers
