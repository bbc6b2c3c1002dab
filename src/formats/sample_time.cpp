#include "formats/sample_time.hpp"

#include <re2/re2.h>

#include <chrono>
#include <cmath>

#include "formats/csv.hpp"
#include "model/text.hpp"

namespace gpuvigil::formats {
namespace {

// The Unix time at which the day begins.
std::optional<double> read_date(std::string_view text) {
  static const RE2 year_first(R"((\d{4})[-/.]?(\d\d?)[-/.]?(\d\d?)[T_ ,]*)");
  static const RE2 day_first(R"((\d\d?)\.(\d\d?)\.(\d{4})[ ,]*)");
  int year = 0;
  unsigned month = 0;
  unsigned day = 0;
  if (!RE2::FullMatch(text, year_first, &year, &month, &day) && !RE2::FullMatch(text, day_first, &day, &month, &year))
    return std::nullopt;
  const auto date = std::chrono::year(year) / std::chrono::month(month) / std::chrono::day(day);
  if (!date.ok() || year <= 1970) return std::nullopt;
  return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) * day_seconds;
}

// Of "Z", "+02:00" or "-0700".
std::optional<double> zone_seconds(std::string_view zone) {
  if (zone == "Z" || zone == "UTC") return 0;
  if (zone.size() < 3 || (zone.front() != '-' && zone.front() != '+')) return std::nullopt;
  const double minutes = zone.size() > 3 ? to_double(zone.substr(zone.size() - 2)).value_or(0) : 0;
  return (zone.front() == '-' ? -60 : 60) * (to_double(zone.substr(1, 2)).value_or(0) * 60 + minutes);
}

}  // namespace

std::optional<double> unix_seconds(double count) {
  for (const double per_second : {1.0, 1e3, 1e6, 1e9}) {
    if (count >= 1e9 * per_second && count < 4.1e9 * per_second) return count / per_second;
  }
  return std::nullopt;
}

std::optional<SampleTime> TimeReader::read(std::string_view text) {
  if (text == last_text_) return last_;
  last_text_ = text;
  if (text.contains(':')) {
    last_ = read_clock(text);
  } else {
    // A spreadsheet rounds a Unix time to 1.70541E+09, which is the same for hours.
    const auto count = text.contains("E+") && text.size() < 15 ? std::nullopt : parse_decimal(text);
    last_ = count ? read_number(*count) : std::nullopt;
  }
  if (last_) latest_ = last_->seconds;
  return last_;
}

std::optional<SampleTime> TimeReader::read_number(double count) const {
  constexpr double days_to_1970 = 25569;
  const bool in_fractions = numbers_.seconds_per_unit > 0 && numbers_.seconds_per_unit < 1;
  const auto since_1970 = unix_seconds(in_fractions ? count * numbers_.seconds_per_unit : count);
  if (since_1970) return SampleTime{*since_1970, TimeKind::utc};
  const bool follows_days = latest_ > 1e9;
  if (numbers_.may_be_days && count > 42000 && count < 55000 && (latest_ == 0 || follows_days))
    return SampleTime{std::round((count - days_to_1970) * day_seconds * 1e3) / 1e3, TimeKind::local};
  const double seconds = count * numbers_.seconds_per_unit;
  if (numbers_.seconds_per_unit == 0 || seconds < 0 || seconds >= 9e8) return std::nullopt;
  return SampleTime{time_origin + seconds, TimeKind::elapsed};
}

std::optional<SampleTime> TimeReader::read_clock(std::string_view text) {
  const size_t start = text.find_last_not_of("0123456789", text.find(':') - 1) + 1;
  const size_t end = std::min(text.find_first_not_of("0123456789:.,", start), text.size());
  const auto parts = split(text.substr(start, end - start), ':');
  const std::string_view rest = trim(text.substr(end));
  double seconds = 0;
  for (const std::string_view part : parts) {
    const auto count = parse_decimal(part);
    if (!count || *count > 61 || parts.size() > 3) return std::nullopt;
    seconds = seconds * 60 + *count;
  }
  // Excel shows, and saves, nvidia-smi's timestamp as minutes and seconds: "44:17.0".
  if (parts.size() == 2 && parts.back().size() > 2) return SampleTime{unwrapped(seconds, 3600), TimeKind::elapsed};
  if (parts.size() == 2) seconds *= 60;
  if (rest.starts_with("AM") || rest.starts_with("PM"))
    seconds = std::fmod(seconds, day_seconds / 2) + (rest.starts_with("PM") ? day_seconds / 2 : 0);
  if (text.substr(0, start) != date_text_) day_ = read_date(date_text_ = text.substr(0, start));
  if (!day_) return SampleTime{unwrapped(seconds, day_seconds), TimeKind::time_of_day};
  const auto zone = zone_seconds(rest);
  return SampleTime{*day_ + seconds - zone.value_or(0), zone ? TimeKind::utc : TimeKind::local};
}

// In whichever cycle puts it nearest to the time before.
double TimeReader::unwrapped(double seconds, double cycle) const {
  seconds += time_origin;
  return latest_ == 0 ? seconds : seconds + std::round((latest_ - seconds) / cycle) * cycle;
}

std::optional<double> loop_interval(std::string_view command) {
  static const RE2 milliseconds(R"( (?:-lms|--loop-ms)[ =]*(\d{1,8})\b)", RE2::Latin1);
  static const RE2 seconds(R"((?: -l| --loop|dmon.* -d|dmon.* --delay|\bsleep|\bwatch -n)[ =]*(\d{1,5}(?:\.\d+)?)s?\b)",
                           RE2::Latin1);
  static const RE2 by_default(R"(nvidia-smi.* (?:-l|--loop)(?: |$))", RE2::Latin1);
  double count = 0;
  if (RE2::PartialMatch(command, milliseconds, &count) && count > 0) return count / 1e3;
  if (RE2::PartialMatch(command, seconds, &count) && count > 0) return count;
  return RE2::PartialMatch(command, by_default) ? std::optional(5.0) : std::nullopt;
}

}  // namespace gpuvigil::formats
