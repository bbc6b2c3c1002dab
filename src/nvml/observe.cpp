#include "nvml/observe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <utility>

#include "nvml/helper.hpp"
#include "os/child.hpp"
#include "wire/helper.hpp"

namespace gpuvigil::nvml {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// One stuck call can hold a lock inside NVML that every other thread then waits for. So a GPU that has stalled this
// long gets a process of its own.
constexpr auto stall = 700ms;

// A call that returns after this long shows a driver that is slow but alive, and serves its callers in turn.
constexpr auto slow_call = 250ms;

struct Slot {
  Gpu gpu;
  unsigned calls = 0;
  std::string current_call;
  Clock::time_point advanced;  // When `calls` last rose.
  Clock::time_point deadline;
  const os::Child* own_helper = nullptr;
  bool finished = false;
};

class Supervisor {
 public:
  explicit Supervisor(std::chrono::milliseconds timeout) : timeout_(timeout) {}

  Observation run() {
    if (const auto first = start_helper(std::nullopt); !first)
      return give_up(DriverProblem::Kind::failed, first.error().message);
    const auto deadline = Clock::now() + timeout_ + 1s;
    while (!started_) {
      if (helpers_.front().ended()) return give_up(DriverProblem::Kind::failed, "NVML crashed while it started");
      if (Clock::now() > deadline)
        return give_up(DriverProblem::Kind::no_answer,
                       fmt::format("nvmlInit_v2 did not return within {}", seconds(timeout_ + 1s)));
      receive();
    }
    while (!std::ranges::all_of(slots_, &Slot::finished)) {
      receive();
      for (unsigned index = 0; index < slots_.size(); ++index) supervise(index);
    }
    for (Slot& slot : slots_) node_.gpus.push_back(std::move(slot.gpu));
    return std::move(node_);
  }

 private:
  static std::string seconds(std::chrono::milliseconds time) {
    return fmt::format("{:g} s", static_cast<double>(time.count()) / 1000);
  }

  static Observation give_up(DriverProblem::Kind kind, std::string text) {
    return {.driver_problem = DriverProblem{kind, {.source = wire::nvml_source, .text = std::move(text)}}};
  }

  Result<const os::Child*> start_helper(std::optional<unsigned> only_gpu) {
    auto child = os::Child::start([only_gpu](int pipe) { run_helper(pipe, only_gpu); });
    if (!child) return std::unexpected(child.error());
    return &helpers_.emplace_back(std::move(*child));
  }

  void receive() {
    std::vector<os::Child*> children;
    for (os::Child& child : helpers_) children.push_back(&child);
    os::Child::wait_for_any(children, 20ms);
    for (os::Child& child : helpers_) {
      // A damaged message is dropped, and its GPU then runs into its deadline.
      while (auto message = wire::take_message(child.output()).value_or(std::nullopt)) {
        std::visit([this](auto& body) { apply(std::move(body)); }, *message);
      }
    }
  }

  void apply(wire::Started started) {
    if (std::exchange(started_, true)) return;
    node_.driver = std::move(started.driver);
    node_.driver_problem = std::move(started.problem);
    const auto now = Clock::now();
    for (unsigned index = 0; index < started.gpu_count; ++index) {
      slots_.push_back({.gpu = {.id = {.index = index}}, .advanced = now, .deadline = now + timeout_});
    }
  }

  void apply(wire::Progress progress) {
    if (progress.index >= slots_.size() || slots_[progress.index].finished) return;
    Slot& slot = slots_[progress.index];
    merge(slot.gpu, std::move(progress.gpu));
    slot.finished = progress.finished;
    if (progress.calls <= slot.calls && !progress.finished) return;
    const auto now = Clock::now();
    if (now - slot.advanced > slow_call) {
      for (Slot& other : slots_) other.deadline = now + timeout_;
    }
    slot.calls = progress.calls;
    slot.current_call = std::move(progress.current_call);
    slot.advanced = now;
    slot.deadline = now + timeout_;
  }

  void supervise(unsigned index) {
    Slot& slot = slots_[index];
    if (slot.finished) return;
    const auto now = Clock::now();
    const bool first_ended = helpers_.front().ended();
    const bool others_wait = std::ranges::count(slots_, false, &Slot::finished) > 1;
    if (slot.own_helper == nullptr && (first_ended || (others_wait && now - slot.advanced > stall))) {
      slot.own_helper = start_helper(index).value_or(&helpers_.front());
    } else if (first_ended && slot.own_helper->ended()) {
      abandon(slot, Outage::Kind::crashed, "NVML crashed while it read this GPU");
    } else if (now > slot.deadline) {
      abandon(slot, Outage::Kind::hung,
              fmt::format("{} did not return within {}", slot.current_call, seconds(timeout_)));
    }
  }

  static void abandon(Slot& slot, Outage::Kind kind, std::string text) {
    slot.gpu.outage = Outage{kind, {.source = wire::nvml_source, .text = std::move(text)}};
    slot.finished = true;
  }

  std::chrono::milliseconds timeout_;
  std::list<os::Child> helpers_;  // The first reads every GPU.
  std::vector<Slot> slots_;
  Observation node_;
  bool started_ = false;
};

}  // namespace

Observation observe(std::chrono::milliseconds timeout) {
  Observation node = Supervisor(timeout).run();
  node.readings_are_current = true;
  return node;
}

}  // namespace gpuvigil::nvml
