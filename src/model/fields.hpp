#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace gpuvigil {

enum class Field : uint8_t {
#define FIELD(id, ...) id,
#include "model/fields.def"
#undef FIELD
};

inline constexpr size_t field_count =
    std::initializer_list<Field>{
#define FIELD(id, ...) Field::id,

#include "model/fields.def"
#undef FIELD
    }
        .size();

enum class FieldKind : uint8_t { number, flag, choice };

// One row of fields.def.
//
// A tool's column lists that tool's spellings, best first, between bars. A leading + marks a part: the parts are
// summed where no better spelling has a value. Renames of whole sections are undone by each tool's parser.
//
// A DCGM name may stand in two rows. It is then read into the first, and served from the last. One with a leading ~
// is near enough to be read, and is not served.
struct FieldInfo {
  Field field{};
  std::string_view name;
  FieldKind kind = FieldKind::number;
  std::string_view unit;     // As nvidia-smi prints it.
  std::string_view choices;  // By NVML's value, between bars: our word, then other spellings. * is any other word.
  std::string_view xml;      // Path below <gpu>.
  std::string_view query;    // nvidia-smi -q: [section/[subsection/]]key.
  std::string_view csv;
  std::string_view dmon;
  std::string_view dcgm;    // Without DCGM_FI_.
  double dcgm_scale = 1;    // DCGM's value over ours.
  unsigned nvml_field = 0;  // For nvmlDeviceGetFieldValues. Other fields have a call of their own.
  double nvml_scale = 1;
  unsigned gpm = 0;         // For nvmlGpmMetricsGet.
  unsigned reason_bit = 0;  // In clock_event_reasons.
};

std::span<const FieldInfo> all_fields();
const FieldInfo& info(Field field);
std::optional<Field> find_field(std::string_view name);

// A value for people, without its unit: "437.5", "yes", "exclusive-process".
std::string format_value(Field field, double value);

}  // namespace gpuvigil
