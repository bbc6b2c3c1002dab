#include "hub/call.hpp"

#include <boost/json/parse.hpp>
#include <fmt/core.h>

#include <ctime>

#include "slurm/hostlist.hpp"

namespace gpuvigil::hub {
namespace {

constexpr int64_t usual_limit = 100;
constexpr int64_t highest_limit = 1000;

// "2026-03-01", or with "T09:30:00", a fraction, and "Z" or an offset. A plus sign may have become a space.
std::optional<double> parse_iso_time(std::string text) {
  if (text.size() == 10) text += "T00:00:00Z";
  if (text.size() < 20) return std::nullopt;
  text.erase(19, std::min(text.find_first_not_of(".0123456789", 19), text.size()) - 19);
  if (text.size() > 19 && text[19] == ' ') text[19] = '+';
  tm parts{};
  const char* end = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S%z", &parts);
  if (end == nullptr || *end != '\0') return std::nullopt;
  const long offset = parts.tm_gmtoff;
  return static_cast<double>(timegm(&parts) - offset);
}

}  // namespace

net::Response json_response(json::object body, unsigned status) {
  body["schema"] = 1;
  return {status, std::make_shared<const std::string>(json::serialize(body) + '\n'), "application/json",
          "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"};
}

net::Response refusal_response(const Refusal& refusal) {
  net::Response response = json_response({{"error", report::text(refusal.message)}}, refusal.status);
  if (refusal.status == 401) response.headers += "WWW-Authenticate: Bearer realm=\"gpuvigil\"\r\n";
  if (refusal.status == 429 || refusal.status == 503 || refusal.status == cannot_store)
    response.headers += "Retry-After: 1\r\n";
  return response;
}

std::string Call::text(std::string_view name) const {
  const auto found = std::ranges::find(parameters, name, &net::Parameters::value_type::first);
  return found == parameters.end() ? "" : std::string(trim(found->second));
}

std::optional<int64_t> Call::integer(std::string_view name, int64_t lowest, int64_t highest) const {
  if (text(name).empty()) return std::nullopt;
  const auto value = to_integer<int64_t>(text(name));
  if (!value || *value < lowest || *value > highest)
    throw Refusal{400, fmt::format("{} must be a whole number from {} to {}", name, lowest, highest)};
  return value;
}

std::optional<double> Call::seconds(std::string_view name) const {
  const auto value = parse_duration(text(name));
  if (!value && !text(name).empty())
    throw Refusal{400, fmt::format("{} must be seconds, or a duration such as 5m or 2h", name)};
  return value;
}

std::optional<double> Call::time(std::string_view name) const {
  const std::string value = text(name);
  if (value.empty()) return std::nullopt;
  std::optional<double> time = value[0] == '-' ? parse_duration(value.substr(1)) : to_double(value);
  if (time && value[0] == '-') time = std::max(0.0, hub.clock.unix_time() - *time);
  if (!time) time = parse_iso_time(value);
  if (!time || *time < 0 || *time > 1e10)
    throw Refusal{400,
                  fmt::format("{} must be a time such as 2026-03-01T09:30:00Z, a Unix time in seconds, or how long "
                              "ago, such as -2h",
                              name)};
  return time;
}

std::vector<int> Call::choices(std::string_view name, std::span<const std::string_view> names) const {
  std::vector<int> chosen;
  const std::string list = lower(text(name));
  if (list.empty()) return chosen;
  for (const std::string_view word : split(list, ',')) {
    const auto found = std::ranges::find(names, word);
    if (found == names.end())
      throw Refusal{400, fmt::format("{} must be among: {}", name, join({names.begin(), names.end()}, ", "))};
    chosen.push_back(static_cast<int>(found - names.begin()));
  }
  return chosen;
}

std::set<std::string> Call::nodes() const {
  std::string list = text("node");
  if (list.empty()) return {};
  std::set<std::string> trimmed;
  for (const std::string& name : slurm::expand_hostlist(list)) trimmed.emplace(trim(name));
  trimmed.erase("");
  if (trimmed.empty())
    throw Refusal{
        400,
        fmt::format("\"{}\" is no host list, or comes to more than 65,536 names or 16 MB. Write it as gpu-[01-16,20]",
                    list)};
  return trimmed;
}

std::string Call::uuid() const {
  const std::string given = text("gpu");
  std::string uuid = parse_uuid(given);
  if (uuid.empty() && !given.empty()) throw Refusal{400, "gpu must be a UUID, as the list of GPUs gives it"};
  return uuid;
}

bool Call::flag(std::string_view name) const {
  const std::vector<int> given = choices(name, std::array<std::string_view, 2>{"false", "true"});
  return !given.empty() && given.back() == 1;
}

std::string Call::project() const {
  std::string name = text("project");
  if (!name.empty() && !(hub.pools.projects().contains(name) && scope().has_project(name)))
    throw Refusal{404, "there is no project " + name};
  return name;
}

size_t Call::limit() const { return static_cast<size_t>(integer("limit", 1, highest_limit).value_or(usual_limit)); }

NodePtr Call::node() const {
  NodePtr found = hub.fleet.find(arguments[0], arguments[1]);
  if (!found || !shows(scope(), *found))
    throw Refusal{404, fmt::format("there is no node {} in the cluster {}", arguments[1], arguments[0])};
  return found;
}

int64_t Call::id(std::string_view what) const {
  const auto number = to_integer<int64_t>(arguments.front());
  if (!number) throw Refusal{404, fmt::format("there is no {} \"{}\". Its id is a number", what, arguments.front())};
  return *number;
}

store::Filter Call::filter(std::string_view current, std::string_view past) const {
  const std::vector<int> states = choices("state", std::array<std::string_view, 3>{current, past, "all"});
  const int state = states.empty() ? 0 : states.size() == 1 ? states.front() : 2;
  const std::set<std::string> names = nodes();
  return {.current = state == 2 ? std::nullopt : std::optional(state == 0),
          .cluster = text("cluster"),
          .nodes = {names.begin(), names.end()},
          .gpu = uuid(),
          .job = text("job"),
          .since = time("since"),
          .owners = scope().owners(),
          .after = integer("after", 0, INT64_MAX),
          .limit = limit() + 1};
}

json::object Call::members(std::initializer_list<std::string_view> known) const {
  if (trim(body).empty()) return {};
  boost::system::error_code error;
  json::value parsed = json::parse(body, error);
  if (!parsed.is_object()) throw Refusal{400, "the body must be a JSON object"};
  for (const auto& member : parsed.get_object()) {
    if (std::ranges::count(known, std::string_view(member.key())) == 0)
      throw Refusal{400, fmt::format("the body has the unknown member \"{}\". It may have: {}",
                                     std::string_view(member.key()), join({known.begin(), known.end()}, ", "))};
  }
  return std::move(parsed.get_object());
}

}  // namespace gpuvigil::hub
