#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/observation.hpp"

// Between NVML helpers and their parent.
namespace gpuvigil::wire {

// A helper's first message.
struct Started {
  std::string driver;
  unsigned gpu_count = 0;
  std::optional<DriverProblem> problem;
};

// How far a helper is with one GPU.
struct Progress {
  unsigned index = 0;
  unsigned calls = 0;  // Begun so far. Every helper that reads once makes the same calls in the same order.
  std::string current_call;
  bool finished = false;
  bool whole = false;           // The change that comes with it is from an empty GPU.
  uint64_t complete_round = 0;  // The last in which all that can change was read.
  bool signals_xids = false;
};

// An Xid from NVML's events.
struct SignalledXid {
  unsigned index = 0;
  unsigned code = 0;
};

// A function that crashed on a GPU before.
struct LeftOut {
  unsigned index = 0;
  std::string function;

  bool operator==(const LeftOut&) const = default;
};

// Asks a sampling helper for one sample of each of its GPUs.
struct Order {
  uint64_t round = 0;
  double uptime = 0;
  uint64_t read_all_since = 0;  // A GPU whose last complete round is older is read in full.

  // Only the first order's count.
  std::vector<unsigned> gpus;  // None for all.
  std::vector<LeftOut> left_out;
};

// Removes the first order from `bytes`, if it has arrived whole.
std::optional<Order> take_order(std::string& bytes);

// Each is one message behind its length, so they can be joined.
std::string encode(const Order& order);
std::string encode(const Started& started);
std::string encode(const SignalledXid& xid);
std::string encode(const Progress& progress);
std::string encode_outdated();

// With how `now` differs from `sent`, which then equals it.
std::string encode(const Progress& progress, const Gpu& now, Gpu& sent);

// The last words of a helper. It is safe in a signal handler, and the result points into `buffer`.
std::string_view encode_crash(std::array<char, 128>& buffer, unsigned index, std::string_view function);

class HelperListener {
 public:
  virtual ~HelperListener() = default;

  virtual void started(Started started) = 0;

  // `apply` makes the change that came with it to a GPU. It is empty if none came.
  virtual void progressed(Progress progress, const std::function<void(Gpu&)>& apply) = 0;

  virtual void signalled(SignalledXid /*xid*/) {}
  virtual void crashed(const LeftOut& /*call*/) {}

  // The driver or its GPUs have changed, and only a new helper can see how.
  virtual void outdated() {}
};

// Removes the messages that have arrived whole from `bytes`, and tells the listener. A damaged one is dropped.
void take_messages(std::string& bytes, HelperListener& listener);

}  // namespace gpuvigil::wire
