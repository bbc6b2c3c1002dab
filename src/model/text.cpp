#include "model/text.hpp"

#include <boost/algorithm/hex.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

namespace gpuvigil {
namespace {

char lower_char(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }
char upper_char(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }
bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lower_char);
  return result;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower_char, lower_char);
}

bool contains_ignoring_case(std::string_view text, std::string_view part) {
  if (part.empty()) return false;
  for (const char first : {lower_char(part.front()), upper_char(part.front())}) {
    for (size_t at = text.find(first); at != std::string_view::npos; at = text.find(first, at + 1)) {
      if (equal_ignoring_case(text.substr(at, part.size()), part)) return true;
    }
  }
  return false;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const size_t end = text.find(separator);
    parts.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> result;
  for (text = trim(text); !text.empty(); text = trim(text.substr(result.back().size()))) {
    result.emplace_back(text.begin(), std::ranges::find_if(text, is_blank));
  }
  return result;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::string counted(unsigned long long count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<double> to_double(std::string_view text) {
  double value = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || stop != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::string upper(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), upper_char);
  return result;
}

std::string duration_text(double seconds) {
  const auto whole = [&](double unit) { return std::to_string(std::llround(seconds / unit)); };
  if (seconds < 120) return whole(1) + " s";
  if (seconds < 7200) return whole(60) + " min";
  return seconds < 2 * 86400 ? whole(3600) + " h" : whole(86400) + " days";
}

std::string hex(std::string_view bytes) {
  std::string text;
  boost::algorithm::hex_lower(bytes, std::back_inserter(text));
  return text;
}

std::optional<double> parse_duration(std::string_view text) {
  constexpr std::string_view units = "smhdw";
  constexpr std::array unit_seconds{1, 60, 3600, 86400, 604800};
  if (const auto plain = to_double(text = trim(text)); plain >= 0 && plain < 1e10) return plain;
  std::optional<double> seconds;
  for (size_t end = 0; !text.empty(); text.remove_prefix(end + 1)) {
    end = text.find_first_of(units);
    const auto count = end == std::string_view::npos ? std::nullopt : to_double(trim(text.substr(0, end)));
    if (!count || *count < 0) return std::nullopt;
    seconds = seconds.value_or(0) + *count * unit_seconds.at(units.find(text[end]));
  }
  return seconds < 1e10 ? seconds : std::nullopt;
}

std::string utc_text(double unix_time) {
  const auto seconds = static_cast<time_t>(std::llround(std::floor(unix_time)));
  tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(), strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

}  // namespace gpuvigil
