#include "model/sxids.hpp"

#include <algorithm>
#include <array>

namespace gpuvigil {
namespace {

// The thousands of a code name the part of the switch.
std::string_view unit_of(unsigned code) {
  if (code == sxid_overheating || code == sxid_cooled) return "thermal protection";
  switch (code / 1000) {
    case 10: return "host interface";
    case 11: return "ingress of a port";
    case 12: return "egress of a port";
    case 14: return "request tracking of a port";
    case 15: return "routing of a port";
    case 19: return "transaction layer of a link";
    case 20: return "data and physical layer of a link";
    case 22: return "link controller";
    case 23: return "crossbar";
    case 24: return "source tracking of a port";
    default: return "switch";
  }
}

constexpr std::array never_fatal{11004U, 11012U, 11021U, 11022U, 11023U, 12021U, 12023U, 12028U, 15008U,
                                 15011U, 19049U, 19055U, 19057U, 19059U, 19062U, 19065U, 19068U, 19071U,
                                 19084U, 20001U, 20009U, 20012U, 22013U, 24001U, 24002U, 24003U};

}  // namespace

SxidInfo describe_sxid(unsigned code) {
  return {.unit = unit_of(code),
          .fatal = std::ranges::find(never_fatal, code) == never_fatal.end(),
          .needs_reboot =
              code == 10003 || code == 12020 || code == 22003 || code == 22011 || (code >= 23001 && code <= 23017)};
}

}  // namespace gpuvigil
