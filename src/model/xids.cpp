#include "model/xids.hpp"

#include <algorithm>
#include <array>

namespace gpuvigil {
namespace {

using enum XidFamily;

constexpr Response ignore{Severity::info, Action::none};
constexpr Response notice{Severity::info, Action::watch};
constexpr Response restart{Severity::info, Action::restart_app};
constexpr Response watch{Severity::warning, Action::watch};
constexpr Response contained{Severity::warning, Action::restart_app};
constexpr Response inspect{Severity::warning, Action::inspect};
constexpr Response reset_soon{Severity::warning, Action::reset_gpu};
constexpr Response reset{Severity::critical, Action::reset_gpu};
constexpr Response reboot{Severity::critical, Action::reboot_node};
constexpr Response replace{Severity::critical, Action::replace_gpu};

// The responses follow NVIDIA's Xid catalog. Where it names none (above 161, and codes that only GPUs before Ampere
// log), they are judged from the unit at fault. Those of 144 to 150 apply to a line that has lost its detail.
constexpr std::array xids{
    XidInfo{8, application, restart, "stopped work that did not finish in time",
            "A kernel ran past the watchdog, or its channel stalled."},
    XidInfo{11, application, restart, "was given work for a graphics unit that it lacks"},
    XidInfo{13, application, restart, "stopped a program after a graphics engine exception",
            "Usually an address out of range or an illegal instruction. Suspect the hardware if different programs "
            "fault on the same GPC and TPC."},
    XidInfo{14, informational, ignore, "logged a test error that software raised on purpose"},
    XidInfo{16, engine, inspect, "timed out waiting for a display refresh"},
    XidInfo{19, engine, inspect, "missed a display notification"},
    XidInfo{20, engine, watch, "rejected a software command for its MPEG engine"},
    XidInfo{21, engine, watch, "rejected a software command for its motion estimation engine"},
    XidInfo{22, engine, watch, "rejected a software command for its video processor"},
    XidInfo{23, informational, ignore, "turned on the logging of channel recovery"},
    XidInfo{25, application, restart, "rejected an illegal notification request from a program"},
    XidInfo{27, engine, inspect, "had an error in its video processor"},
    XidInfo{28, engine, inspect, "had an error in its second video processor"},
    XidInfo{29, engine, inspect, "had an error in its bitstream processor"},
    XidInfo{31, application, restart, "stopped a program after a memory page fault",
            "Usually an invalid pointer. Suspect the hardware if only this GPU faults, across different programs."},
    XidInfo{32, application, restart, "received a corrupt command stream",
            "If it returns under different programs, look at the PCIe link and the host memory."},
    XidInfo{33, engine, inspect, "had an error in its security engine"},
    XidInfo{34, engine, inspect, "had an error in its video bitstream decoder"},
    XidInfo{35, engine, inspect, "had an error in its video picture decoder"},
    XidInfo{36, engine, inspect, "had an error in its video post-processor"},
    XidInfo{37, firmware, notice, "sent its context firmware a command that the firmware lacks"},
    XidInfo{38, firmware, watch, "had a watchdog timeout in its context firmware",
            "NVIDIA rates it harmless by itself; some monitors reboot for it."},
    XidInfo{39, application, restart, "stopped a transfer on copy engine 0"},
    XidInfo{40, application, restart, "stopped a transfer on copy engine 1"},
    XidInfo{41, application, restart, "stopped a transfer on copy engine 2"},
    XidInfo{42, engine, inspect, "had an error in its video image compositor"},
    XidInfo{43, application, restart, "closed a program's channel after the program's own fault",
            "The GPU stays healthy. An Xid just before this one names the fault."},
    XidInfo{44, engine, watch, "had a graphics fault while switching between programs",
            "NVIDIA rates it harmless by itself; some monitors reboot for it."},
    XidInfo{45, informational, ignore, "tore down a program's channels",
            "It follows another Xid or an ordinary kill, one line for each channel."},
    XidInfo{46, engine, reset, "stopped processing work"},
    XidInfo{47, application, restart, "stopped a task on video encoder 0"},
    XidInfo{48, memory, reset, "had an uncorrectable memory error",
            "The program that used the memory has lost data. The reset takes the bad cells out of use."},
    XidInfo{54, power, inspect, "lacks auxiliary power and runs at reduced clocks"},
    XidInfo{58, memory, inspect, "found its video memory unstable"},
    XidInfo{59, firmware, reset, "had an error in its power management controller"},
    XidInfo{60, application, restart, "stopped a task on its SEC2 security engine"},
    XidInfo{61, firmware, reset, "hit a breakpoint in its power management controller"},
    XidInfo{62, firmware, reset, "halted its power management controller"},
    XidInfo{63, memory, reset_soon, "queued a memory repair that waits for a reset"},
    XidInfo{64, memory, replace, "could not record a memory repair",
            "Confirm it with the remapping failure flag before you return the card."},
    XidInfo{65, application, restart, "stopped a task on video encoder 1"},
    XidInfo{66, engine, notice, "refused a register access by its context firmware"},
    XidInfo{67, engine, notice, "failed a consistency check in its context firmware"},
    XidInfo{68, application, restart, "stopped a task on video decoder 0"},
    XidInfo{69, application, restart, "rejected an invalid graphics or compute command"},
    XidInfo{70, application, restart, "stopped a transfer on copy engine 3"},
    XidInfo{71, application, restart, "stopped a transfer on copy engine 4"},
    XidInfo{72, application, restart, "stopped a transfer on copy engine 5"},
    XidInfo{73, application, restart, "stopped a task on video encoder 2"},
    XidInfo{74, nvlink, reset, "had an NVLink error",
            "The fault can be at the other end of the link, so look at the peer GPU or switch too."},
    XidInfo{75, application, restart, "stopped a transfer on copy engine 6"},
    XidInfo{76, application, restart, "stopped a transfer on copy engine 7"},
    XidInfo{77, application, restart, "stopped a transfer on copy engine 8"},
    XidInfo{78, engine, inspect, "could not start a virtual GPU",
            "The guest and host drivers do not match. Update one of them."},
    XidInfo{79, bus, reboot, "fell off the bus",
            "The driver can no longer reach it over PCIe, so a reset cannot work."},
    XidInfo{80, bus, restart, "received a command stream with a bad checksum"},
    XidInfo{81, engine, inspect, "had an error in its VGA subsystem"},
    XidInfo{82, application, restart, "stopped a task on JPEG decoder 0"},
    XidInfo{83, application, restart, "stopped a task on video decoder 1"},
    XidInfo{84, application, restart, "stopped a task on video decoder 2"},
    XidInfo{85, application, restart, "stopped a transfer on copy engine 9"},
    XidInfo{86, application, restart, "stopped a task on optical flow engine 0"},
    XidInfo{87, informational, ignore, "sent a driver telemetry report"},
    XidInfo{88, application, restart, "stopped a task on video decoder 3"},
    XidInfo{89, application, restart, "stopped a task on video decoder 4"},
    XidInfo{90, memory, inspect, "had an error in its level 2 cache"},
    XidInfo{92, memory, watch, "is correcting memory errors at a high rate",
            "No data is lost, but a storm of corrections slows the GPU and its monitoring."},
    XidInfo{93, firmware, watch, "has worn out the erase budget of its InfoROM"},
    XidInfo{94, memory, contained, "had an uncorrectable memory error, contained to one program",
            "Other programs on the GPU are unharmed."},
    XidInfo{95, memory, reset, "had an uncorrectable memory error that it could not contain",
            "Every program on the GPU may have lost data."},
    XidInfo{96, application, restart, "stopped a task on video decoder 5"},
    XidInfo{97, application, restart, "stopped a task on video decoder 6"},
    XidInfo{98, application, restart, "stopped a task on video decoder 7"},
    XidInfo{99, application, restart, "stopped a task on JPEG decoder 1"},
    XidInfo{100, application, restart, "stopped a task on JPEG decoder 2"},
    XidInfo{101, application, restart, "stopped a task on JPEG decoder 3"},
    XidInfo{102, application, restart, "stopped a task on JPEG decoder 4"},
    XidInfo{103, application, restart, "stopped a task on JPEG decoder 5"},
    XidInfo{104, application, restart, "stopped a task on JPEG decoder 6"},
    XidInfo{105, application, restart, "stopped a task on JPEG decoder 7"},
    XidInfo{106, informational, ignore, "logged a test message from the management controller"},
    XidInfo{107, informational, ignore, "logged a silent test message from the management controller"},
    XidInfo{108, nvlink, notice, "could not translate an address in a peer's memory"},
    XidInfo{109, engine, reset_soon, "timed out while switching between programs",
            "NVIDIA advises a reset, while its Kubernetes device plugin blames the program; hence only a warning."},
    XidInfo{110, firmware, reset, "locked itself after a security fault"},
    XidInfo{119, firmware, reset, "got no answer from its GSP firmware",
            "The process named is whichever called next, often a monitor."},
    XidInfo{120, firmware, reset, "had a crash in its GSP firmware"},
    XidInfo{121, nvlink, notice, "corrected errors on its chip-to-chip link to the CPU"},
    XidInfo{122, firmware, inspect, "could not read its flash memory"},
    XidInfo{123, firmware, inspect, "could not write its flash memory"},
    XidInfo{124, firmware, inspect, "could not erase its flash memory"},
    XidInfo{125, firmware, inspect, "found an error in the file system of its InfoROM"},
    XidInfo{126, application, restart, "stopped a transfer on copy engine 10"},
    XidInfo{127, application, restart, "stopped a transfer on copy engine 11"},
    XidInfo{128, application, restart, "stopped a transfer on copy engine 12"},
    XidInfo{129, application, restart, "stopped a transfer on copy engine 13"},
    XidInfo{130, application, restart, "stopped a transfer on copy engine 14"},
    XidInfo{131, application, restart, "stopped a transfer on copy engine 15"},
    XidInfo{132, application, restart, "stopped a transfer on copy engine 16"},
    XidInfo{133, application, restart, "stopped a transfer on copy engine 17"},
    XidInfo{134, application, restart, "stopped a transfer on copy engine 18"},
    XidInfo{135, application, restart, "stopped a transfer on copy engine 19"},
    XidInfo{136, nvlink, reset, "could not train an NVLink"},
    XidInfo{137, nvlink, notice, "refused an access over NVLink that lacked the privilege",
            "Usually a program's illegal access to a peer's memory."},
    XidInfo{138, engine, inspect, "had an error in its deep learning accelerator"},
    XidInfo{139, application, restart, "stopped a task on optical flow engine 1"},
    XidInfo{140, memory, reset, "had an uncorrectable memory error that the driver could not handle"},
    XidInfo{141, application, ignore, "reported a fault on its fast submission path"},
    XidInfo{142, application, restart, "stopped a task on video encoder 3"},
    XidInfo{143, firmware, reset, "failed to initialise"},
    XidInfo{144, nvlink, inspect, "had an NVLink error in the interface to the GPU core"},
    XidInfo{145, nvlink, inspect, "had an NVLink error in the routing layer"},
    XidInfo{146, nvlink, inspect, "had an NVLink error in the transport layer"},
    XidInfo{147, nvlink, inspect, "had an NVLink error in the trace unit"},
    XidInfo{148, nvlink, inspect, "had an NVLink error in the port controller"},
    XidInfo{149, nvlink, inspect, "had an NVLink error in the link and physical layer"},
    XidInfo{150, nvlink, inspect, "had an NVLink error in the management processor"},
    XidInfo{151, engine, reboot, "could not rotate its confidential computing keys",
            "Restart the virtual machine that holds the GPU."},
    XidInfo{152, engine, notice, "had an address fault in its deep learning accelerator"},
    XidInfo{153, engine, notice, "had a timeout in its deep learning accelerator"},
    XidInfo{154, informational, ignore, "had its recovery action changed by the driver",
            "It reports on another fault. The number after \"to\" decides: 1 and 4 ask for a reset, 2 for a reboot, 3 "
            "to stop peer traffic, 5 to recover the IMEX domain, and 0 withdraws the request."},
    XidInfo{155, nvlink, reset, "had an NVLink taken down by software"},
    XidInfo{156, memory, reset_soon, "retired a faulty compute unit, which takes effect at a reset"},
    XidInfo{157, memory, watch, "has no spare left to replace a faulty compute unit"},
    XidInfo{158, engine, reset, "had a fatal internal timeout"},
    XidInfo{159, nvlink, watch, "had a protocol error on its chip-to-chip link",
            "It usually echoes a fault elsewhere. Look for unified memory errors in the log."},
    XidInfo{160, memory, reset_soon, "queued the repair of a memory channel, which waits for a reset"},
    XidInfo{161, memory, watch, "could not repair a memory channel"},
    XidInfo{162, power, ignore, "turned its power smoothing circuit back on"},
    XidInfo{163, power, watch, "turned its power smoothing circuit off"},
    XidInfo{164, power, notice, "has a power smoothing circuit near the end of its life"},
    XidInfo{165, power, watch, "has a worn-out power smoothing circuit"},
    XidInfo{166, nvlink, reset, "had an encryption error on an NVLink"},
    XidInfo{167, bus, reboot, "had a fatal PCIe timeout"},
    XidInfo{168, memory, inspect, "runs with less memory than it was built with"},
    XidInfo{169, firmware, reset, "halted its SEC2 security processor"},
    XidInfo{170, nvlink, watch, "had a security error on an NVLink"},
    XidInfo{171, memory, reset, "had an uncorrectable error in DRAM", "It adds detail to Xid 48."},
    XidInfo{172, memory, reset, "had an uncorrectable error in SRAM",
            "It adds detail to Xid 48. The SRAM threshold flag tells whether the card must go."},
    XidInfo{173, nvlink, reboot, "lost its chip-to-chip link to the CPU"},
    XidInfo{174, application, restart, "ended a program whose channel had to be reset"},
    XidInfo{175, memory, reset_soon, "had an error in its memory subsystem"},
    XidInfo{176, bus, watch, "saw too many correctable PCIe errors"},
    XidInfo{177, memory, reset_soon, "queued the repair of a memory bank, which waits for a reset"},
    XidInfo{182, bus, reboot, "failed a PCIe reset"},
};
static_assert(std::ranges::is_sorted(xids, {}, &XidInfo::code));

}  // namespace

std::span<const XidInfo> all_xids() { return xids; }

const XidInfo* find_xid(unsigned code) {
  const auto* found = std::ranges::lower_bound(xids, code, {}, &XidInfo::code);
  return found != xids.end() && found->code == code ? found : nullptr;
}

std::string_view causes(XidFamily family) {
  switch (family) {
    case application: return "A bug in the program, nearly always. Rarely the driver or the hardware.";
    case memory: return "Failing cells in the GPU's memory or caches, or a one-off upset.";
    case firmware: return "A bug in the driver or the GPU's firmware, or marginal hardware if one GPU repeats it.";
    case bus: return "Power delivery, overheating, a badly seated card or riser, or a failing GPU or mainboard.";
    case nvlink: return "Poor signal on a link, a badly seated board, bridge or cable, or a fault in the peer.";
    case power: return "The power cables, the power supply, or the power circuits on the board.";
    case engine: return "The driver or a program, or the hardware if one GPU repeats it.";
    case informational: return "None of its own: the driver is reporting on something else.";
  }
  return {};
}

}  // namespace gpuvigil
