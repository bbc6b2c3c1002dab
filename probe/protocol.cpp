#include "protocol.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "device.hpp"
#include "model/text.hpp"

namespace gpuvigil::probe {

void refuse(const std::string& text) { throw Failure("bad-request", text); }

Request::Request(std::string_view line) {
  for (const std::string_view part : words(line)) {
    const std::size_t equals = part.find('=');
    if (word_.empty()) {
      word_ = part;
    } else if (equals == std::string_view::npos) {
      refuse(fmt::format("'{:.40}' is not key=value", part));
    } else if (!values_.emplace(part.substr(0, equals), part.substr(equals + 1)).second) {
      refuse(fmt::format("{:.40} is given twice", part.substr(0, equals)));
    }
  }
}

std::optional<std::string_view> Request::text(std::string_view key) const {
  const auto value = values_.find(key);
  return value != values_.end() ? std::optional<std::string_view>(value->second) : std::nullopt;
}

double Request::number(std::string_view key, double least, double most, std::optional<double> otherwise) const {
  const auto given = text(key);
  const auto value = given ? to_double(*given) : otherwise;
  if (!value || *value < least || *value > most)
    refuse(fmt::format("{} needs {}= with a number from {:.0f} to {:.0f}", word_, key, least, most));
  return *value;
}

unsigned Request::device_index(std::string_view text, unsigned devices) const {
  const auto index = to_integer<unsigned>(text);
  if (!index || *index >= devices)
    refuse(fmt::format("{} needs a device from 0 to {}, not '{:.40}'", word_, devices - 1, text));
  return *index;
}

std::vector<std::pair<Place, Place>> Request::transfers(unsigned devices) const {
  const auto place = [&](std::string_view end) { return end == "h" ? Place() : device_index(end, devices); };
  std::vector<std::pair<Place, Place>> listed;
  for (const std::string_view item : split(text("list").value_or(""), ',')) {
    const auto ends = split(item, '>');
    if (ends.size() != 2 || place(ends[0]) == place(ends[1]))
      refuse(fmt::format("list= takes transfers between two places, such as h>0,0>1, not '{:.40}'", item));
    listed.emplace_back(place(ends[0]), place(ends[1]));
  }
  if (listed.size() > 1024) refuse("list= takes at most 1024 transfers");
  return listed;
}

std::vector<std::optional<int>> Request::numa_nodes(unsigned devices) const {
  std::vector<std::optional<int>> nodes;
  const auto given = text("numa");
  if (!given) return {devices, std::nullopt};
  for (const std::string_view item : split(*given, ',')) {
    const auto node = to_integer<int>(item);
    if (!node || *node < -1) refuse(fmt::format("numa= takes NUMA nodes or -1, not '{:.40}'", item));
    nodes.push_back(*node >= 0 ? node : std::nullopt);
  }
  if (nodes.size() != devices) refuse("numa= needs one node for each device");
  return nodes;
}

Line& Line::word(std::string_view key, std::string_view value) {
  line_ += fmt::format(" {}={}", key, value);
  return *this;
}

Line& Line::count(std::string_view key, unsigned long long value) { return word(key, std::to_string(value)); }

Line& Line::figure(std::string_view key, double value) { return word(key, fmt::format("{:.6g}", value)); }

void Line::send(std::string_view text) {
  if (!text.empty()) word("text", text);
  std::ranges::replace_if(line_, [](char c) { return c < ' ' || c > '~'; }, '?');
  // With nobody to hear of it, the load must not go on.
  if (std::puts(line_.c_str()) < 0 || std::fflush(stdout) != 0) std::_Exit(1);
}

}  // namespace gpuvigil::probe
