// Why a job is slow, and the GPUs that slow jobs.
#include <fmt/core.h>

#include "model/text.hpp"
#include "report/hub_cells.hpp"

namespace gpuvigil::report {
namespace {

using Style = Page::Style;

unsigned whole(const json::value& object, std::string_view name) {
  return to_integer<unsigned>(member(object, name)).value_or(0);
}

// "gpu-01 GPU 3, gpu-02 GPU 0 and 4 more".
std::string gpus_of(const json::value& point) {
  std::vector<std::string> names;
  for (const json::value& each : items(point, "gpus")) {
    const std::string instance = member(each, "gpu_instance");
    names.push_back(fmt::format("{} GPU {}{}", member(each, "node"), member(each, "index"),
                                instance.empty() ? "" : " instance " + instance));
  }
  const size_t all = whole(point, "gpu_count");
  return join(names, ", ") + (all > names.size() ? fmt::format(" and {} more", all - names.size()) : "");
}

void write_details(Page& page, const json::value& speed, const json::value& point, const std::string& indent) {
  const unsigned gpus = whole(point, "gpu_count");
  if (gpus > 1 && gpus < whole(part(speed, "job"), "gpu_count")) page.paragraph(indent + "On: ", gpus_of(point));
  if (!member(point, "advice").empty()) page.paragraph(indent, member(point, "advice"));
}

bool is_answer(const json::value& speed, const json::value& point) {
  return part(point, "text") == part(speed, "answer");
}

void write_points(Page& page, const json::value& speed, std::string_view heading,
                  std::initializer_list<std::string_view> levels) {
  bool first = true;
  for (const json::value& point : items(speed, "points")) {
    if (std::ranges::count(levels, member(point, "level")) == 0 || is_answer(speed, point)) continue;
    if (std::exchange(first, false)) {
      page.line();
      page.line(heading, Style::bold);
    }
    page.paragraph("  - ", member(point, "text"));
    write_details(page, speed, point, "    ");
  }
}

std::string causes_of(const json::value& record) {
  std::vector<std::string> causes;
  for (const json::value& each : items(record, "causes"))
    causes.push_back(fmt::format("{} ({})", member(each, "cause"), member(each, "jobs")));
  return join(causes, ", ");
}

std::string tenths(const json::value& object, std::string_view name, std::string_view unit) {
  const auto value = figure(object, name);
  return value ? fmt::format("{:.1f}{}", std::round(*value * 10) / 10 + 0.0, unit) : "";
}

}  // namespace

std::string speed_text(const json::value& speed, bool colour) {
  Page page(colour);
  const json::value& job = part(speed, "job");
  write_simulated(page, json::array(1, speed));
  page.add(upper(member(speed, "status")), style_of(status_in(speed))).line("  " + member(job, "label"), Style::bold);
  page.paragraph("", member(speed, "answer"));
  for (const json::value& point : items(speed, "points")) {
    if (is_answer(speed, point)) write_details(page, speed, point, "");
  }
  page.line();
  const unsigned pods = whole(job, "workloads");
  page.paragraph("",
                 fmt::format("{}{} on {} in the cluster {}, {} UTC.", pods > 1 ? counted(pods, "pod") + " with " : "",
                             counted(whole(job, "gpu_count"), "GPU"), member(job, "nodes"), member(job, "cluster"),
                             part(job, "ended").is_null()
                                 ? "running since " + time_cell(job, "began")
                                 : fmt::format("from {} to {}", time_cell(job, "began"), time_cell(job, "ended"))));
  write_points(page, speed, "What else bears on it, the most important first", {"critical", "warning", "info"});
  write_points(page, speed, "Not known", {"unknown"});
  write_points(page, speed, "Fine", {"ok"});
  return page.take();
}

void write_record(Page& page, const json::value& record) {
  if (whole(record, "jobs") == 0) return;
  std::string text = fmt::format("In the last {} days it ran {}, and was the straggler of {}", member(record, "days"),
                                 counted(whole(record, "jobs"), "job"), member(record, "jobs_named"));
  if (const unsigned more = whole(record, "jobs_named_by_timings"); more > 0)
    text += fmt::format(", and of {} more by their own timings alone", more);
  text += items(record, "causes").empty() ? "." : fmt::format(": {}.", causes_of(record));
  if (const auto lag = figure(record, "usual_lag_percent"))
    text +=
        fmt::format(" Its clock was {:.1f}% {} its peers' on average.", std::abs(*lag), *lag < 0 ? "above" : "below");
  if (figure(record, "gpu_hours_lost") >= 0.05)
    text += fmt::format(" It cost an estimated {}.", tenths(record, "gpu_hours_lost", " GPU-hours"));
  page.line();
  page.paragraph("", text);
}

std::string stragglers_text(const json::value& ranking, bool colour) {
  Page page(colour);
  const json::array& gpus = items(ranking, "stragglers");
  if (gpus.empty())
    return fmt::format("No GPU was named as a job's straggler in the last {} days.\n", whole(ranking, "days"));
  write_simulated(page, gpus);
  write_table(
      page, gpus,
      {{"Node"},
       {"GPU"},
       {"Cluster"},
       {"Named in"},
       {"By timings"},
       {"Usual lag"},
       {"GPU-h lost"},
       {"Last named (UTC)"},
       {"Causes"},
       {"UUID"}},
      [](const json::value& each) -> Row {
        const unsigned by_timings = whole(each, "jobs_named_by_timings");
        return {{member(each, "node")},
                {member(each, "index")},
                {member(each, "cluster")},
                {fmt::format("{} of {}", member(each, "jobs_named"), counted(whole(each, "jobs"), "job"))},
                {by_timings > 0 ? counted(by_timings, "job") : ""},
                {tenths(each, "usual_lag_percent", "%")},
                {tenths(each, "gpu_hours_lost", "")},
                is_true(each, "active") ? Page::Cell{"now", Style::yellow} : Page::Cell{time_cell(each, "last_named")},
                {causes_of(each)},
                {member(each, "uuid")}};
      });
  page.line();
  page.paragraph("", fmt::format("{} of {} named in the last {} days. GPU-hours lost are estimates. Timings are a "
                                 "job's own word, and count apart.",
                                 gpus.size(), counted(whole(ranking, "total"), "GPU"), member(ranking, "days")));
  return page.take();
}

}  // namespace gpuvigil::report
