// Starts, splits and replaces the sampler's helpers.
#include <fmt/core.h>
#include <sys/epoll.h>

#include <algorithm>

#include "nvml/library.hpp"
#include "nvml/sampler.hpp"
#include "nvml/sampling_helper.hpp"

namespace gpuvigil::nvml {
namespace {

constexpr size_t most_crashes_of_a_gpu = 4;

// In samples.
constexpr unsigned restart_pause = 3;
constexpr unsigned renewal = 60;

// Opening GPUs without persistence mode takes many seconds.
constexpr double start_factor = 3;

// A helper that is busy speaks ten times a second.
constexpr double longest_silence = 0.5;

}  // namespace

double Sampler::stalled(unsigned gpu) const {
  return slots_[gpu].waiting_since ? os::Clock::real_uptime() - *slots_[gpu].waiting_since : 0;
}

void Sampler::start_helper(std::vector<unsigned> gpus, bool from_split) {
  last_start_ = round_;
  auto process = os::Spawned::start(sampling_helper_argument);
  if (!process) {
    next_start_ = round_ + restart_pause;
    if (gpus.empty()) set_problem(DriverProblem::Kind::failed, process.error().message);
    return;
  }
  ++figures_.helper_starts;
  const double now = os::Clock::real_uptime();
  Helper& helper = helpers_.emplace_back(Helper{std::move(*process), std::move(gpus), now, from_split});
  epoll_event event{.events = EPOLLIN, .data = {.ptr = &helper}};
  epoll_ctl(ready_.get(), EPOLL_CTL_ADD, helper.process.socket(), &event);
  for (const unsigned gpu : helper.gpus) {
    slots_[gpu].waiting_since = now;
    slots_[gpu].calls = 0;
    slots_[gpu].current_call = "nvmlInit_v2";
  }
  os::write_all(helper.process.socket(),
                wire::encode(wire::Order{round_, clock_.uptime(), read_all_since_, helper.gpus, left_out_}));
}

void Sampler::start_missing_helpers() {
  if (released_ || round_ < next_start_) return;
  if (helpers_.empty()) {
    if (dying_.size() <= most_stuck_helpers) return start_helper({}, false);
    return set_problem(DriverProblem::Kind::no_answer,
                       "earlier helpers are stuck inside the driver, so no more are started");
  }
  std::vector<unsigned> orphans;
  for (unsigned gpu = 0; gpu < slots_.size(); ++gpu) {
    const auto reads_it = [&](const Helper& helper) {
      return helper.gpus.empty() || std::ranges::count(helper.gpus, gpu) > 0;
    };
    if (std::ranges::none_of(helpers_, reads_it)) orphans.push_back(gpu);
  }
  if (!orphans.empty() && dying_.size() < most_stuck_helpers) start_helper(std::move(orphans), false);
}

// The entry stays in the list until bury_ended(), since callers may be walking it.
void Sampler::retire(Helper& helper) {
  if (helper.retired()) return;
  epoll_ctl(ready_.get(), EPOLL_CTL_DEL, helper.process.socket(), nullptr);
  helper.process.kill();
  for (const unsigned gpu : helper.gpus) slots_[gpu].waiting_since.reset();
}

void Sampler::retire_all(unsigned pause) {
  for (Helper& helper : helpers_) retire(helper);
  next_start_ = round_ + pause;
}

void Sampler::note_crash(const Helper& helper) {
  if (!helper.crash || helper.crash->index >= slots_.size()) return;
  const wire::LeftOut& call = *helper.crash;
  const auto crashes = static_cast<size_t>(std::ranges::count(left_out_, call.index, &wire::LeftOut::index));
  const std::string opening = Library{}.nvmlDeviceGetHandleByIndex_v2.name;
  if (crashes >= most_crashes_of_a_gpu || call.function == opening) {
    slots_[call.index].outage = Outage{Outage::Kind::crashed, nvml_evidence("NVML crashed in " + call.function)};
    left_out_.push_back({call.index, opening});
  } else {
    left_out_.push_back(call);
  }
}

void Sampler::bury_ended() {
  for (Helper& helper : helpers_) {
    if (helper.retired() || (!helper.ended && !helper.outdated && !helper.refusal)) continue;
    if (helper.started && !helper.refusal) {
      note_crash(helper);
      retire_all(round_ - last_start_ < restart_pause && !helper.crash ? restart_pause : 1);
      continue;
    }
    // A new NVML may fail to start while an old one goes on reading the other GPUs.
    retire(helper);
    const bool alone = std::ranges::all_of(helpers_, &Helper::retired);
    const bool troubled =
        std::ranges::all_of(helper.gpus, [this](unsigned gpu) { return slots_[gpu].outage.has_value(); });
    next_start_ = round_ + (!alone && troubled ? renewal : restart_pause);
    if (alone)
      problem_ = helper.refusal.value_or(
          DriverProblem{DriverProblem::Kind::failed, nvml_evidence("NVML crashed while it started")});
  }
  std::erase_if(helpers_, [this](Helper& helper) {
    if (!helper.retired()) return false;
    dying_.push_back(std::move(helper.process));
    return true;
  });
  std::erase_if(dying_, [](os::Spawned& process) { return process.gone(); });
}

// Time in which we or the helpers did not run, as in a paused virtual machine, is no GPU's fault.
void Sampler::discount_pause() {
  const double now = os::Clock::real_uptime();
  const double silence = now - std::exchange(last_heard_, now);
  for (Helper& helper : helpers_) {
    const double pause = silence - (helper.started ? 0 : interval_) - longest_silence;
    if (pause <= 0) continue;
    helper.began = std::min(now, helper.began + pause);
    for (const unsigned gpu : helper.gpus) {
      if (auto& since = slots_[gpu].waiting_since) since = std::min(now, *since + pause);
    }
  }
}

void Sampler::split(Helper& helper, unsigned suspect) {
  std::vector<unsigned> rest = helper.gpus;
  std::erase(rest, suspect);
  // If the rest have stalled again at once, the suspect was not the only one.
  const bool singly = helper.from_split && helper.sampled < helper.gpus.size();
  retire(helper);
  suspect_ = slots_[suspect].outage ? std::nullopt : std::optional(suspect);
  start_helper({suspect}, true);
  if (!singly) return start_helper(std::move(rest), true);
  for (const unsigned gpu : rest) start_helper({gpu}, true);
}

void Sampler::supervise(Helper& helper) {
  if (helper.retired()) return;
  const double limit = helper.started ? timeout_ : timeout_ * start_factor;
  if (!helper.started && helper.gpus.empty() && os::Clock::real_uptime() - helper.began > limit)
    set_problem(DriverProblem::Kind::no_answer,
                fmt::format("NVML did not start and count the GPUs within {:g} s", limit));
  std::vector<unsigned> waiting;
  std::ranges::copy_if(helper.gpus, std::back_inserter(waiting), [&](unsigned gpu) { return stalled(gpu) > 0; });
  if (waiting.empty()) return;
  std::ranges::stable_sort(waiting, {},
                           [&](unsigned gpu) { return std::pair(!slots_[gpu].outage, slots_[gpu].waiting_since); });

  // One stuck call can hold a lock inside NVML that all other GPUs of the process then wait for. A driver that has
  // shown itself to be merely slow, or is still opening the GPUs, is given longer.
  const double stall = std::min(2.0, timeout_ / 2);
  const double first = round_ < patient_until_               ? timeout_ * 0.8
                       : helper.sampled < helper.gpus.size() ? timeout_ / 2
                                                             : stall;
  const bool blocked = waiting.size() > 1 && stalled(waiting.front()) > first &&
                       std::ranges::all_of(waiting, [&](unsigned gpu) { return stalled(gpu) > stall; });
  if (helper.started && blocked && dying_.size() < most_stuck_helpers) return split(helper, waiting.front());
  for (const unsigned gpu : waiting) {
    if (stalled(gpu) <= limit) continue;
    slots_[gpu].outage =
        Outage{Outage::Kind::hung,
               nvml_evidence(fmt::format("{} did not return within {:g} s", slots_[gpu].current_call, limit))};
    if (suspect_ == gpu) suspect_.reset();
  }
}

// Takes the lost GPUs from their helpers, which go on with the others, so that a new one tries them.
void Sampler::probe_lost_gpus() {
  for (Helper& helper : helpers_) {
    std::erase_if(helper.gpus, [this](unsigned gpu) {
      Slot& slot = slots_[gpu];
      if (slot.outage || !slot.loss()) return false;
      slot.outage = slot.loss();
      return true;
    });
    if (helper.started && helper.gpus.empty()) retire(helper);
  }
}

// NVML never takes back that a GPU is lost, and a stuck call may never return, so only a new helper sees a recovery.
void Sampler::renew() {
  if (round_ - last_start_ < renewal || !dying_.empty() || helpers_.empty()) return;
  const auto stuck = [this](const Helper& helper) {
    if (!helper.started) return os::Clock::real_uptime() - helper.began > timeout_ * start_factor + interval_;
    return std::ranges::any_of(helper.gpus, [this](unsigned gpu) { return stalled(gpu) > timeout_; });
  };
  if (const auto helper = std::ranges::find_if(helpers_, stuck); helper != helpers_.end()) {
    std::vector<unsigned> gpus = helper->gpus;
    if (helper->started && gpus.size() > 1)
      return split(*helper, std::ranges::max(gpus, {}, [this](unsigned gpu) { return stalled(gpu); }));
    retire(*helper);
    return start_helper(std::move(gpus), false);
  }
  if (std::ranges::any_of(slots_, [](const Slot& slot) { return slot.waiting_since.has_value(); })) return;
  const auto troubled = [](const Slot& slot) {
    return slot.outage ? slot.outage->kind != Outage::Kind::crashed : slot.loss().has_value();
  };
  if (std::ranges::any_of(slots_, troubled)) return probe_lost_gpus();
  if (helpers_.size() > 1 || (slots_.empty() && helpers_.front().started)) retire_all(0);
}

}  // namespace gpuvigil::nvml
