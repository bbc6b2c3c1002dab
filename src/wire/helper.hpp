#pragma once

#include <optional>
#include <string>
#include <variant>

#include "model/error.hpp"
#include "model/observation.hpp"

namespace gpuvigil::wire {

// The source of all evidence that crosses this wire.
inline constexpr const char* nvml_source = "NVML";

// The helper's first message.
struct Started {
  std::string driver;
  unsigned gpu_count = 0;
  std::optional<DriverProblem> problem;
};

// How far the helper is with one GPU, and what it has read since its last message.
struct Progress {
  unsigned index = 0;
  unsigned calls = 0;  // Begun so far. Every helper makes the same calls in the same order.
  std::string current_call;
  bool finished = false;
  Gpu gpu;
};

using HelperMessage = std::variant<Started, Progress>;

// The message behind its length.
std::string encode(const HelperMessage& message);

// Removes the first message from `bytes`. Empty if it has not arrived whole.
Result<std::optional<HelperMessage>> take_message(std::string& bytes);

}  // namespace gpuvigil::wire
