#include "nvml/sampler.hpp"

#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "nvml/library.hpp"
#include "nvml/sampling_helper.hpp"

namespace gpuvigil::nvml {
namespace {

constexpr size_t most_stuck_helpers = 3;
constexpr size_t most_crashes_of_a_gpu = 4;
constexpr size_t most_signals = 4096;

// In samples.
constexpr unsigned restart_pause = 3;
constexpr unsigned renewal = 60;

// Opening GPUs without persistence mode takes many seconds.
constexpr double start_factor = 3;

constexpr double slow_call = 0.25;

bool is_lost(const Gpu& gpu) {
  return (gpu.outage && gpu.outage->kind != Outage::Kind::no_permission) ||
         gpu.reading(Field::temperature_celsius).broken();
}

// A GPU that can no longer be opened keeps the name that it had.
void keep_labels(Gpu& gpu, const Gpu& before) {
  if (!gpu.id.uuid.empty() || (gpu.id.pci && gpu.id.pci != before.id.pci)) return;
  gpu.id = before.id;
  gpu.model = before.model;
  gpu.serial = before.serial;
  gpu.minor_number = before.minor_number;
}

Gpu labels_of(const Gpu& gpu) {
  Gpu labels;
  keep_labels(labels, gpu);
  return labels;
}

}  // namespace

Sampler::Sampler(const os::Clock& clock, double interval, double timeout)
    : clock_(clock), interval_(interval), timeout_(timeout), ready_(epoll_create1(EPOLL_CLOEXEC)) {
  set_problem(DriverProblem::Kind::starting, "");
}

void Sampler::set_problem(DriverProblem::Kind kind, std::string text) {
  problem_ = DriverProblem{kind, nvml_evidence(std::move(text))};
}

double Sampler::stalled(unsigned gpu) const {
  return slots_[gpu].waiting_since ? os::Clock::real_uptime() - *slots_[gpu].waiting_since : 0;
}

void Sampler::start_helper(std::vector<unsigned> gpus, bool from_split) {
  last_start_ = round_;
  auto process = os::Spawned::start(sampling_helper_argument);
  if (!process) {
    retire_all(restart_pause);
    return set_problem(DriverProblem::Kind::failed, process.error().message);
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

// The entry stays in the list until bury_ended(), since callers may be walking it.
void Sampler::retire(Helper& helper) {
  if (helper.process.socket() < 0) return;
  epoll_ctl(ready_.get(), EPOLL_CTL_DEL, helper.process.socket(), nullptr);
  helper.process.kill();
  for (const unsigned gpu : helper.gpus) slots_[gpu].waiting_since.reset();
}

void Sampler::retire_all(unsigned pause) {
  for (Helper& helper : helpers_) retire(helper);
  next_start_ = round_ + pause;
}

void Sampler::note_crash(const Helper& helper) {
  if (!helper.started) return set_problem(DriverProblem::Kind::failed, "NVML crashed while it started");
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
    if (helper.process.socket() < 0 || (!helper.ended && !helper.outdated)) continue;
    if (!helper.outdated) note_crash(helper);
    const bool may_loop = round_ - last_start_ < restart_pause && !helper.crash;
    retire_all(may_loop ? restart_pause : 1);
  }
  std::erase_if(helpers_, [this](Helper& helper) {
    if (helper.process.socket() < 0) dying_.push_back(std::move(helper.process));
    return helper.process.socket() < 0;
  });
  std::erase_if(dying_, [](os::Spawned& process) { return process.gone(); });
}

void Sampler::split(Helper& helper, unsigned suspect) {
  std::vector<unsigned> rest = helper.gpus;
  std::erase(rest, suspect);
  // If the rest have stalled again at once, the suspect was not the only one.
  const bool singly = helper.from_split && helper.sampled < helper.gpus.size();
  retire(helper);
  start_helper({suspect}, true);
  if (!singly) return start_helper(std::move(rest), true);
  for (const unsigned gpu : rest) start_helper({gpu}, true);
}

void Sampler::supervise(Helper& helper) {
  if (helper.process.socket() < 0) return;
  if (!helper.started && helper.gpus.empty() && os::Clock::real_uptime() - helper.began > timeout_ * start_factor) {
    set_problem(DriverProblem::Kind::no_answer,
                fmt::format("NVML did not start and count the GPUs within {:g} s", timeout_ * start_factor));
  }
  // One stuck call can hold a lock inside NVML that all other GPUs of the process then wait for.
  const double stall = helper.sampled >= helper.gpus.size() ? std::min(1.5, timeout_ / 2) : timeout_ / 2;
  std::vector<unsigned> waiting;
  std::ranges::copy_if(helper.gpus, std::back_inserter(waiting), [&](unsigned gpu) { return stalled(gpu) > 0; });
  if (waiting.empty()) return;
  std::ranges::stable_sort(waiting, {},
                           [&](unsigned gpu) { return std::pair(!slots_[gpu].outage, slots_[gpu].waiting_since); });
  const bool blocked =
      waiting.size() > 1 && std::ranges::all_of(waiting, [&](unsigned gpu) { return stalled(gpu) > stall; });
  if (helper.started && blocked && dying_.size() < most_stuck_helpers) return split(helper, waiting.front());
  const double limit = helper.started ? timeout_ : timeout_ * start_factor;
  for (const unsigned gpu : waiting) {
    if (stalled(gpu) <= limit) continue;
    slots_[gpu].outage =
        Outage{Outage::Kind::hung,
               nvml_evidence(fmt::format("{} did not return within {:g} s", slots_[gpu].current_call, limit))};
  }
}

// NVML never takes back that a GPU is lost, and a stuck call may never return, so only a new helper sees a recovery.
void Sampler::renew() {
  if (round_ - last_start_ < renewal || !dying_.empty()) return;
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
  const bool waits = std::ranges::any_of(slots_, [](const Slot& slot) { return slot.waiting_since.has_value(); });
  const bool lost = std::ranges::any_of(slots_, [](const Slot& slot) { return !slot.outage && is_lost(slot.gpu); });
  if (!waits && !helpers_.empty() && (helpers_.size() > 1 || lost || (slots_.empty() && helpers_.front().started)))
    retire_all(0);
}

void Sampler::order() {
  receive();
  ++round_;
  renew();
  bury_ended();
  round_open_ = !released_;
  if (helpers_.empty() && !released_ && round_ >= next_start_) {
    if (dying_.size() <= most_stuck_helpers) return start_helper({}, false);
    set_problem(DriverProblem::Kind::no_answer, "earlier helpers are stuck inside the driver, so no more are started");
  }
  const std::string message = wire::encode(wire::Order{round_, clock_.uptime(), read_all_since_});
  for (const Helper& helper : helpers_) {
    if (!helper.started) continue;
    send(helper.process.socket(), message.data(), message.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    for (const unsigned gpu : helper.gpus) {
      Slot& slot = slots_[gpu];
      slot.late = slot.waiting_since.has_value();
      if (!slot.late) slot.waiting_since = os::Clock::real_uptime();
    }
  }
}

bool Sampler::receive() {
  std::array<epoll_event, 16> events{};
  const int count = epoll_wait(ready_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(static_cast<size_t>(std::max(count, 0)))) {
    speaker_ = static_cast<Helper*>(event.data.ptr);
    speaker_->ended = !os::receive_some(speaker_->process.socket(), speaker_->input);
    wire::take_messages(speaker_->input, *this);
  }
  bury_ended();
  for (Helper& helper : helpers_) supervise(helper);
  bury_ended();
  const bool owed =
      std::ranges::any_of(helpers_, [](const Helper& helper) { return helper.gpus.empty() && !helper.started; }) ||
      std::ranges::any_of(slots_, [](const Slot& slot) { return slot.waiting_since && !slot.late; });
  return !owed && std::exchange(round_open_, false);
}

void Sampler::started(wire::Started started) {
  Helper& helper = *speaker_;
  helper.started = true;
  helper.outdated = started.problem || (!helper.gpus.empty() && started.gpu_count != slots_.size());
  if (started.problem) {
    problem_ = std::move(started.problem);
    last_start_ = round_;
  }
  if (helper.outdated) return;
  if (std::exchange(driver_, started.driver) != started.driver || started.gpu_count != slots_.size()) left_out_.clear();
  if (helper.gpus.empty()) {
    // With another count the indexes have moved, so no slot's name can be trusted.
    if (started.gpu_count != slots_.size()) slots_.assign(started.gpu_count, {});
    for (unsigned gpu = 0; gpu < started.gpu_count; ++gpu) helper.gpus.push_back(gpu);
  }
  problem_.reset();
  for (const unsigned gpu : helper.gpus) {
    Slot& slot = slots_[gpu];
    slot.gpu.id.index = gpu;
    slot.waiting_since = os::Clock::real_uptime();
    slot.calls = 0;
    slot.late = slot.outage.has_value();
  }
}

void Sampler::progressed(wire::Progress progress, const std::function<void(Gpu&)>& apply) {
  if (speaker_->outdated || std::ranges::count(speaker_->gpus, progress.index) == 0) return;
  Slot& slot = slots_[progress.index];
  const unsigned made = progress.calls - std::exchange(slot.calls, progress.calls);
  figures_.calls += made;
  const std::string left = std::exchange(slot.current_call, std::move(progress.current_call));
  // A slow call that returns shows that the driver serves the callers of that function in turn.
  const bool in_turn = (made > 0 || progress.finished) && stalled(progress.index) > slow_call;
  for (Slot& other : slots_) {
    if ((in_turn && other.waiting_since && other.current_call == left) || (&other == &slot && made > 0))
      other.waiting_since = os::Clock::real_uptime();
  }
  if (!apply) return;
  const Gpu before = labels_of(slot.gpu);
  if (!progress.finished) {
    Gpu named;
    apply(named);
    if (!before.id.pci) merge(slot.gpu, std::move(named));
    return;
  }
  if (progress.whole) slot.gpu = {};
  apply(slot.gpu);
  keep_labels(slot.gpu, before);
  slot.gpu.id.index = progress.index;
  slot.gpu.sampled = clock_.unix_time();
  slot.fresh_until = os::Clock::real_uptime() + std::max(3 * interval_, std::min(5.0, timeout_));
  slot.waiting_since.reset();
  if (!slot.gpu.outage || (slot.outage && slot.outage->kind != Outage::Kind::crashed)) slot.outage.reset();
  slot.complete_round = progress.complete_round;
  slot.signals_xids = progress.signals_xids;
  speaker_->sampled += progress.whole ? 1 : 0;
}

void Sampler::signalled(wire::SignalledXid xid) {
  if (xid.index < slots_.size() && signals_.size() < most_signals)
    signals_.push_back({slots_[xid.index].gpu.id, xid.code});
}

bool Sampler::has_read(uint64_t round) const {
  return !problem_ &&
         std::ranges::all_of(slots_, [&](const Slot& slot) { return slot.outage || slot.complete_round >= round; });
}

void Sampler::forgive() {
  const auto troubled = [](const Slot& slot) { return slot.outage || is_lost(slot.gpu); };
  if (dying_.size() >= most_stuck_helpers || (left_out_.empty() && std::ranges::none_of(slots_, troubled))) return;
  retire_all(0);
  left_out_.clear();
  for (Slot& slot : slots_) {
    if (troubled(slot)) slot.fresh_until = 0;
    slot.outage.reset();
  }
}

void Sampler::release() {
  retire_all(0);
  bury_ended();
  released_ = true;
  set_problem(DriverProblem::Kind::released, "");
  for (Slot& slot : slots_) slot.fresh_until = 0;
}

void Sampler::resume() {
  if (!std::exchange(released_, false)) return;
  forgive();
  set_problem(DriverProblem::Kind::starting, "");
}

void Sampler::describe(Observation& node) const {
  node.driver = driver_;
  node.driver_problem = problem_;
  node.readings_are_current = true;
  if (!problem_ && slots_.empty())
    node.driver_problem = {DriverProblem::Kind::no_gpus, nvml_evidence("nvmlDeviceGetCount_v2 counts 0 GPUs")};
  node.gpus.resize(slots_.size());
  const double now = os::Clock::real_uptime();
  for (size_t i = 0; i < slots_.size(); ++i) {
    Gpu& gpu = node.gpus[i] = slots_[i].gpu;
    if (!problem_ && !slots_[i].outage && now <= slots_[i].fresh_until) continue;
    withhold_readings(gpu);
    gpu.outage = problem_ ? std::nullopt : slots_[i].outage;
  }
  node.gaps.clear();
  for (const wire::LeftOut& call : left_out_) {
    if (slots_[call.index].outage) continue;
    NotChecked gap{"unreadable", fmt::format("NVML crashes in {}, so that call is left out", call.function)};
    if (std::ranges::count(node.gaps, gap) == 0) node.gaps.push_back(std::move(gap));
  }
}

bool Sampler::signals_xids() const { return !problem_ && std::ranges::any_of(slots_, &Slot::signals_xids); }

SamplerFigures Sampler::figures() {
  bury_ended();
  figures_.helpers = helpers_.size();
  figures_.stuck_helpers = dying_.size();
  return figures_;
}

}  // namespace gpuvigil::nvml
