#include "stragglers/suspicion.hpp"

#include <algorithm>

namespace gpuvigil::stragglers {
namespace {

// However long a period is, one or two of them can be chance.
constexpr unsigned fewest_hits = 3;
constexpr double longest_unconfirmed = 900;

}  // namespace

void Suspicion::contrast(std::string_view what, Maybe value, Maybe usual) {
  if (value && usual && pair_count_ < pairs_.size()) pairs_[pair_count_++] = {what, *value, *usual};
}

void Suspicion::vote(Cause shown, float weight) {
  for (float& each : votes) each *= 0.85F;
  float& own = votes[static_cast<size_t>(shown)];
  own += weight;
  if (own > 1.2F * votes[static_cast<size_t>(cause)]) cause = shown;
}

void Suspicion::cost(Maybe lost_share, double over_seconds) {
  if (!lost_share) return;
  const double bounded = std::clamp(*lost_share, 0.0F, 1.0F);
  follow(share, bounded, 1, std::min(hits - 1, 4U));
  lost_seconds += bounded * over_seconds;
}

Suspicion& Case::begin(double time) {
  if (!current_) {
    current_ = std::make_unique<Suspicion>();
    current_->since = time;
  }
  return *current_;
}

Suspicion& Case::hit(double time, double seconds, double weight, const Patience& patience) {
  Suspicion& suspicion = begin(time - seconds);
  suspicion.until = time;
  suspicion.seconds += seconds;
  suspicion.clean = 0;
  // So that long periods need more of them for a weak sign too.
  suspicion.score += weight * std::min(seconds, std::max(patience.seconds / fewest_hits, 1e-3));
  suspicion.forget_pairs();
  // Periods are a little longer or shorter than they are meant to be.
  suspicion.open |= ++suspicion.hits >= fewest_hits && suspicion.score >= 0.95 * patience.seconds;
  return suspicion;
}

void Case::miss(double seconds, const Patience& patience) {
  if (!current_) return;
  current_->clean += seconds;
  current_->score -= patience.forgiveness * seconds;
  if (current_->open ? current_->clean >= patience.clear_seconds : current_->score <= 0) end();
}

void Case::end() {
  std::unique_ptr<Suspicion> over = std::move(current_);
  if (!over || !over->open) return;
  over->open = false;
  if (ended_) {
    if (ended_->seconds > over->seconds) std::swap(ended_, over);
    over->stretches += ended_->stretches;
    over->lost_seconds += ended_->lost_seconds;
  }
  ended_ = std::move(over);
}

void Case::expire(double time) {
  if (current_ && time - current_->until > longest_unconfirmed) end();
}

}  // namespace gpuvigil::stragglers
