#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/error.hpp"

namespace gpuvigil::prometheus {

struct Difference {
  enum class Kind : uint8_t { metric, series, type, label, value };

  Kind kind{};
  std::string metric;  // Empty for a label that differs on many.
  std::string text;
  std::string remedy;  // Empty where there is none.
  size_t series = 1;
};

struct Comparison {
  size_t metrics = 0;  // Theirs.
  size_t series = 0;
  size_t matching = 0;
  size_t uncompared = 0;  // Their labels match, and their values cannot.
  std::vector<Difference> differences;
  std::vector<std::string> only_ours;
};

// What a scrape of dcgm-exporter holds that ours does not, or holds otherwise. The two were not taken at one instant,
// so a reading that moves may differ a little.
Result<Comparison> compare_scrapes(std::string_view theirs, std::string_view ours);

std::string as_text(const Comparison& comparison, bool colour);
std::string as_json(const Comparison& comparison);

}  // namespace gpuvigil::prometheus
