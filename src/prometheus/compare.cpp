#include "prometheus/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "formats/prometheus_text.hpp"
#include "model/text.hpp"
#include "prometheus/dcgm_names.hpp"

namespace gpuvigil::prometheus {
namespace {

using formats::Series;
using Kind = Difference::Kind;

struct Metric {
  std::string_view type;
  std::vector<Series> series;
};

using Metrics = std::map<std::string_view, Metric>;

Metrics read_metrics(std::string_view scraped) {
  Metrics metrics;
  for (std::string_view line : split(scraped, '\n')) {
    line = line.substr(0, line.find('\r'));
    if (const auto parts = line.starts_with("# TYPE ") ? words(line) : std::vector<std::string_view>();
        parts.size() == 4)
      metrics[parts[2]].type = parts[3];
    if (auto series = formats::parse_series(line)) metrics[series->name].series.push_back(std::move(*series));
  }
  std::erase_if(metrics, [](const auto& entry) {
    return entry.second.series.empty() || !lower(entry.first).starts_with("dcgm_");
  });
  return metrics;
}

bool names_event(std::string_view label) { return label == "xid" || label == "clock_event"; }

// What a series is about, in words. Which events two programs have seen depends on when each began, so it is left out.
std::string subject_of(const Series& series) {
  std::string subject(series.label({"UUID", "uuid", "gpu_uuid", "gpu"}));
  for (const std::string_view key : {"GPU_I_ID", "nvswitch", "nvlink", "cpu", "cpucore", "health_watch", "peer_gpu"}) {
    if (!series.label({key}).empty()) subject += fmt::format(" {}={}", key, series.label({key}));
  }
  return std::string(trim(subject));
}

std::string remedy_for_label(std::string_view name) {
  if (name == "hostname" || name == "Hostname")
    return fmt::format("see --hostname-label {}, --no-hostname and NODE_NAME", name);
  if (name == "pod" || name == "namespace" || name == "container")
    return "pass -k, with access to the kubelet's socket";
  if (name == "uuid" || name == "UUID" || name == "pod_name" || name == "pod_namespace" || name == "container_name")
    return "see -o";
  if (name == "hpc_job") return "pass --hpc-job-mapping-dir or --hpc-job-label";
  if (name == "vgpu") return "pass --kubernetes-virtual-gpus";
  if (name == "modelName") return "see --replace-blanks-in-model-name";
  if (name == "err_msg") return "our wording is our own, so match on err_code";
  return find_dcgm_name(name) ? "give both the same counters file with -f" : "";
}

// These count from each program's start, or count its samples.
bool counts_events(std::string_view name) {
  const auto source = find_dcgm_name(name);
  return source && source->kind >= DcgmSource::Kind::xid_count && source->kind <= DcgmSource::Kind::clock_total;
}

bool agree(std::string_view name, double theirs, double ours) {
  const auto source = find_dcgm_name(name);
  const double gap = std::abs(theirs - ours);
  if (!source || source->kind == DcgmSource::Kind::used_ratio) return gap <= 0.02;
  if (source->kind != DcgmSource::Kind::field) return gap == 0;
  const FieldInfo& row = info(source->field);
  const double share = gap / std::max({std::abs(theirs), std::abs(ours), 1e-9});
  if (row.name.contains("limit_watts") || row.name.contains("max") || row.name.contains("total")) return gap < 1;
  if (row.unit == "C") return gap <= 3;
  if (row.unit == "%") return gap <= 10;
  if (row.name.ends_with("_ratio")) return gap <= 0.1;
  if (row.name.ends_with("_per_second")) return share <= 0.25 || gap <= 1e7 * row.dcgm_scale;
  if (row.unit == "W" || row.unit == "MHz") return share <= 0.1;
  return row.unit.empty() ? gap == 0 : share <= 0.02 || gap <= 2;
}

class Comparer {
 public:
  Comparison result;

