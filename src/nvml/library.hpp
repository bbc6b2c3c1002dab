#pragma once

#include <string>

#include "model/error.hpp"
#include "model/reading.hpp"
#include "nvml/abi.hpp"

namespace gpuvigil::nvml {

template <typename Signature>
struct Function;

// A symbol that the driver may lack, in which case calling it gives error_function_not_found.
template <typename... Parameters>
struct Function<Code(Parameters...)> {
  const char* name;
  Code (*pointer)(Parameters...) = nullptr;

  Code operator()(Parameters... arguments) const { return pointer ? pointer(arguments...) : error_function_not_found; }
};

// libnvidia-ml.so.1, which stays loaded until the process ends. Only a helper process may load it.
struct Library {
#define FUNCTION(symbol, ...) Function<Code(__VA_ARGS__)> symbol{#symbol};
#include "nvml/functions.def"
#undef FUNCTION

  static Result<Library> load();
};

// "nvmlDeviceGetFanSpeed returned NVML_ERROR_UNKNOWN".
std::string describe(const char* function, Code code);

inline Evidence nvml_evidence(std::string text) {
  return {.source = std::string(nvml_source), .text = std::move(text)};
}

// What an error means for the reading that was asked for.
Missing missing_for(Code code);

}  // namespace gpuvigil::nvml
