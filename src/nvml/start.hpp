#pragma once

#include "nvml/library.hpp"
#include "wire/helper.hpp"

namespace gpuvigil::nvml {

// Initialises NVML, and says what it found or why it could not.
wire::Started start(const Result<Library>& api);

// Asks an initialised NVML for its version and its number of GPUs.
wire::Started describe_driver(const Library& api);

}  // namespace gpuvigil::nvml
