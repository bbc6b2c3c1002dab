#include "prometheus/merge.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/prometheus_text.hpp"
#include "model/text.hpp"
#include "prometheus/dcgm_names.hpp"

namespace gpuvigil::prometheus {

Result<std::string> scrape(const net::Url& url) {
  auto answer = net::http_get(url, 10);
  if (answer && answer->status == 200) return std::move(answer->body);
  return fail(fmt::format("http://{}:{}{} cannot be scraped: {}", url.host, url.port, url.target,
                          answer ? fmt::format("it answers with status {}", answer->status) : answer.error().message));
}

Result<std::vector<Borrowed>> profiling_fields_in(std::string_view scraped) {
  constexpr size_t most_values = 4096;
  std::vector<Borrowed> values;
  for (const std::string_view line : split(scraped, '\n')) {
    const bool profiling = line.starts_with("DCGM_FI_PROF_") || line.starts_with("dcgm_fi_prof_");
    const auto series = profiling ? formats::parse_series(line) : std::nullopt;
    const auto source = series ? find_dcgm_name(series->name) : std::nullopt;
    const auto value = source ? to_double(series->value) : std::nullopt;
    if (!value || formats::is_dcgm_blank(*value) || values.size() >= most_values) continue;
    values.push_back({parse_uuid(series->label({"UUID", "uuid"})), to_integer<unsigned>(series->label({"GPU_I_ID"})),
                      source->field, *value});
  }
  if (values.empty()) return fail("the exporter to merge from serves no DCGM_FI_PROF_ field");
  return values;
}

void lend(const std::vector<Borrowed>& values, Observation& node) {
  for (const Borrowed& borrowed : values) {
    const auto gpu = std::ranges::find_if(node.gpus, [&](const Gpu& each) { return each.id.uuid == borrowed.uuid; });
    if (gpu == node.gpus.end() || borrowed.uuid.empty() || gpu->stale || gpu->outage) continue;
    if (!borrowed.gpu_instance && !gpu->value(borrowed.field))
      gpu->readings[borrowed.field] = {.value = borrowed.value, .evidence = {.source = "dcgm-exporter"}};
    for (MigInstance& instance : gpu->mig_instances) {
      if (borrowed.gpu_instance && instance.gpu_instance == borrowed.gpu_instance)
        instance.activity.try_emplace(borrowed.field, borrowed.value);
    }
  }
}

}  // namespace gpuvigil::prometheus
