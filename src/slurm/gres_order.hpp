#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu.hpp"

namespace gpuvigil::slurm {

// What one of Slurm's GPU indexes stands for. The GPU is null where gres.conf names one that is not there.
struct GresSlot {
  const Gpu* gpu = nullptr;
  std::optional<unsigned> gpu_instance;
};

// Empty if none is found in the usual places.
std::string read_gres_conf(const std::filesystem::path& root);

// Slurm numbers GPUs in the order of gres.conf's device files, or in NVML's where it asks NVML. None if the file does
// not say which, and the two differ.
std::optional<std::vector<GresSlot>> gres_order(std::string_view gres_conf, std::string_view node,
                                                const std::vector<Gpu>& gpus);

}  // namespace gpuvigil::slurm
