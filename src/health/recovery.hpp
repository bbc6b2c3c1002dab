#pragma once

#include <string_view>

#include "model/finding.hpp"

namespace gpuvigil::health {

// The driver's recovery action, which Xid 154 and NVML number alike.
struct Recovery {
  Response response;
  std::string_view request;  // Follows "asks for".
};

inline constexpr unsigned recovery_none = 0;
inline constexpr unsigned recovery_reboot = 2;  // The driver copies it to every GPU.
inline constexpr unsigned recovery_imex = 5;    // About a fabric service, not the GPU.

constexpr Recovery recovery_for(unsigned action) {
  switch (action) {
    case recovery_none: return {{Severity::info, Action::none}, "nothing"};
    case 1: return {{Severity::critical, Action::reset_gpu}, "a reset"};
    case recovery_reboot: return {{Severity::critical, Action::reboot_node}, "a reboot of the node"};
    case 3: return {{Severity::warning, Action::restart_app}, "an end to peer-to-peer traffic"};
    case 4: return {{Severity::warning, Action::reset_gpu}, "a reset once the running jobs end"};
    case recovery_imex: return {{Severity::warning, Action::inspect}, "a recovery of the IMEX domain"};
    default: return {{Severity::warning, Action::inspect}, "a recovery action that gpuvigil does not know"};
  }
}

// A request that stands on this many GPUs is one finding about the node.
constexpr bool is_about_node(unsigned action, size_t gpus) {
  return action == recovery_imex || (action == recovery_reboot && gpus > 1);
}

}  // namespace gpuvigil::health
