#include "report/hub_cells.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/text.hpp"

namespace gpuvigil::report {

const json::value& part(const json::value& object, std::string_view name) {
  static const json::value nothing;
  const json::value* found = object.is_object() ? object.get_object().if_contains(name) : nullptr;
  return found != nullptr ? *found : nothing;
}

const json::array& items(const json::value& object, std::string_view name) {
  static const json::array none;
  const json::value& found = part(object, name);
  return found.is_array() ? found.get_array() : none;
}

std::optional<double> figure(const json::value& object, std::string_view name) {
  const json::value& value = part(object, name);
  return value.is_number() ? std::optional(value.to_number<double>()) : std::nullopt;
}

bool is_true(const json::value& object, std::string_view name) { return part(object, name) == json::value(true); }

std::string member(const json::value& object, std::string_view name) {
  const json::value& value = part(object, name);
  if (value.is_double()) return fmt::format("{}", value.get_double());
  return value.is_string() ? std::string(value.get_string()) : value.is_number() ? json::serialize(value) : "";
}

Status status_in(const json::value& object) {
  std::string word = member(object, "status");
  if (const std::string severity = member(object, "severity"); !severity.empty())
    word = severity == "info" || !is_true(object, "active") ? "ok" : severity;
  const auto* found = std::ranges::find(status_names, word);
  return found == status_names.end() ? Status::unknown : static_cast<Status>(found - status_names.begin());
}

std::string time_cell(const json::value& object, std::string_view name) {
  std::string time = member(object, name);
  std::ranges::replace(time, 'T', ' ');
  std::erase(time, 'Z');
  return time;
}

Page::Cell status_cell(const json::value& object) { return {member(object, "status"), style_of(status_in(object))}; }

std::string action_cell(const json::value& object) {
  return member(object, "action") == "none" ? "" : member(object, "action");
}

std::string workloads_cell(const json::value& object) {
  constexpr size_t most_named = 3;
  std::vector<std::string> labels;
  for (const json::value& each : items(object, "workloads")) {
    const bool pod = !member(each, "pod").empty();
    std::string name = label(Workload{.kind = pod ? Workload::Kind::pod : Workload::Kind::slurm_job,
                                      .name = member(each, pod ? "pod" : "job"),
                                      .user = member(each, "user"),
                                      .name_space = member(each, "namespace")});
    if (std::ranges::count(labels, name) == 0) labels.push_back(std::move(name));
  }
  if (labels.size() <= most_named) return join(labels, ", ");
  return fmt::format("{} and {} more", labels.front(), labels.size() - 1);
}

void write_simulated(Page& page, const json::array& objects) {
  const auto count = std::ranges::count_if(objects, [](const json::value& each) { return is_true(each, "simulated"); });
  if (count == 0) return;
  page.line(std::cmp_equal(count, objects.size()) ? "SIMULATED: none of this is a real GPU."
                                                  : "Partly SIMULATED: the rows with a * are of no real GPU.",
            Page::Style::magenta);
}

}  // namespace gpuvigil::report
