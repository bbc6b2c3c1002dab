#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/error.hpp"
#include "model/observation.hpp"

// The things that dcgm-exporter has series for, and how it labels them.
namespace gpuvigil::prometheus {

// dcgm-exporter's -d.
struct DeviceChoice {
  char kind = 'f';                // f: each GPU, or its instances if it has any. g: GPUs. i: instances.
  std::vector<unsigned> numbers;  // None for all.
};

Result<DeviceChoice> parse_devices(std::string_view text);

struct Labelling {
  DeviceChoice devices;
  std::string host_label = "Hostname";  // Empty for none.
  bool old_namespace = false;
  bool dashes_in_model = false;
  bool pods = false;
  bool each_sharing_pod = false;
  bool slurm_jobs = false;
};

// The job ids in each file of the job-mapping directory, by its name.
using JobMapping = std::map<std::string, std::vector<std::string>>;
Result<JobMapping> read_job_mapping(const std::string& folder);

struct Entity {
  const Gpu* gpu = nullptr;
  const MigInstance* instance = nullptr;
  std::string labels;
  std::vector<std::string> holders;  // Each of its series stands once with each of these. Never empty.
};

std::vector<Entity> entities_of(const Observation& node, const Labelling& labelling, const JobMapping& jobs);

// What is wrong if the choice names more than the node has. Empty if nothing is.
std::string unmatched_devices(const Observation& node, const DeviceChoice& choice);

// NVML's spelling: 00000000:9A:00.0.
std::string bus_id(const GpuId& id);

}  // namespace gpuvigil::prometheus
