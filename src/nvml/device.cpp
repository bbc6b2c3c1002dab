#include "nvml/device.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

namespace gpuvigil::nvml {

void DeviceReader::store(Field field, Code code, double value) {
  if (code == success && !std::isfinite(value)) code = error_no_data;
  if (code == success) {
    const std::string shown = field == Field::clock_event_reasons
                                  ? fmt::format("{:#x}", static_cast<uint64_t>(std::min(value, 0x1p62)))
                                  : format_value(field, value);
    gpu.readings[field] = {.value = value, .evidence = {.text = fmt::format("{}: {}", info(field).name, shown)}};
    return;
  }
  gpu.readings[field] = {.missing = missing_for(code), .evidence = evidence(code)};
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

Evidence DeviceReader::evidence(Code code) const { return {.text = describe(tracker_.current, code)}; }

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
