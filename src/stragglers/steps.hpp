#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "health/settings.hpp"
#include "model/timings.hpp"
#include "stragglers/suspicion.hpp"

namespace gpuvigil::stragglers {

struct Rank {
  unsigned number = 0;
  std::optional<unsigned> stage;
  std::string node;
  std::optional<GpuId> gpu;
  std::optional<Workload> job;
  std::optional<size_t> member;
  unsigned model = 0;  // Its GPU's, as Peer has it.
  double heard = 0;
  unsigned compared = 0;  // Steps.
  Maybe last;             // The logarithm of its compute over its peers', in its last step.
  Maybe excess;           // The same, on average since it was suspected.
  Maybe first_excess;     // And in its first steps.
  Maybe compute;          // And those, in seconds.
  Maybe peers_compute;
  bool slow_at_first = false;
  bool uneven = false;  // The work of its stage's ranks changes with their data.
  Maybe untimed;        // The share of its last step that its timings left out, and its peers' did not.
  unsigned punctual_steps = 0;
  Case slow;
  Case late;  // Part of its step is neither computing nor waiting, and its peers wait for that long.

  // Most of its excess came after its first steps.
  bool has_slowed() const { return excess && first_excess < *excess / 3; }

  // As a hot expert is: a little slow from the start, in a job that divides its work by the data.
  bool may_have_more_to_do() const { return uneven && !has_slowed() && excess < 0.45F; }
};

// Compares each rank's time to compute a step with that of the others of its pipeline stage and its model of GPU.
class Steps {
 public:
  // With no `time` they are a file's, and wait for conclude().
  Rank* add(const std::string& node, std::optional<double> time, const RankSteps& timings);

  // Those steps that all ranks have sent, or have had time to.
  void judge(double time, const health::Settings& settings);
  void conclude(const health::Settings& settings);

  std::vector<Rank>& ranks() { return ranks_; }
  const std::vector<Rank>& ranks() const { return ranks_; }

  // What is wrong with the job itself. Each is null unless it shows.
  const Suspicion* heavy_stage() const { return heavy_.open ? &heavy_ : nullptr; }
  const Suspicion* uneven_steps() const { return uneven_.open ? &uneven_ : nullptr; }
  std::optional<unsigned> heaviest() const { return heaviest_; }

  // When a timing last came.
  std::optional<double> heard() const { return heard_; }

  // Fewer steps than this prove nothing.
  static constexpr unsigned fewest_steps = 5;

 private:
  struct Timing {
    uint32_t rank = 0;  // Its place.
    float compute = 0;
    Maybe wait;
  };
  struct Pending {
    std::optional<double> time;
    std::vector<Timing> timings;
  };
  struct Stage {
    Maybe noise;  // Of the logarithms, from step to step.
    Maybe untimed_noise;
    Maybe compute;
    unsigned steps = 0;
    std::vector<Timing> timings;  // Of the step that is being judged.
    float low = 0;                // Its two middle values.
    float high = 0;
  };
  struct Step;

  void judge_step(uint64_t number, const Pending& pending, unsigned needed, const health::Settings& settings);
  float judge_stage(Stage& stage, const Step& step, const health::Settings& settings);
  float silicon_bound(const Stage& stage, double shift) const;
  void find_late_ranks(Stage& stage, const Step& step, const health::Settings& settings);
  void judge_balance(const Step& step, float uneven_share, const health::Settings& settings);

  std::vector<Rank> ranks_;
  std::unordered_map<unsigned, uint32_t> places_;
  std::map<uint64_t, Pending> pending_;
  std::map<std::pair<std::optional<unsigned>, unsigned>, Stage> stages_;  // And by model.
  std::optional<double> heard_;
  std::optional<double> last_step_time_;
  Suspicion heavy_;
  Suspicion uneven_;
  std::optional<unsigned> heaviest_;
};

}  // namespace gpuvigil::stragglers
