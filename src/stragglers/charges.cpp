#include "stragglers/charges.hpp"

#include <algorithm>
#include <map>

#include "stragglers/clocks.hpp"
#include "stragglers/stalls.hpp"

namespace gpuvigil::stragglers {
namespace {

bool has_more_to_do(const Peer& peer, const Rank& rank) {
  return works_more(peer, rank.has_slowed()) || rank.may_have_more_to_do();
}

class Weighing {
 public:
  explicit Weighing(const Job& job) : job_(job), hang_(job.hang.standstill.standing(job.concluded)) {
    for (const Rank& rank : job.steps.ranks()) {
      if (standing(rank.slow) == nullptr) continue;
      if (rank.member) slow_ranks_[*rank.member] = &rank;
      if (!rank.member) unconfirmed_.push_back(&rank);
    }
  }

  std::vector<Charge> weigh() && {
    for (size_t place = 0; place < job_.peers.size(); ++place) {
      if (job_.peers[place].present) weigh_gpu(place);
    }
    weigh_ranks();
    weigh_late_ranks();
    for (const JobNode& node : job_.nodes) {
      for (const PortWatch& port : node.ports) {
        if (const Suspicion* fault = standing(port.fault))
          charges_.push_back({.suspicion = fault, .cause = Cause::infiniband, .node = &node, .port = &port});
      }
    }
    if (hang_ != nullptr)
      charges_.push_back(
          {hang_, Cause::hung, hang_->peers > 0 || should_be_running() ? Severity::warning : Severity::info});
    if (heavier_) charges_.push_back(*heavier_);
    for (const Suspicion* imbalance : {job_.steps.heavy_stage(), job_.steps.uneven_steps()}) {
      if (imbalance != nullptr) charges_.push_back({imbalance, imbalance->cause, Severity::info});
    }
    return std::move(charges_);
  }

 private:
  const Suspicion* standing(const Case& each) const { return each.standing(job_.concluded); }

  // A job that only idles may be waiting for its user or for requests. One of ranks that has never rested is not.
  bool should_be_running() const {
    constexpr double rest_seconds = 30;
    if (!hang_->open || job_.hang.longest_pause >= rest_seconds) return false;
    return job_.steps.heard() ||
           std::ranges::all_of(job_.members, [](const Member& member) { return member.world_size > 1U; });
  }

  // All of them make one finding.
  void add_heavier(const Suspicion* suspicion, size_t place) {
    if (heavier_) ++heavier_->count;
    if (!heavier_) heavier_ = {suspicion, Cause::heavy_work, Severity::info, place};
  }

  const Suspicion* lateness_of(const Peer& peer) const {
    const Suspicion* stalled = standing(peer.stalled);
    if (stalled != nullptr && hang_ != nullptr && stalled->since <= hang_->until && stalled->until >= hang_->since)
      return nullptr;
    if (stalled == nullptr) stalled = standing(peer.late);
    // A file that ends in a stall cannot show whether it was a checkpoint.
    const Suspicion* last = peer.stalled.current();
    if (stalled == nullptr && job_.concluded && last != nullptr && last->clean == 0 && last->hits >= 3) return last;
    return stalled;
  }

  void weigh_gpu(size_t place) {
    const Peer& peer = job_.peers[place];
    const auto slow = slow_ranks_.empty() ? slow_ranks_.end() : slow_ranks_.find(place);
    const Rank* rank = slow == slow_ranks_.end() ? nullptr : slow->second;
    const Suspicion* timings = rank == nullptr ? nullptr : standing(rank->slow);
    const size_t before = charges_.size();
    const Suspicion* clock = standing(peer.clock);
    const bool heavier = clock != nullptr && clock->cause == Cause::heavy_work;
    for (const Suspicion* fault : {heavier ? nullptr : clock, standing(peer.link)}) {
      if (fault == nullptr) continue;
      // More work both lengthens a step and brings the cap down on the clock, so those two may be one signal.
      // And sound chips at one cap differ by up to a fifth.
      const bool independent =
          timings != nullptr && (fault->cause != Cause::power_cap || (peer.work_ratio && fault->share > 0.2F));
      charges_.push_back(
          {fault, fault->cause, independent ? Severity::critical : Severity::warning, place, rank, timings});
    }
    if (const Suspicion* late = lateness_of(peer)) {
      const bool lasted = late->open || late != peer.stalled.current();
      charges_.push_back({late, Cause::host, lasted ? Severity::warning : Severity::info, place, rank, timings});
    }
    if (charges_.size() > before) return;
    // The clock or the host is about to say why it is slow.
    const bool pending = !job_.concluded && (peer.clock.current() != nullptr || peer.late.current() != nullptr ||
                                             peer.stalled.current() != nullptr);
    const bool waiting = pending && timings != nullptr && timings->seconds <= 120;
    if (heavier || (timings != nullptr && !waiting && has_more_to_do(peer, *rank))) {
      add_heavier(heavier ? clock : timings, place);
    } else if (timings != nullptr && !waiting) {
      unconfirmed_.push_back(rank);
    }
  }

  // Without stages, a pipeline's last stage looks like a block of slow ranks at the end.
  bool look_like_a_stage() const {
    const std::vector<Rank>& all = job_.steps.ranks();
    if (unconfirmed_.size() < 2 || all.size() % unconfirmed_.size() != 0) return false;
    const Rank& first = *unconfirmed_.front();
    const auto on_its_node = [&](const Rank* rank) { return !first.node.empty() && rank->node == first.node; };
    const auto later = std::ranges::count_if(all, [&](const Rank& rank) { return rank.number >= first.number; });
    return later == std::ssize(unconfirmed_) && !std::ranges::all_of(unconfirmed_, on_its_node) &&
           std::ranges::all_of(unconfirmed_, [](const Rank* rank) { return !rank->stage && rank->slow_at_first; });
  }

  void weigh_ranks() {
    std::ranges::sort(unconfirmed_, {}, &Rank::number);
    if (look_like_a_stage()) {
      charges_.push_back({.suspicion = standing(unconfirmed_.front()->slow),
                          .cause = Cause::heavy_stage,
                          .severity = Severity::info,
                          .rank = unconfirmed_.front(),
                          .count = unconfirmed_.size()});
      return;
    }
    for (const Rank* rank : unconfirmed_)
      charges_.push_back({standing(rank->slow), Cause::long_compute, Severity::warning, rank->member, rank});
  }

  // Those that the telemetry has not named already.
  void weigh_late_ranks() {
    for (const Rank& rank : job_.steps.ranks()) {
      const Suspicion* late = standing(rank.late);
      if (late == nullptr) continue;
      const Peer* peer = rank.member ? &job_.peers[*rank.member] : nullptr;
      if (peer == nullptr || (peer->present && lateness_of(*peer) == nullptr))
        charges_.push_back({late, Cause::host, Severity::warning, rank.member, &rank});
    }
  }

  const Job& job_;
  const Suspicion* hang_;
  std::map<size_t, const Rank*> slow_ranks_;
  std::vector<const Rank*> unconfirmed_;  // No telemetry says why they are slow.
  std::optional<Charge> heavier_;
  std::vector<Charge> charges_;
};

}  // namespace

size_t Job::gpus() const {
  return std::max(static_cast<size_t>(std::ranges::count_if(peers, &Peer::present)), steps.ranks().size());
}

std::vector<Charge> charges_against(const Job& job) { return Weighing(job).weigh(); }

}  // namespace gpuvigil::stragglers
