#pragma once

#include <cstdint>
#include <string>

namespace gpuvigil {

// Something wrong with an input, as opposed to with a GPU.
struct InputProblem {
  std::string source;
  uint64_t line = 0;  // 0 for the whole source.
  std::string message;
  bool unusable = false;  // The source was not judged, or not to its end, so the status is at best `unknown`.
};

}  // namespace gpuvigil
