#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/observation.hpp"
#include "net/http_client.hpp"

// Profiling fields from a dcgm-exporter beside us, for GPUs whose NVML has none.
namespace gpuvigil::prometheus {

struct Borrowed {
  std::string uuid;
  std::optional<unsigned> gpu_instance;
  Field field{};
  double value = 0;
};

// The body of a scrape. The error names the URL.
Result<std::string> scrape(const net::Url& url);

Result<std::vector<Borrowed>> profiling_fields_in(std::string_view scraped);

// Adds those that the GPUs lack.
void lend(const std::vector<Borrowed>& values, Observation& node);

}  // namespace gpuvigil::prometheus
