// What each cause means, and what to do about it.
#include "health/rule.hpp"
#include "stragglers/wording.hpp"

namespace gpuvigil::stragglers {

std::string_view explanation(Cause cause) {
  switch (cause) {
    case Cause::unexplained_clock: return "No flag says what holds it down.";
    case Cause::sw_thermal: return "Heat holds it down: the driver's thermal slowdown.";
    case Cause::hw_thermal: return "Heat holds it down: the hardware's thermal slowdown.";
    case Cause::power_brake: return "The power brake holds it down.";
    case Cause::hw_slowdown: return "A hardware slowdown holds it down.";
    case Cause::power_limit: return "Its power limit is set lower than its peers'.";
    case Cause::applications_clock: return "Its clocks are set lower than its peers'.";
    case Cause::power_cap:
      return "The same power cap holds it down further than its peers, which is harmless if its work is heavier.";
    case Cause::pcie_link: return "Its PCIe link is degraded or flapping.";
    case Cause::nvlink: return "One of its NVLinks is degraded or flapping.";
    case Cause::infiniband: return "The port, its cable or the switch is at fault, and no GPU.";
    case Cause::long_compute:
      return "Only the job's own timings show it. The GPU or its host may be slow, or the rank may have more to do.";
    case Cause::host: return "The GPU is not at fault: it waits for input, for the disk or for a CPU that others use.";
    case Cause::hung: return "No GPU is blamed. A rank may have died or be stuck, or the ranks' collectives differ.";
    case Cause::heavy_stage: return "That is how the model is divided, and no GPU is at fault.";
    case Cause::uneven_steps: return "Uneven sequence lengths do that, and no GPU is at fault.";
    case Cause::heavy_work: return "A heavy pipeline stage or a hot expert does that, and no GPU is at fault.";
  }
  return {};
}

std::vector<Step> steps_for(Cause cause, const std::optional<GpuId>& gpu) {
  const std::string selector = gpu ? health::smi_selector(*gpu) : "";
  const Step look{"See what holds the clock down", "nvidia-smi -q -d PERFORMANCE,CLOCK,TEMPERATURE,POWER" + selector};
  const Step move{"If it lasts, restart the job from a checkpoint without this node"};
  // With no selector these would change every GPU.
  const auto change = [&](const std::string& option) {
    return selector.empty() ? "" : "sudo nvidia-smi" + selector + option;
  };
  switch (cause) {
    case Cause::sw_thermal:
    case Cause::hw_thermal:
      return {look, {"Have its cooling looked at: the airflow, the fans and the heat sink"}, move};
    case Cause::power_brake:
    case Cause::hw_slowdown: return {look, {"Have the node's power supplies and its BMC's log looked at"}, move};
    case Cause::power_limit: return {look, {"If that is not intended, give it its peers' limit", change(" -pl WATTS")}};
    case Cause::applications_clock:
      return {look,
              {"If that is not intended, reset its application clocks", change(" -rac")},
              {"And unlock its clocks", change(" -rgc")}};
    case Cause::unexplained_clock:
    case Cause::power_cap: return {look, move};
    case Cause::pcie_link:
      return {{"See the link's state and its replays", "nvidia-smi -q" + selector + " | grep -A40 'GPU Link Info'"},
              {"If it lasts, power off and reseat the card and its riser"}};
    case Cause::nvlink:
      return {{"See which link is down", "nvidia-smi nvlink -s" + selector},
              {"See which has errors", "nvidia-smi nvlink -e" + selector},
              move};
    case Cause::infiniband:
      return {{"See the port's state and rate", "ibstat"}, {"Have its cable and its transceivers looked at"}, move};
    case Cause::long_compute:
      return {{"See whether that rank's GPU is held down", "gpuvigil check"},
              {"Run the rank on another GPU. If it stays slow, look at what it does that the others do not"}};
    case Cause::host:
      return {{"See what the rank's process waits for", "py-spy dump --pid PID"},
              {"See whether the node's CPUs or disks are short", "cat /proc/pressure/cpu /proc/pressure/io"}};
    case Cause::hung:
      return {{"See where each rank is, and which differs", "py-spy dump --pid PID"},
              {"Restart the job from its last checkpoint"}};
    case Cause::heavy_stage:
    case Cause::heavy_work: return {{"Divide the work more evenly among the ranks"}};
    case Cause::uneven_steps: return {{"Pack or sort the samples, so that each rank gets as many tokens in a step"}};
  }
  return {};
}

}  // namespace gpuvigil::stragglers