  void compare(std::string_view name, const Metric& theirs, const Metric* ours) {
    ++result.metrics;
    result.series += theirs.series.size();
    if (ours == nullptr) return note_missing(name, theirs);
    if (!theirs.type.empty() && theirs.type != ours->type) {
      note({Kind::type, std::string(name), fmt::format("it is a {} there, and a {} here", theirs.type, ours->type),
            "give both the same counters file with -f", theirs.series.size()});
    }
    for (const Series& series : theirs.series) compare_series(series, *ours);
  }

 private:
  void note_missing(std::string_view name, const Metric& theirs) {
    const auto source = find_dcgm_name(name);
    Difference difference{Kind::metric, std::string(name), "gpuvigil does not support it", "", theirs.series.size()};
    if (source) {
      const bool profiling = source->kind == DcgmSource::Kind::field && info(source->field).gpm != 0;
      difference.text = "it is not among our counters, or NVML has no value for it here";
      difference.remedy = profiling ? "list it in the file given with -f. Before Hopper, use --merge-from"
                                    : "list it in the file given with -f";
    }
    note(std::move(difference));
  }

  // `key` joins the differences that are one and the same.
  void note(Difference difference, const std::string& key = "") {
    const auto [place, is_new] = places_.try_emplace(key, result.differences.size());
    if (!is_new && !key.empty()) {
      ++result.differences[place->second].series;
    } else {
      result.differences.push_back(std::move(difference));
    }
  }

  // To Prometheus an empty label is no label.
  static std::set<std::string_view> differing_labels(const Series& theirs, const Series& ours) {
    std::set<std::string_view> names;
    for (const Series* side : {&theirs, &ours}) {
      for (const auto& [name, value] : side->labels) {
        if (!names_event(name) && theirs.label({name}) != ours.label({name})) names.insert(name);
      }
    }
    return names;
  }

  void compare_series(const Series& theirs, const Metric& metric) {
    const std::string subject = subject_of(theirs);
    const std::string name(theirs.name);
    const Series* ours = nullptr;
    for (const Series& candidate : metric.series) {
      if (subject_of(candidate) == subject &&
          (ours == nullptr || differing_labels(theirs, candidate).size() < differing_labels(theirs, *ours).size()))
        ours = &candidate;
    }
    if (ours == nullptr)
      return note({Kind::series, "", fmt::format("we have no series for {}, as in {}", subject, name),
                   "run this on the exporter's own node, with the same -d"},
                  "series " + subject);
    const auto labels = differing_labels(theirs, *ours);
    const auto shown = [](std::string_view value) { return value.empty() ? "absent" : fmt::format("\"{}\"", value); };
    for (const std::string_view label : labels) {
      note(
          {Kind::label, "",
           fmt::format("{} is {} there, and {} here", label, shown(theirs.label({label})), shown(ours->label({label}))),
           remedy_for_label(label)},
          "label " + std::string(label));
    }
    if (counts_events(name)) {
      result.uncompared += labels.empty() ? 1 : 0;
      return;
    }
    const auto their_value = to_double(theirs.value);
    const bool same = their_value && agree(name, *their_value, to_double(ours->value).value_or(0));
    if (!same) {
      note({Kind::value, name, fmt::format("it is {} there, and {} here, on {}", theirs.value, ours->value, subject),
            "the exporter's sample can be 30 s old, so compare again under a steady load"},
           "value " + name);
    }
    result.matching += same && labels.empty() ? 1 : 0;
  }

  std::map<std::string, size_t> places_;
};

}  // namespace

Result<Comparison> compare_scrapes(std::string_view theirs, std::string_view ours) {
  const Metrics their_metrics = read_metrics(theirs);
  const Metrics our_metrics = read_metrics(ours);
  if (their_metrics.empty())
    return fail("it serves no DCGM metric, so it is no dcgm-exporter or has not collected yet");
  Comparer comparer;
  for (const auto& [name, metric] : their_metrics) {
    const auto found = our_metrics.find(name);
    comparer.compare(name, metric, found == our_metrics.end() ? nullptr : &found->second);
  }
  for (const auto& [name, metric] : our_metrics) {
    if (!their_metrics.contains(name)) comparer.result.only_ours.emplace_back(name);
  }
  std::ranges::stable_sort(comparer.result.differences, {}, &Difference::kind);
  return std::move(comparer.result);
}

}  // namespace gpuvigil::prometheus
