// GPM. A metric's value is the key gpm_ID, or gpm_ID_of_INSTANCE for a GPU instance.
#include <algorithm>
#include <chrono>
#include <span>

#include "call.hpp"

using namespace fake;

struct gpuvigil::nvml::OpaqueGpmSample {
  Device device = nullptr;
  std::optional<unsigned> instance;
  std::chrono::steady_clock::time_point taken;
};

namespace {

Code take_sample(const Call& call, Device device, std::optional<unsigned> instance, GpmSample sample) {
  if (call.fault != success) return call.fault;
  if (!call.text("gpm")) return error_not_supported;
  if (instance && std::ranges::count(call.numbers("mig_instance_ids"), *instance, &Number::base) == 0)
    return error_invalid_argument;
  *sample = {device, instance, std::chrono::steady_clock::now()};
  return success;
}

}  // namespace

NVML nvmlGpmQueryDeviceSupport(Device device, GpmSupport* support) {
  const Call call(__func__, device);
  support->supported = call.text("gpm") ? 1 : 0;
  return support->version == gpm_support_version ? call.fault : error_struct_version;
}

NVML nvmlGpmSampleAlloc(GpmSample* sample) {
  *sample = new OpaqueGpmSample;
  return success;
}

NVML nvmlGpmSampleFree(GpmSample sample) {
  delete sample;
  return success;
}

NVML nvmlGpmSampleGet(Device device, GpmSample sample) {
  return take_sample(Call(__func__, device), device, std::nullopt, sample);
}

NVML nvmlGpmMigSampleGet(Device device, unsigned instance, GpmSample sample) {
  return take_sample(Call(__func__, device), device, instance, sample);
}

NVML nvmlGpmMetricsGet(GpmMetrics* wanted) {
  const OpaqueGpmSample& earlier = *wanted->earlier;
  const OpaqueGpmSample& later = *wanted->later;
  if (wanted->version != gpm_get_version) return error_struct_version;
  if (later.device == nullptr || earlier.device != later.device || earlier.instance != later.instance ||
      later.taken <= earlier.taken)
    return error_invalid_argument;
  const Call call(__func__, later.device);
  for (GpmMetric& metric : std::span(wanted->metrics).first(wanted->count)) {
    metric.code =
        call.put("gpm_" + std::to_string(metric.id) + (later.instance ? "_of_" + std::to_string(*later.instance) : ""),
                 &metric.value);
  }
  return call.fault;
}
