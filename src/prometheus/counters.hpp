#pragma once

#include <string>
#include <vector>

#include "model/error.hpp"
#include "prometheus/dcgm_names.hpp"

namespace gpuvigil::prometheus {

// dcgm-exporter reads this one when it is given none.
inline constexpr const char* usual_counters_file = "etc/dcgm-exporter/default-counters.csv";

// A row of dcgm-exporter's counters file.
struct Counter {
  std::string name;
  std::string type;
  std::string help;
  DcgmSource source;

  bool operator==(const Counter&) const = default;
};

struct Counters {
  std::vector<Counter> rows;
  std::vector<std::string> skipped;  // A message for each row that is left out.
};

// Errors and messages start with "source:line: ".
Result<Counters> parse_counters(std::string_view csv, const std::string& source);

// With an empty path, the built-in ones.
Result<Counters> load_counters(const std::string& path);

}  // namespace gpuvigil::prometheus
