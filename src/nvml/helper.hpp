#pragma once

#include <optional>

namespace gpuvigil::nvml {

// The body of a helper process: loads NVML, reads every GPU on a thread of its own (or just the one), and writes
// wire::HelperMessage to the pipe. While a GPU is unfinished, it says ten times a second which call it is in.
void run_helper(int pipe, std::optional<unsigned> only_gpu);

}  // namespace gpuvigil::nvml
