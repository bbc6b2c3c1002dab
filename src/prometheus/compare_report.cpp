#include <fmt/core.h>

#include "model/text.hpp"
#include "prometheus/compare.hpp"
#include "report/json_values.hpp"

namespace gpuvigil::prometheus {

std::string as_text(const Comparison& comparison, bool colour) {
  using Style = report::Page::Style;
  constexpr std::array headings{"Metrics that we would not serve:", "Series that we would not serve:",
                                "Types that differ:", "Labels that differ:", "Values that differ:"};
  report::Page page(colour);
  const bool same = comparison.differences.empty();
  page.add(same ? "SAME: " : "DIFFERENT: ", same ? Style::green : Style::yellow)
      .line(fmt::format("{} of the exporter's {} series, in {}, match ours in labels and value", comparison.matching,
                        comparison.series, counted(comparison.metrics, "metric")),
            Style::bold);
  if (comparison.uncompared > 0) {
    page.paragraph("", fmt::format("The values of {} more are not compared, since each program counts Xids and clock "
                                   "events from its own start. Their labels match.",
                                   comparison.uncompared));
  }
  const Difference* previous = nullptr;
  for (const Difference& difference : comparison.differences) {
    if (previous == nullptr || previous->kind != difference.kind) {
      page.line();
      page.line(headings.at(static_cast<size_t>(difference.kind)), Style::bold);
    }
    previous = &difference;
    page.paragraph("  ", fmt::format("{}{} ({} series)", difference.metric.empty() ? "" : difference.metric + ": ",
                                     difference.text, difference.series));
    if (!difference.remedy.empty()) page.paragraph("    Remedy: ", difference.remedy);
  }
  if (!comparison.only_ours.empty()) {
    page.line();
    page.paragraph("We would serve these too: ", join(comparison.only_ours, ", "));
  }
  return page.take();
}

std::string as_json(const Comparison& comparison) {
  using report::text;
  const auto entry = [](const Difference& difference) {
    constexpr std::array kinds{"metric", "series", "type", "label", "value"};
    return report::json::object{{"kind", kinds.at(static_cast<size_t>(difference.kind))},
                                {"metric", text(difference.metric)},
                                {"text", text(difference.text)},
                                {"remedy", text(difference.remedy)},
                                {"series", difference.series}};
  };
  return serialize(report::json::object{{"schema", 1},
                                        {"same", comparison.differences.empty()},
                                        {"metrics", comparison.metrics},
                                        {"series", comparison.series},
                                        {"matching_series", comparison.matching},
                                        {"uncompared_series", comparison.uncompared},
                                        {"differences", report::array_of(comparison.differences, entry)},
                                        {"only_ours", report::array_of(comparison.only_ours, text)}}) +
         '\n';
}

}  // namespace gpuvigil::prometheus
