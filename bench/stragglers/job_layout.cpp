// What a job's ranks are like before it runs.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "job.hpp"

namespace gpuvigil::bench {
namespace {

// With its tails, which Dice::normal lacks.
double gaussian(Dice& dice) {
  const double radius = std::sqrt(-2 * std::log(1 - dice.between(0, 1)));
  return radius * std::cos(dice.between(0, 2 * std::numbers::pi));
}

// Eight A100s at their cap span 3.5% in clock, and eight H100s below it 5 to 15% in power.
constexpr double usual_leakage = 0.03;

}  // namespace

void Job::lay_out() {
  const Model& model = models.at(scenario_.model);
  ranks_.resize(scenario_.gpus);
  const bool spare_port = chance(dice_, 0.5);
  for (size_t first = 0; first < ranks_.size(); first += model.per_node) {
    Node& node = nodes_.emplace_back(first, std::min(model.per_node, ranks_.size() - first), dice_.between(0, 1));
    for (size_t i = 0; i < model.per_node / 2; ++i)
      node.ports.push_back({"mlx5_" + std::to_string(i) + "/1", true, 400, 0, 0});
    // One for storage, and one with no cable.
    node.ports.push_back({"mlx5_8/1", true, 100, 0, 0});
    if (spare_port) node.ports.push_back({"mlx5_9/1", false, 10, 0, 0});
    const double aisle = 3 * gaussian(dice_);
    for (size_t i = 0; i < node.count; ++i) {
      Rank& rank = ranks_[first + i];
      rank.model = &model;
      rank.node = nodes_.size() - 1;
      rank.timings.rank = static_cast<unsigned>(first + i);
      rank.timings.gpu = GpuId{.index = i};
      rank.work = 1 + 0.01 * gaussian(dice_);
      rank.leakage = std::exp(usual_leakage * gaussian(dice_));
      // The rear row breathes the front row's air.
      rank.warmth = aisle + (i % 2 == 0 ? -5 : 5) + 2.5 * gaussian(dice_);
      rank.dips = model.dips * dice_.between(0.4, 1.6);
    }
  }
  const bool capped = scenario_.load > scenario_.limit;
  clock_bound_ = dice_.between(0.6, 0.95);
  collective_ = capped ? dice_.between(0.005, 0.03) : dice_.between(0.02, 0.15);
  if (!capped && chance(dice_, 0.25)) input_ = dice_.between(0.05, 0.25);
  flap_seconds_ = std::floor(dice_.between(15, 45));
  if (scenario_.starts) training_from_ = dice_.between(10, 50);
  for (Rank& rank : ranks_) rank.starts = training_from_ * dice_.between(0.7, 1);
}

void Job::divide_into_stages() {
  const size_t stages = std::min<size_t>(ranks_.size() / 2, 2U << below(dice_, 3));
  const double last = chance(dice_, 0.6) ? dice_.between(1.1, 1.7) : 1;
  const double first = chance(dice_, 0.6) ? dice_.between(0.7, 0.9) : 1;
  turns_per_step_ = 8;
  for (Rank& rank : ranks_) {
    const size_t stage = rank.timings.rank * stages / ranks_.size();
    rank.timings.stage = stage;
    if (stage == 0) rank.intensity = first;
    if (stage == stages - 1) rank.work *= last;
  }
}

void Job::stagger_starts() {
  if (!scenario_.starts) return;
  training_from_ = dice_.between(60, 240);
  if (!scenario_.fault) training_until_ = scenario_.seconds - 120;
  for (const Node& node : nodes_) {
    const double ready = dice_.between(0.1, 1);
    for (Rank& rank : std::span(ranks_).subspan(node.first, node.count)) {
      rank.starts = training_from_ * ready * dice_.between(0.6, 1);
      rank.ends = training_until_ + dice_.between(0, 90);
    }
  }
}

void Job::vary_silicon() {
  // Between a box plot's whiskers, which is 5.4 standard deviations: 8% on average, and 22% at most. At the cap it
  // shows in the clock, and below it only in the time.
  const double spread = (0.04 + 0.18 * std::pow(dice_.between(0, 1), 3.5)) / 5.4;
  for (Rank& rank : ranks_) {
    if (scenario_.load > 1) rank.leakage = std::exp(2.4 * spread * gaussian(dice_));
    if (scenario_.load <= 1) rank.slowness = std::exp(spread * gaussian(dice_));
  }
}

void Job::add_quirk() {
  const size_t count = ranks_.size();
  switch (scenario_.quirk) {
    case Quirk::pipeline: divide_into_stages(); break;
    case Quirk::sequence_length: step_noise_ = dice_.between(0.08, 0.18); break;
    case Quirk::checkpoints:
      checkpoint_seconds_ = 15 * std::pow(16, dice_.between(0, 1));
      cycle_seconds_ = dice_.between(600, 1500);
      break;
    case Quirk::experts: {
      step_noise_ = 0.04;
      const double hottest = dice_.between(0.15, 0.5);
      for (size_t i = 0; i <= count / 16; ++i) ranks_[below(dice_, count)].work = 1 + hottest * dice_.between(0.5, 1);
      break;
    }
    case Quirk::warm_up: stagger_starts(); break;
    case Quirk::mixed_models: {
      const Model& other = models.at(scenario_.model == 1 ? 0 : 1);
      const size_t others = nodes_.size() > 1 ? nodes_[0].count * (1 + below(dice_, nodes_.size() / 2)) : count / 2;
      for (Rank& rank : std::span(ranks_).last(others)) {
        rank.work *= rank.model->speed / other.speed;
        rank.model = &other;
        rank.dips = 0;
      }
      break;
    }
    case Quirk::silicon: vary_silicon(); break;
    case Quirk::warm_gpu:
      for (size_t i = 0; i <= count / 64; ++i) {
        Rank& rank = ranks_[below(dice_, count)];
        rank.warmth = dice_.between(15, 25);
        rank.warm = true;
      }
      break;
    case Quirk::phases: cycle_seconds_ = dice_.between(120, 600); break;
    case Quirk::offload: input_ = dice_.between(1.5, 9); break;
    case Quirk::idle_neighbour:
    case Quirk::busy_neighbour: {
      const bool busy = scenario_.quirk == Quirk::busy_neighbour;
      const double intensity = dice_.between(0.4, 1.5) / scenario_.load;
      for (Rank& rank : std::span(ranks_).last(1 + below(dice_, count - 1))) {
        rank.own_share = busy ? 1 : 0.06;
        rank.intensity = intensity;
      }
      break;
    }
    default: break;
  }
  for (Rank& rank : ranks_) {
    rank.boost_mhz = rank.model->boost_mhz * (1 + rank.model->boost_spread * gaussian(dice_));
    // A card at 93 C ran 6% below one at 75 C.
    if (rank.warm) rank.boost_mhz *= dice_.between(0.935, 1);
  }
}

void Job::choose_culprits() {
  const Shape shape = scenario_.fault->shape;
  const size_t count = ranks_.size();
  Rank& first = ranks_[below(dice_, count)];
  first.faulty = true;
  if (shape == Shape::whole_node) {
    for (Rank& rank : ranks_) rank.faulty = rank.node == first.node;
  }
  const auto several = static_cast<ptrdiff_t>(std::min<size_t>(count / 4, 2 + below(dice_, 5)));
  while (shape == Shape::several && std::ranges::count(ranks_, true, &Rank::faulty) < several)
    ranks_[below(dice_, count)].faulty = true;
}

}  // namespace gpuvigil::bench
