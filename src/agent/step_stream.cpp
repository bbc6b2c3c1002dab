#include "agent/step_stream.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "model/text.hpp"

namespace gpuvigil::agent {
namespace {

constexpr size_t longest_line = 128;
constexpr size_t steps_kept = 8;
constexpr uint64_t last_step = uint64_t{1} << 53U;

// By the bits from the lowest up, so that it also thins steps that are all odd.
bool is_rounder(uint64_t a, uint64_t b) { return a != b && (a >> std::countr_zero(a ^ b) & 1U) == 0; }

bool is_a_time(std::optional<double> seconds) { return seconds >= 0 && seconds <= longest_step_seconds; }

}  // namespace

void StepStream::add(std::string_view bytes, uint64_t* refusal) {
  while (!bytes.empty()) {
    const size_t end = std::min(bytes.find('\n'), bytes.size());
    line_.append(bytes.substr(0, std::min(end, longest_line + 1 - line_.size())));
    if (end == bytes.size()) return;
    bytes.remove_prefix(end + 1);
    if (refusal != nullptr) {
      ++*refusal;
    } else if (line_.size() > longest_line) {
      ++counts_->malformed;
    } else if (!line_.empty()) {
      add_line(line_);
    }
    line_.clear();
  }
}

void StepStream::add_line(std::string_view line) {
  auto cells = split(line.substr(0, line.find('\r')), ',');
  cells.resize(std::max<size_t>(cells.size(), 5));
  const auto step = to_integer<uint64_t>(cells[0]);
  const auto rank = to_integer<unsigned>(cells[1]);
  const auto compute = to_double(cells[2]);
  const auto stage = to_integer<unsigned>(cells[3]);
  const auto wait = to_double(cells[4]);
  if (!step || *step > last_step || !rank || *rank >= most_ranks || !compute || !is_a_time(compute) || *compute == 0 ||
      (!cells[3].empty() && (!stage || *stage >= most_ranks)) || (!cells[4].empty() && !is_a_time(wait))) {
    ++counts_->malformed;
    return;
  }
  if (rank_ && rank_ != rank) {
    ++counts_->over_limit;
    return;
  }
  rank_ = rank;
  stage_ = stage;
  keep({*step, *compute, wait});
}

void StepStream::keep(const StepTiming& timing) {
  const auto place = std::ranges::lower_bound(steps_, timing.step, is_rounder, &StepTiming::step);
  const bool repeated = place != steps_.end() && place->step == timing.step;
  if (!repeated) steps_.insert(place, timing);
  if (repeated || steps_.size() > steps_kept) ++counts_->thinned;
  if (steps_.size() > steps_kept) steps_.pop_back();
}

std::optional<RankSteps> StepStream::take() {
  if (steps_.empty() || !rank_) return std::nullopt;
  std::ranges::sort(steps_, {}, &StepTiming::step);
  counts_->kept += steps_.size();
  return RankSteps{.rank = *rank_, .stage = stage_, .steps = std::exchange(steps_, {})};
}

}  // namespace gpuvigil::agent
