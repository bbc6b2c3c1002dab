#include "slurm/hostlist.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "model/text.hpp"

namespace gpuvigil::slurm {
namespace {

constexpr size_t most_names = 65536;
constexpr size_t longest_name = 253;  // Of a host. Only the sum is held to it, since a list may also be of URLs.
constexpr size_t most_bytes = most_names * longest_name;

// The numbers between one pair of brackets, with their leading zeros.
std::vector<std::string> expand_ranges(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const auto ends = split(range, '-');
    const auto first = to_integer<unsigned>(ends.front());
    const auto last = to_integer<unsigned>(ends.back());
    if (!first || !last || ends.size() > 2 || *last < *first || numbers.size() + (*last - *first) >= most_names ||
        ends.front().size() > longest_name)
      return {};
    for (uint64_t number = *first; number <= *last; ++number)
      numbers.push_back(fmt::format("{:0{}}", number, ends.front().size()));
  }
  return numbers;
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view list) {
  std::vector<std::string> names;
  std::vector<std::string> stems{""};
  size_t bytes = 0;
  const auto extend = [&](std::string_view ending) {
    bytes += stems.size() * ending.size();
    if (bytes > most_bytes) return false;
    for (std::string& stem : stems) stem += ending;
    return true;
  };
  while (true) {
    const size_t stop = std::min(list.find_first_of(",["), list.size());
    if (!extend(list.substr(0, stop))) return {};
    if (stop == list.size() || list[stop] == ',') {
      std::ranges::move(stems, std::back_inserter(names));
      if (names.size() > most_names) return {};
      if (stop == list.size()) return names;
      stems = {""};
      list.remove_prefix(stop + 1);
      continue;
    }
    const size_t close = list.find(']', stop);
    const auto numbers = close == std::string_view::npos ? std::vector<std::string>()
                                                         : expand_ranges(list.substr(stop + 1, close - stop - 1));
    if (numbers.empty() || names.size() + stems.size() * numbers.size() > most_names) return {};
    list.remove_prefix(close + 1);
    // In place, or a row of such brackets would copy every name each time.
    if (numbers.size() == 1) {
      if (!extend(numbers.front())) return {};
      continue;
    }
    std::vector<std::string> longer;
    for (const std::string& stem : stems) {
      bytes -= stem.size();
      for (const std::string& number : numbers) {
        bytes += longer.emplace_back(stem + number).size();
        if (bytes > most_bytes) return {};
      }
    }
    stems = std::move(longer);
  }
}

std::string fold_hostlist(const std::vector<std::string>& names) {
  // By stem, then by the length and the value of the number at the end.
  std::map<std::string, std::set<std::pair<size_t, unsigned>>> numbered;
  std::set<std::string> lists;
  for (const std::string& name : names) {
    const size_t stem = name.find_last_not_of("0123456789") + 1;
    const auto number = to_integer<unsigned>(std::string_view(name).substr(stem));
    if (number) numbered[name.substr(0, stem)].emplace(name.size() - stem, *number);
    if (!number) lists.insert(name);
  }
  const auto digits = [](const std::pair<size_t, unsigned>& each) {
    return fmt::format("{:0{}}", each.second, each.first);
  };
  for (const auto& [stem, numbers] : numbered) {
    std::vector<std::string> ranges;
    for (auto first = numbers.begin(), last = first; first != numbers.end(); first = ++last) {
      while (std::next(last) != numbers.end() && digits(*std::next(last)) == digits({first->first, last->second + 1}))
        ++last;
      ranges.push_back(first == last ? digits(*first) : digits(*first) + '-' + digits(*last));
    }
    lists.insert(numbers.size() == 1 ? stem + ranges.front() : fmt::format("{}[{}]", stem, join(ranges, ",")));
  }
  return join({lists.begin(), lists.end()}, ",");
}

std::optional<std::vector<unsigned>> expand_numbers(std::string_view list) {
  std::vector<unsigned> numbers;
  for (const std::string& number : expand_ranges(list)) numbers.push_back(to_integer<unsigned>(number).value_or(0));
  return numbers.empty() ? std::nullopt : std::optional(numbers);
}

std::optional<std::string_view> value_of(std::string_view line, std::string_view key) {
  while (!line.empty()) {
    const size_t end = std::min(line.find_first_of(" \t\r"), line.size());
    if (equal_ignoring_case(line.substr(0, std::min(end, key.size())), key))
      return line.substr(key.size(), end - key.size());
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return std::nullopt;
}

}  // namespace gpuvigil::slurm
