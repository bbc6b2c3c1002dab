#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// ASCII string helpers. Returned views point into the argument.
namespace gpuvigil {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_hex(char c) { return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);
bool contains_ignoring_case(std::string_view text, std::string_view part);

// The trimmed pieces between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);

// The non-empty pieces between spaces.
std::vector<std::string_view> words(std::string_view text);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Two lower-case digits for each byte.
std::string hex(std::string_view bytes);

// "1 GPU", "2 GPUs".
std::string counted(unsigned long long count, std::string_view noun);

// "45 s", "3 min", "2 h", "5 days".
std::string duration_text(double seconds);

// The seconds in "90", "90s", "30m", "2h", "7d", "1w" or "1h30m".
std::optional<double> parse_duration(std::string_view text);

// "2026-03-01T09:30:00Z".
std::string utc_text(double unix_time);

// Empty unless all of `text` is one number that fits T.
template <typename T>
std::optional<T> to_integer(std::string_view text, int base = 10) {
  T value{};
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc{} || stop != text.end()) return std::nullopt;
  return value;
}

// Empty unless all of `text` is one finite number.
std::optional<double> to_double(std::string_view text);

}  // namespace gpuvigil
