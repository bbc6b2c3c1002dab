#include "formats/values.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "model/text.hpp"

namespace gpuvigil::formats {
namespace {

struct MissingWord {
  std::string_view start;
  Missing missing;
};

constexpr std::array missing_words{
    MissingWord{"n/a", Missing::unsupported},
    MissingWord{"#n/a", Missing::unsupported},
    MissingWord{"not supported", Missing::unsupported},
    MissingWord{"not found", Missing::unsupported},
    MissingWord{"function not found", Missing::unsupported},
    MissingWord{"requested functionality has been deprecated", Missing::unsupported},
    MissingWord{"invalid argument", Missing::unsupported},
    MissingWord{"no data", Missing::not_reported},
    MissingWord{"insufficient permissions", Missing::no_permission},
    MissingWord{"gpu access blocked", Missing::no_permission},
    MissingWord{"unknown error", Missing::failed},
    MissingWord{"err!", Missing::failed},
    MissingWord{"timeout", Missing::failed},
    MissingWord{"corrupted inforom", Missing::failed},
    MissingWord{"gpu requires reset", Missing::failed},
    MissingWord{"gpu is lost", Missing::lost},
};

// Compares letters and digits only, so that "Exclusive_Process" is "exclusive-process".
std::string bare(std::string_view text) {
  std::string result = lower(text);
  std::erase_if(result, [](char c) { return !is_letter(c) && !is_digit(c); });
  return result;
}

std::optional<double> parse_flag(std::string_view text) {
  constexpr std::array<std::string_view, 7> yes{"yes", "active", "enabled", "true", "on", "valid", "1"};
  constexpr std::array<std::string_view, 8> no{"no",  "notactive", "disabled",  "false",
                                               "off", "invalid",   "corrupted", "0"};
  const std::string word = bare(text);
  if (std::ranges::find(yes, word) != yes.end()) return 1;
  if (std::ranges::find(no, word) != no.end()) return 0;
  return std::nullopt;
}

std::optional<double> parse_choice(std::string_view choices, std::string_view text) {
  const std::string word = bare(text);
  if (word.empty()) return std::nullopt;
  const auto alternatives = split(choices, '|');
  for (size_t value = 0; value < alternatives.size(); ++value) {
    for (const std::string_view spelling : split(alternatives[value], ',')) {
      if (spelling == "*" || bare(spelling) == word) return static_cast<double>(value);
    }
  }
  return std::nullopt;
}

// nvidia-smi prints no decimals or two, so exactly three digits after a mark can only be a spreadsheet's grouping.
std::string without_grouping(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool mark = text[i] == ',' || text[i] == '.' || text[i] == ' ' || text[i] == '\'';
    const size_t digits = mark ? std::min(text.find_first_not_of("0123456789", i + 1), text.size()) - i - 1 : 0;
    if (digits == 3 && i > 0 && text.front() != '0') continue;
    plain += text[i] == ',' ? '.' : text[i];
  }
  return plain;
}

}  // namespace

std::optional<Missing> parse_missing(std::string_view text) {
  if (text.empty()) return Missing::not_reported;
  if (is_digit(text.front())) return std::nullopt;
  if (text == "-") return Missing::unsupported;
  if (text.starts_with('[')) text.remove_prefix(1);
  for (const MissingWord& word : missing_words) {
    if (equal_ignoring_case(text.substr(0, word.start.size()), word.start)) return word.missing;
  }
  return std::nullopt;
}

std::optional<double> parse_quantity(std::string_view text, std::string_view unit) {
  if (text.starts_with("0x")) {
    const auto mask = to_integer<uint64_t>(text.substr(2), 16);
    return mask ? std::optional(static_cast<double>(*mask)) : std::nullopt;
  }
  if (text.ends_with(unit)) text = trim(text.substr(0, text.size() - unit.size()));
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto value = to_double(without_grouping(text));
  return value && (*value >= 0 || unit == "C") ? value : std::nullopt;
}

std::optional<Reading> parse_reading(Field field, std::string_view text) {
  const FieldInfo& row = info(field);
  const auto missing = parse_missing(text);
  // The fabric's status is itself an NVML error, so "Timeout" there is a value.
  if (missing && (missing != Missing::failed || field != Field::fabric_status)) return Reading{.missing = *missing};
  if (field == Field::performance_state) {
    if (text == "Unknown") return Reading{.missing = Missing::unsupported};
    if (text.starts_with('P')) text.remove_prefix(1);
  }
  std::optional<double> value;
  switch (row.kind) {
    case FieldKind::number: value = parse_quantity(text, row.unit); break;
    case FieldKind::flag: value = parse_flag(text); break;
    case FieldKind::choice: value = parse_choice(row.choices, text); break;
  }
  return value ? std::optional(Reading{.value = value}) : std::nullopt;
}

std::string_view parse_version(std::string_view text) {
  text = trim(text);
  text = text.substr(0, text.find_first_not_of("0123456789."));
  return text.size() < 20 && text.contains('.') && is_digit(text.front()) ? text : std::string_view();
}

}  // namespace gpuvigil::formats
