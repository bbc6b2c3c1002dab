#include "sim/jobs.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "sim/dice.hpp"

namespace gpuvigil::sim {

Workload Job::workload() const {
  constexpr std::array accounts{"vision", "language", "physics"};
  return {.name = std::to_string(id),
          .user = fmt::format("user{:02}", user + 1),
          .account = accounts.at(user % accounts.size()),
          .partition = "gpu"};
}

std::optional<Job> job_on(uint64_t seed, unsigned node, unsigned nodes, double seconds) {
  // A small fleet would otherwise be one job.
  const unsigned rack_size = nodes >= 32 ? 8 : 4;
  const unsigned rack = node / rack_size;
  Dice rhythm({seed, 1, rack});
  const double length = rhythm.between(1200, 5400);
  const auto round = static_cast<uint64_t>(std::floor(seconds / length + rhythm.between(10, 11)));
  const unsigned size = std::min(rack_size, 1U << (Dice({seed, 2, rack, round}).next() % 4));
  const unsigned first = node / size * size;
  Dice dice({seed, 3, first, round});
  if (dice.between(0, 1) < 0.15) return std::nullopt;
  Job job{.id = 1000 + round * nodes + first,
          .user = static_cast<unsigned>(dice.next() % 24),
          .at_cap = dice.between(0, 1) < 0.65};
  job.utilization = job.at_cap ? 100 : dice.between(82, 99);
  job.power_share = job.at_cap ? 0.99 : dice.between(0.6, 0.8);
  job.memory_share = dice.between(0.4, 0.95);
  job.tensor_activity = job.power_share * dice.between(0.4, 0.7);
  return job;
}

}  // namespace gpuvigil::sim
