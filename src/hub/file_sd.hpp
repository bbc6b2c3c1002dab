#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "net/url.hpp"

namespace gpuvigil::hub {

struct ListedTarget {
  net::Url url;
  std::string cluster;  // These are empty unless a label of that name gives them.
  std::string node;

  bool operator==(const ListedTarget&) const = default;
};

// One of Prometheus's file_sd files, in JSON or YAML. Errors start with "source:line: ".
Result<std::vector<ListedTarget>> parse_file_sd(std::string text, const std::string& source);

}  // namespace gpuvigil::hub
