#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/fields.hpp"
#include "model/pci.hpp"
#include "model/readings.hpp"
#include "model/workload.hpp"

namespace gpuvigil {

// The labels of a GPU. A source gives any of them, or none.
struct GpuId {
  std::optional<unsigned> index;  // NVML's, which is neither the minor number nor CUDA's order.
  std::string uuid;               // Empty, or as parse_uuid returned it.
  std::optional<PciAddress> pci;
  unsigned position = 0;  // From 0, among the GPUs that a source lists without any label.

  bool anonymous() const { return !index && uuid.empty() && !pci; }
  bool operator==(const GpuId&) const = default;
};

// By PCI address, else UUID, else index: the best label that both have decides. The address comes first because
// tickets often have every UUID blanked to the same one.
bool same_gpu(const GpuId& a, const GpuId& b);

// "GPU 5", or the next best label.
std::string label(const GpuId& id);

// Empty unless `text` is GPU- or MIG- followed by letters, digits and dashes. The result is safe in a command.
std::string parse_uuid(std::string_view text);

struct Process {
  std::optional<unsigned> pid;  // None for a pod or job that an exporter names.
  std::string name;
  std::optional<double> memory_mib;
  std::optional<unsigned> gpu_instance;
  std::string user;
  std::string command;
  std::string container;         // Its id.
  std::optional<unsigned> rank;  // By its own environment, like the world size.
  std::optional<unsigned> world_size;
  std::string far_cpus;  // The CPUs that it may run on, as "32-63", if none is on its GPU's NUMA node.

  bool operator==(const Process&) const = default;
};

// Takes over what /proc said of the same process.
void describe_as(Process& process, const Process& known);

// Where a GPU instance lies, in its GPU's slices of memory.
struct MigPlacement {
  unsigned start = 0;
  unsigned size = 0;

  bool operator==(const MigPlacement&) const = default;
};

struct MigInstance {
  std::optional<unsigned> index;
  std::optional<unsigned> gpu_instance;
  std::optional<unsigned> compute_instance;
  std::string profile;
  std::string uuid;
  std::optional<double> memory_used_mib;
  std::optional<double> memory_total_mib;
  std::map<Field, double> activity;  // The profiling fields of its GPU instance.
  std::optional<MigPlacement> placement;

  bool operator==(const MigInstance&) const = default;
};

struct NvLink {
  std::optional<bool> active;
  std::optional<double> gigabytes_per_second;
  std::optional<double> replay_errors;
  std::optional<double> recovery_errors;
  std::optional<double> crc_errors;
  Evidence evidence;

  bool operator==(const NvLink&) const = default;
};

// Why a GPU as a whole could not be read.
struct Outage {
  enum class Kind : uint8_t {
    lost,           // The driver says so.
    no_handle,      // The driver cannot open it and gives no clear reason.
    hung,           // A call did not return.
    off_bus,        // Its PCI configuration space reads as all ones.
    not_in_driver,  // It is on the bus, and the driver does not list it.
    unpowered,
    needs_reset,
    crashed,  // NVML crashed while reading it.
    no_permission,
  };
  Kind kind{};
  Evidence evidence;

  bool operator==(const Outage&) const = default;
};

// Whether another GPU can be reached over NVLink.
struct Peer {
  unsigned index = 0;
  unsigned status = 0;  // NVML's: 0 is yes.

  bool operator==(const Peer&) const = default;
};

struct Gpu {
  GpuId id;
  std::string model;  // Ends in "..." where the table cut it.
  std::string serial;
  std::string vbios;
  std::optional<unsigned> minor_number;
  Readings readings;
  std::vector<Process> processes;
  std::vector<MigInstance> mig_instances;
  std::map<unsigned, NvLink> nvlinks;
  std::vector<PciAddress> bridges;  // Between the GPU and the CPU; known only from sysfs.
  std::optional<Outage> outage;
  std::vector<Workload> workloads;
  std::vector<Peer> peers;
  double sampled = 0;  // Unix time of its last sample, where it is sampled again and again.
  bool stale = false;  // That sample is too old, so its values are withheld.
  std::optional<unsigned> numa_node;

  bool operator==(const Gpu&) const = default;

  // A field that no source gave is `not_reported`.
  const Reading& reading(Field field) const;
  std::optional<double> value(Field field) const { return reading(field).value; }
  bool is_set(Field flag) const { return value(flag).value_or(0) != 0; }

  // The reading's evidence. For a value from NVML the text is made here, since few readings are ever cited.
  Evidence evidence(Field field) const;
};

// Fills the fields that follow from others: each clock event reason from the mask, and the NVLink totals.
void derive_readings(Gpu& gpu);

// A pod, or a job of the same user, holds the GPU or instance on which it runs.
bool is_accounted_for(const Process& process, const Gpu& gpu);

// Of those that have a rank, the one with most of the GPU's memory: a rank may open a small context on other GPUs.
const Process* ranked_process(const Gpu& gpu);

// Marks the GPU stale, and takes its values away.
void withhold_readings(Gpu& gpu);

// Adds what `newer` knows. Its values and failures win; its N/A never erases a value.
void merge(Gpu& gpu, Gpu newer);

}  // namespace gpuvigil
