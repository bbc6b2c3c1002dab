#pragma once

#include "store/runs.hpp"

// The answer to "why is my job slow?". The command and the page only show it.
namespace gpuvigil::hub {

// One of a run's GPUs or MIG instances, with all of its stints as one.
using Usage = store::Stint;

// By node and index.
std::vector<Usage> usages_of(const store::Run& run);

struct Point {
  // In the order in which they are told.
  enum class Level : uint8_t { critical, warning, info, unknown, ok };

  std::string_view topic;
  Level level{};
  std::string text;
  std::string advice;
  std::vector<const Usage*> gpus;
  std::vector<const store::StoredFinding*> findings;
  double weight = 0;  // About the percent of the job's time that it takes, which orders the points of a level.
};

inline constexpr std::array<std::string_view, 5> level_names{"critical", "warning", "info", "unknown", "ok"};

struct SpeedCase {
  const store::Run& run;
  const std::vector<Usage>& usages;
  std::vector<std::string> cannot_tell;  // The detector's reasons.
  std::vector<std::string> unheard;      // Its nodes that do not report now.
};

// It points into the case.
struct Speed {
  Status status = Status::ok;
  std::string answer;
  std::vector<Point> points;  // The most important first.
  std::optional<double> slowdown_percent;
  std::optional<double> gpu_hours_lost;
};

Speed judge_speed(const SpeedCase& job);

// Of the time in which `part` could be read, over all the GPUs.
std::optional<double> percent_of(const std::vector<Usage>& usages, store::Measure part,
                                 store::Measure whole = store::Measure::watched);

// What its readings and its findings say. Each topic has a point, also where nothing is wrong or was measured.
std::vector<Point> usage_points(const std::vector<Usage>& usages);
std::vector<Point> finding_points(const SpeedCase& job);

// "GPU 3 of gpu-02", "MIG instance 1 of GPU 3 of gpu-02", or for several, "4 of its 8 GPUs".
std::string subject_of(const std::vector<const Usage*>& some, size_t all);

}  // namespace gpuvigil::hub
