#include "nvml/device.hpp"

#include <cmath>
#include <cstring>

namespace gpuvigil::nvml {

void DeviceReader::store(Field field, Code code, double value) {
  if (code == success && !std::isfinite(value)) code = error_no_data;
  Reading& reading = gpu.readings[field];
  if (code == success) {
    if (!reading.value || !reading.evidence.text.empty()) reading = {.evidence = {.source = std::string(nvml_source)}};
    reading.value = value;
    return;
  }
  const Missing why = missing_for(code);
  failures += why >= Missing::failed ? 1 : 0;
  // A field that does not exist is never cited.
  reading = {.missing = why, .evidence = why == Missing::unsupported ? Evidence{} : evidence(code)};
  if (code == error_reset_required) gpu.outage = Outage{Outage::Kind::needs_reset, evidence(code)};
  if (code == error_corrupted_inforom) gpu.readings[Field::inforom_valid] = {.value = 0, .evidence = evidence(code)};
}

std::string DeviceReader::text(const Function<Code(Device, char*, unsigned)>& function, Device of) {
  std::array<char, text_size + 1> buffer{};
  return call(function, of, buffer.data(), text_size) == success ? buffer.data() : "";
}

void DeviceReader::field_values(std::span<FieldValue> values) {
  for (FieldValue& value : values) value.code = error_not_supported;
  const Code code = call(api.nvmlDeviceGetFieldValues, device, static_cast<int>(values.size()), values.data());
  if (code == success) return;
  for (FieldValue& value : values) value.code = code;
}

Evidence DeviceReader::evidence(Code code) const { return nvml_evidence(describe(tracker_.current, code)); }

bool open_device(DeviceReader& reader, unsigned index) {
  using enum Outage::Kind;
  const Code code = reader.call(reader.api.nvmlDeviceGetHandleByIndex_v2, index, &reader.device);
  if (code == success) return true;
  Outage::Kind kind = missing_for(code) == Missing::no_permission ? no_permission : no_handle;
  if (code == error_gpu_is_lost) kind = lost;
  if (code == error_reset_required) kind = needs_reset;
  if (code == error_insufficient_power) kind = unpowered;
  reader.device = nullptr;
  reader.gpu.outage = Outage{kind, reader.evidence(code)};
  return false;
}

double value_of(const FieldValue& value) {
  const auto as = [&]<typename T>(T typed) {
    std::memcpy(&typed, value.value.data(), sizeof typed);
    return static_cast<double>(typed);
  };
  switch (value.type) {
    case value_double: return as(0.0);
    case value_unsigned: return as(0U);
    case value_long_long: return as(0LL);
    case value_int: return as(0);
    case value_unsigned_short: return as(uint16_t{});
    default: return as(0ULL);
  }
}

}  // namespace gpuvigil::nvml
