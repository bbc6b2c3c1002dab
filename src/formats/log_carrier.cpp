#include "formats/log_carrier.hpp"

#include <algorithm>
#include <array>

#include "model/text.hpp"

namespace gpuvigil::formats {
namespace {

using Carrier = LogLine::Carrier;

// Every `take` either consumes a match or, where it returns false, may have consumed anything.
struct Cursor {
  const char* at;
  const char* end;

  explicit Cursor(std::string_view text) : at(text.data()), end(text.data() + text.size()) {}

  char peek(ptrdiff_t ahead = 0) const { return ahead < end - at ? at[ahead] : '\0'; }
  std::string_view rest() const { return {at, end}; }

  bool take(char c) {
    if (peek() != c) return false;
    ++at;
    return true;
  }

  template <typename Predicate>
  std::string_view take_while(Predicate wanted) {
    const char* start = at;
    const char* stop = at;
    while (stop != end && wanted(*stop)) ++stop;
    at = stop;
    return {start, stop};
  }

  std::string_view digits() {
    return take_while([](char c) { return is_digit(c); });
  }
  std::string_view word() {
    return take_while([](char c) { return c != ' '; });
  }
  void spaces() {
    take_while([](char c) { return c == ' '; });
  }
  bool at_clock() const { return peek(2) == ':' && peek(5) == ':' && is_digit(peek()) && is_digit(peek(7)); }
};

// dmesg --decode: "kern  :warn  : ".
void take_facility(Cursor& cursor, LogLine& log) {
  const auto small_letters = [](char c) { return c >= 'a' && c <= 'z'; };
  Cursor next = cursor;
  const std::string_view facility = next.take_while(small_letters);
  next.spaces();
  if (!next.take(':') || next.take_while(small_letters).empty()) return;
  next.spaces();
  if (!next.take(':') || !next.take(' ')) return;
  log.user_space = facility != "kern";
  if (!log.user_space) log.carrier = Carrier::dmesg;
  cursor = next;
}

// The kernel prints six decimals, which tells its log from the X server's.
bool take_uptime(Cursor& cursor, LogLine& log) {
  cursor.spaces();
  const bool relative = cursor.take('+');
  const char* start = cursor.at;
  if (cursor.digits().empty() || cursor.peek() != '.' || cursor.peek(7) != ']') return false;
  cursor.at += 8;
  if (!relative) log.uptime = {start, cursor.at - 1};
  return true;
}

// "[6781741.548779]", "[  +0.000844]", "[Sun Feb 23 16:24:18 2025]" or "[Feb23 16:24]".
bool take_bracket(Cursor& cursor, LogLine& log) {
  const std::string_view inside = cursor.rest().substr(0, 48);
  if (Cursor uptime = cursor; take_uptime(uptime, log)) {
    cursor = uptime;
    return true;
  }
  const size_t size = inside.find(']');
  if (size == std::string_view::npos || size < 10) return false;
  const bool with_year = size > 16 && Cursor(inside.substr(size - 13)).at_clock() && inside[size - 5] == ' ';
  const bool minutes_only =
      size <= 14 && inside[size - 3] == ':' && inside[size - 6] == ' ' && is_digit(inside[size - 7]);
  if (!with_year && !minutes_only) return false;
  log.wall = inside.substr(0, size);
  cursor.at += size + 1;
  return true;
}

// "4,1227,437812449932,-;".
bool take_kmsg(Cursor& cursor, LogLine& log) {
  const std::string_view priority = cursor.digits();
  if (!cursor.take(',') || cursor.digits().empty() || !cursor.take(',')) return false;
  const std::string_view uptime = cursor.digits();
  if (uptime.empty() || !cursor.take(',') || is_digit(cursor.peek())) return false;
  cursor.take_while([](char c) { return c != ';' && c != ' '; });
  if (!cursor.take(';')) return false;
  log.uptime = uptime;
  log.user_space = priority.size() > 1 || priority > "7";  // The facility is the priority over 8.
  return true;
}

// What follows a syslog time: "host kernel: ", or "kernel: " with journalctl --no-hostname.
bool take_host_and_tag(Cursor& cursor, LogLine& log) {
  cursor.spaces();
  std::string_view tag = cursor.word();
  if (!tag.ends_with(':')) {
    log.host = tag;
    cursor.spaces();
    tag = cursor.word();
  }
  if (tag.starts_with("kern.")) {  // BusyBox prints the facility.
    cursor.spaces();
    tag = cursor.word();
  }
  log.carrier = Carrier::syslog;
  log.user_space = tag != "kernel:" && tag != "kernel[0]:";
  return tag.ends_with(':');
}

bool take_iso(Cursor& cursor, LogLine& log) {
  const char* start = cursor.at;
  const bool has_comma = cursor.peek(19) == ',' && is_digit(cursor.peek(20));
  cursor.at += 19;
  // A CSV's row may begin alike, and has more commas.
  const bool from_dmesg = cursor.word().rfind(',') == 0 && has_comma;
  log.wall = {start, cursor.at};
  return from_dmesg || take_host_and_tag(cursor, log);
}

// "Nov 15 12:43:10", with the month in any language.
bool take_syslog(Cursor& cursor, LogLine& log) {
  const char* start = cursor.at;
  if (cursor.word().size() > 12) return false;
  cursor.spaces();
  if (cursor.digits().empty() || !cursor.take(' ') || !cursor.at_clock()) return false;
  cursor.at += 8;
  cursor.word();
  log.wall = {start, cursor.at};
  return take_host_and_tag(cursor, log);
}

bool take_time(Cursor& cursor, LogLine& log) {
  if (cursor.take('[')) return take_bracket(cursor, log);
  if (cursor.peek(4) == '-' && cursor.peek(10) == 'T' && cursor.peek(16) == ':' && is_digit(cursor.peek(18))) {
    return take_iso(cursor, log);
  }
  if (Cursor kmsg = cursor; is_digit(cursor.peek()) && take_kmsg(kmsg, log)) {
    cursor = kmsg;
    return true;
  }
  return take_syslog(cursor, log);
}

std::optional<int> month_of(std::string_view word) {
  constexpr std::string_view months = "JanFebMarAprMayJunJulAugSepOctNovDec";
  for (size_t month = 0; month < 12; ++month) {
    if (equal_ignoring_case(word.substr(0, 3), months.substr(month * 3, 3))) return static_cast<int>(month) + 1;
  }
  return to_integer<int>(Cursor(word).digits());  // "11月".
}

std::optional<WallTime> make_wall(std::optional<int> year, std::optional<int> month, std::string_view day_text,
                                  std::string_view clock) {
  constexpr std::array days_before{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  const auto day = to_integer<uint8_t>(day_text);
  if (!month || *month < 1 || *month > 12 || !day || !Cursor(clock).at_clock()) return std::nullopt;
  const auto part = [&](size_t at) { return to_integer<uint8_t>(clock.substr(at, 2)).value_or(0); };
  const int leap_day = year && *year % 4 == 0 && *month > 2 ? 1 : 0;
  const int days = days_before.at(static_cast<size_t>(*month - 1)) + leap_day + *day - 1;
  return WallTime{.seconds_in_year = days * 86400.0 + part(0) * 3600 + part(3) * 60 + part(6), .year = year};
}

std::optional<WallTime> parse_wall(std::string_view text) {
  if (text.size() >= 19 && text[4] == '-' && text[10] == 'T') {
    auto wall = make_wall(to_integer<int>(text.substr(0, 4)), to_integer<int>(text.substr(5, 2)), text.substr(8, 2),
                          text.substr(11));
    if (wall) wall->iso = true;
    return wall;
  }
  std::array<std::string_view, 5> parts{};
  Cursor cursor(text);
  for (std::string_view& part : parts) {
    part = cursor.word();
    cursor.spaces();
  }
  if (parts[3].empty()) return make_wall(std::nullopt, month_of(parts[0]), parts[1], parts[2]);
  return make_wall(to_integer<int16_t>(parts[4]), month_of(parts[1]), parts[2], parts[3]);
}

}  // namespace

LogLine parse_carrier(std::string_view text) {
  LogLine log;
  Cursor cursor(text);
  if (cursor.peek() == '<' && cursor.peek(2) == '>') {
    cursor.at += 3;
  } else if (cursor.peek() >= 'a') {
    take_facility(cursor, log);
  }
  const Cursor before_time = cursor;
  const bool decoded = log.carrier == Carrier::dmesg;
  if (!take_time(cursor, log)) {
    return decoded ? LogLine{.carrier = Carrier::dmesg, .message = before_time.rest()} : LogLine{.message = text};
  }
  if (log.carrier == Carrier::none) log.carrier = Carrier::dmesg;
  cursor.take(' ');
  log.message = cursor.rest();
  return log;
}

LogLine parse_carrier_fully(std::string_view text) {
  LogLine log = parse_carrier(text);
  if (log.carrier != Carrier::syslog) {
    constexpr std::string_view tag = "kernel: ";
    const size_t at = log.message.substr(0, 128).find(tag);
    const auto before =
        at == std::string_view::npos ? std::vector<std::string_view>() : words(log.message.substr(0, at));
    // A host stands alone after journalctl's monotonic time, or last after a time that is not known here.
    const bool after_time =
        log.carrier == Carrier::none && before.size() > 1 && log.message.substr(0, at).contains(':') &&
        std::ranges::any_of(before[before.size() - 2], [](char c) { return is_digit(c) || c == 'T'; });
    const bool monotonic = log.carrier == Carrier::dmesg && before.size() == 1;
    if (at == 0 || ((after_time || monotonic) && log.message[at - 1] == ' ' && !before.back().contains(':'))) {
      if (at != 0) log.host = before.back();
      if (at != 0 || log.carrier == Carrier::none) log.carrier = Carrier::syslog;
      log.message.remove_prefix(at + tag.size());
    }
  }
  if (Cursor cursor(log.message); log.carrier == Carrier::syslog && cursor.take('[') && take_uptime(cursor, log)) {
    log.message = trim(cursor.rest());
  }
  return log;
}

Moment moment_of(const LogLine& log, uint64_t line) {
  Moment moment{.line = line};
  if (!log.wall.empty()) moment.wall = parse_wall(log.wall);
  Cursor uptime(log.uptime);
  if (const auto whole = to_integer<uint64_t>(uptime.digits())) {
    const bool in_seconds = uptime.take('.');
    const auto micro = static_cast<double>(in_seconds ? to_integer<unsigned>(uptime.digits()).value_or(0) : *whole);
    moment.uptime = (in_seconds ? static_cast<double>(*whole) : 0) + micro / 1e6;
  }
  return moment;
}

}  // namespace gpuvigil::formats
