#pragma once

#include "formats/prometheus_text.hpp"
#include "model/gpu.hpp"

namespace gpuvigil::formats {

// Adds the pod and the Slurm job that a series of dcgm-exporter names, each as a workload and as a process with no pid.
void note_workloads(const Series& series, Gpu& gpu);

}  // namespace gpuvigil::formats
