#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "model/gpu.hpp"
#include "nvml/library.hpp"

namespace gpuvigil::nvml {

// Which call a GPU's thread is in. Other threads may read it.
struct CallTracker {
  std::atomic<unsigned> calls = 0;
  std::atomic<const char*> current = "";

  // If set, it is told before each call, and false leaves the call out as failed.
  std::function<bool(const char* function)> allows;
};

// Reads one GPU, on one thread at a time. `gpu` holds what was read since it was last taken.
class DeviceReader {
 public:
  DeviceReader(const Library& library, CallTracker& tracker) : api(library), tracker_(tracker) {}

  const Library& api;
  Device device = nullptr;
  Gpu gpu;
  std::vector<Device> instances;  // The handle of each of gpu.mig_instances.
  unsigned failures = 0;          // Readings that went wrong, so far.
  bool driver_gone = false;       // A call said that it was unloaded or replaced.

  template <typename Signature, typename... Arguments>
  Code call(const Function<Signature>& function, Arguments... arguments) {
    tracker_.current = function.name;
    ++tracker_.calls;
    const Code code = !tracker_.allows || tracker_.allows(function.name) ? function(arguments...) : error_unknown;
    driver_gone |= code == error_uninitialized || code == error_driver_not_loaded || code == error_version_mismatch;
    return code;
  }

  // Records the outcome of the last call: the value, or what its error means.
  void store(Field field, Code code, double value);

  // For a function whose last parameter takes the value. The selectors stand before it.
  template <typename T = unsigned, typename Signature, typename... Selectors>
  Code read(Field field, double scale, const Function<Signature>& function, Selectors... selectors) {
    T value{};
    const Code code = call(function, device, selectors..., &value);
    store(field, code, static_cast<double>(value) * scale);
    return code;
  }

  // Empty where the call fails.
  std::string text(const Function<Code(Device, char*, unsigned)>& function, Device of);

  // Afterwards each entry has a code of its own, even where the call as a whole failed.
  void field_values(std::span<FieldValue> values);

  Evidence evidence(Code code) const;

 private:
  CallTracker& tracker_;
};

double value_of(const FieldValue& value);

// Sets `reader.device`, or else the GPU's outage.
bool open_device(DeviceReader& reader, unsigned index);

// The parts of a GPU. Each adds to `reader.gpu`, in place of what it read before.
void read_identity(DeviceReader& reader);
void read_activity(DeviceReader& reader);  // What changes from second to second.
void read_settings(DeviceReader& reader);  // Modes, limits that can be set, and lesser sensors.
void read_set_clock(DeviceReader& reader);
void read_ratings(DeviceReader& reader);  // What the board is made for.
void read_memory_errors(DeviceReader& reader);
void read_memory_wear(DeviceReader& reader);
void read_pcie(DeviceReader& reader);
void read_nvlink(DeviceReader& reader);
void read_workloads(DeviceReader& reader);
void read_inforom(DeviceReader& reader);

// For the instances that read_workloads listed.
void read_instance_memory(DeviceReader& reader);
void read_placements(DeviceReader& reader);  // Those still unknown. read_workloads asks only when the layout changes.

}  // namespace gpuvigil::nvml
