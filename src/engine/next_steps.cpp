#include "engine/next_steps.hpp"

#include <fmt/core.h>

#include "health/rule.hpp"

namespace gpuvigil::engine {
namespace {

Step save_evidence() { return {"Save the evidence first", "sudo nvidia-bug-report.sh"}; }

std::vector<Step> reset_steps(const Gpu* gpu, bool watched) {
  const Step reboot{"If the reset is refused, as it is in many virtual machines, reboot", "sudo systemctl reboot"};
  if (watched && gpu == nullptr)
    return {{"Move the jobs off the node, then reset all GPUs and switches", "sudo gpuvigil reset -i all"}, reboot};
  if (watched && !gpu->id.anonymous())
    return {{"Move the jobs off it, then reset it. This names whatever else is in the way",
             "sudo gpuvigil reset" + health::smi_selector(gpu->id)},
            reboot};
  // Saved output may be of a machine that has no gpuvigil.
  const std::string device = gpu != nullptr && gpu->minor_number ? std::to_string(*gpu->minor_number) : "*";
  std::vector<Step> steps{{"Stop everything that holds the GPU, monitors and nvidia-persistenced too",
                           "sudo fuser -v /dev/nvidia" + device}};
  const std::string reset = "sudo nvidia-smi --gpu-reset";
  if (gpu == nullptr) {
    steps.push_back(
        {"Stop Fabric Manager, then reset all GPUs and switches",
         "sudo systemctl stop nvidia-fabricmanager && " + reset + "; sudo systemctl start nvidia-fabricmanager"});
  } else if (gpu->id.anonymous()) {
    // With no selector the command would reset every GPU.
    steps.push_back({"Find out which GPU it is, and get the command that resets it", "sudo gpuvigil check"});
  } else {
    steps.push_back({gpu->mig_instances.empty() ? "Reset it" : "Reset it, which also removes its MIG instances",
                     reset + health::smi_selector(gpu->id)});
  }
  steps.push_back(reboot);
  return steps;
}

}  // namespace

std::vector<Step> steps_for(Action action, const Gpu* gpu, bool watched, bool returned) {
  switch (action) {
    case Action::none: return {};
    case Action::watch: return {{"Nothing for now. See whether it comes back", "sudo gpuvigil check"}};
    case Action::restart_app:
      return {{"Restart the program. The GPU can stay in service"},
              {"If the same program fails again, look for its bug", "compute-sanitizer PROGRAM"}};
    case Action::inspect: return {{"Collect a report, and have the hardware looked at", "sudo nvidia-bug-report.sh"}};
    case Action::reset_gpu: return reset_steps(gpu, watched);
    case Action::reboot_node:
      return {save_evidence(),
              {"Move the jobs off the node, then reboot it", "sudo systemctl reboot"},
              {returned ? "This fault was logged before, so have the hardware looked at. Check again after the boot"
                        : "Check again after the boot. If the fault returns, have the hardware looked at",
               "sudo gpuvigil check"}};
    case Action::replace_gpu:
      return {save_evidence(),
              {"Keep jobs off the GPU, and open a case with the vendor, giving its serial number",
               fmt::format("nvidia-smi --query-gpu=name,serial,uuid --format=csv{}",
                           gpu != nullptr ? health::smi_selector(gpu->id) : "")}};
  }
  return {};
}

}  // namespace gpuvigil::engine
