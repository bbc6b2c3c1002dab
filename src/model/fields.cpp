#include "model/fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/text.hpp"

namespace gpuvigil {
namespace {

using enum FieldKind;

constexpr std::array fields{
#define FIELD(id, ...) FieldInfo{.field = Field::id, .name = #id, __VA_ARGS__},

#include "model/fields.def"
#undef FIELD
};

}  // namespace

std::span<const FieldInfo> all_fields() { return fields; }

const FieldInfo& info(Field field) { return fields.at(static_cast<size_t>(field)); }

std::optional<Field> find_field(std::string_view name) {
  const auto row = std::ranges::find(all_fields(), name, &FieldInfo::name);
  return row == all_fields().end() ? std::nullopt : std::optional(row->field);
}

std::string format_value(Field field, double value) {
  const FieldInfo& row = info(field);
  if (row.kind == flag) return value != 0 ? "yes" : "no";
  if (row.kind == choice) {
    const auto choices = split(row.choices, '|');
    if (value >= 0 && value < static_cast<double>(choices.size())) {
      return std::string(split(choices[static_cast<size_t>(value)], ',').front());
    }
  }
  return fmt::format("{:.15g}", value);
}

}  // namespace gpuvigil
