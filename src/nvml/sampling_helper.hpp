#pragma once

namespace gpuvigil::nvml {

// The one argument with which this program becomes a sampling helper.
inline constexpr const char* sampling_helper_argument = "--nvml-helper";

// The body of that process. It answers each wire::Order with a sample of its GPUs, and passes NVML's Xid events on.
// While a GPU is unfinished, it says ten times a second which call it is in. It ends when its parent does.
[[noreturn]] void run_sampling_helper();

}  // namespace gpuvigil::nvml
