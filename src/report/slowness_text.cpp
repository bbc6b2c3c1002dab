#include "report/slowness_text.hpp"

#include <fmt/core.h>

#include "model/text.hpp"
#include "report/hub_cells.hpp"

namespace gpuvigil::report {
namespace {

void write_place(Page& page, const json::value& slowness) {
  std::vector<std::string> labels;
  if (const std::string job = member(slowness, "job"); !job.empty()) labels.push_back(job);
  if (const auto rank = figure(slowness, "rank")) {
    const auto world = figure(slowness, "world_size");
    labels.push_back(world ? fmt::format("rank {:.0f} of {:.0f}", *rank, *world) : fmt::format("rank {:.0f}", *rank));
  }
  if (const auto stage = figure(slowness, "stage")) labels.push_back(fmt::format("stage {:.0f}", *stage));
  if (!labels.empty()) page.paragraph("  Where: ", join(labels, ", "));
}

void write_estimate(Page& page, const json::value& slowness) {
  const json::value& estimate = part(slowness, "estimate");
  // One sample does not show that the GPUs work together.
  const std::string_view job = member(slowness, "since").empty() ? "a job that waits for it" : "the job";
  std::vector<std::string> costs;
  if (const auto percent = figure(estimate, "slowdown_percent"); percent >= 0.5)
    costs.push_back(fmt::format("{} runs about {:.0f}% slower", job, *percent));
  if (const auto hours = figure(estimate, "gpu_hours_lost"); hours >= 0.005)
    costs.push_back(fmt::format("about {:.{}f} GPU-hours lost", *hours, *hours < 1 ? 2 : 1));
  if (!costs.empty()) page.paragraph("  Estimate: ", join(costs, "; "));
}

}  // namespace

void write_slowness(Page& page, const json::value& slowness) {
  write_place(page, slowness);
  if (const std::string since = member(slowness, "since"); !since.empty()) {
    const auto seconds = figure(slowness, "seconds");
    page.paragraph("  Since: ", seconds >= 1 ? fmt::format("{}, for {}", since, duration_text(*seconds)) : since);
  }
  write_estimate(page, slowness);
}

}  // namespace gpuvigil::report
