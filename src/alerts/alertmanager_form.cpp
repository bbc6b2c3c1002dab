#include <fmt/core.h>

#include <cmath>

#include "alerts/forms.hpp"
#include "model/text.hpp"
#include "report/json_values.hpp"

namespace gpuvigil::alerts {
namespace {

namespace json = boost::json;

constexpr size_t longest_label = 256;
constexpr double test_seconds = 120;
constexpr double beats_until_expiry = 3;

// "GpuvigilXid79", "GpuvigilNodeSilent".
std::string alert_name(const Finding& finding) {
  std::string result = "Gpuvigil";
  bool starts_word = true;
  for (const char c : finding.rule.substr(0, 64) + ' ' + finding.code.substr(0, 64)) {
    const bool in_word = is_letter(c) || is_digit(c);
    if (in_word) result += starts_word ? upper({&c, 1}).front() : c;
    starts_word = !in_word;
  }
  return result;
}

void add(json::object& object, std::string_view key, std::string_view text) {
  if (!text.empty()) object[key] = text;
}

// Only what stays the same while a finding is open, and the severity, by which Alertmanager routes. The id keeps a
// late resolution from ending the same fault's next opening.
json::object labels_of(const Alert& alert) {
  const Finding& finding = alert.finding;
  json::object labels{{"alertname", alert_name(finding)},
                      {"severity", name(finding.severity)},
                      {"finding_id", std::to_string(alert.id)}};
  add(labels, "cluster", clipped(alert.cluster, longest_label));
  add(labels, "node", clipped(alert.node, longest_label));
  add(labels, "rule", clipped(finding.rule, longest_label));
  add(labels, "code", clipped(finding.code, longest_label));
  if (finding.gpu) {
    if (finding.gpu->index) add(labels, "gpu", std::to_string(*finding.gpu->index));
    add(labels, "uuid", clipped(finding.gpu->uuid, longest_label));
  }
  if (finding.gpu_instance) add(labels, "gpu_instance", std::to_string(*finding.gpu_instance));
  if (alert.simulated) add(labels, "simulated", "true");
  return labels;
}

// Alertmanager refuses an alert that ends before it starts.
std::string postable(json::object labels, json::object annotations, double starts, double ends,
                     const std::string& address) {
  return json::serialize(json::object{{"labels", std::move(labels)},
                                      {"annotations", std::move(annotations)},
                                      {"startsAt", utc_text(std::min(starts, ends))},
                                      {"endsAt", utc_text(ends)},
                                      {"generatorURL", address}});
}

}  // namespace

bool same_labels(const Alert& a, const Alert& b) { return &a == &b || labels_of(a) == labels_of(b); }

std::string alertmanager_alert(const Alert& alert, const std::string& public_url, double ends,
                               const std::string& ending) {
  json::object annotations;
  add(annotations, "summary", std::string(alert.simulated ? simulated_mark : "") + summary_text(alert));
  add(annotations, "evidence", evidence_text(alert));
  add(annotations, "workloads", workloads_text(alert));
  add(annotations, "action", name(alert.finding.action));
  add(annotations, "next_step", next_step_text(alert));
  add(annotations, "acknowledged", alert.state == Alert::State::acknowledged ? "true" : "");
  add(annotations, "ended_because", ending);
  return postable(labels_of(alert), std::move(annotations), alert.opened, ends, link(public_url, alert));
}

std::string alertmanager_signal(Signal signal, const Route& route, const std::string& public_url, double unix_time) {
  json::object labels{{"alertname", "GpuvigilHeartbeat"}, {"severity", "none"}};
  add(labels, "hub", clipped(public_url, longest_label));
  double seconds = route.heartbeat_seconds * beats_until_expiry;
  if (signal == Signal::test) {
    // It goes the way of the worst alert on this route, and is never taken for a repeat of the last test.
    labels["alertname"] = "GpuvigilTest";
    labels["test"] = utc_text(unix_time);
    if (!route.severities.empty()) labels["severity"] = name(std::ranges::max(route.severities));
    if (!route.clusters.empty()) add(labels, "cluster", clipped(route.clusters.front(), longest_label));
    seconds = test_seconds;
  }
  return fmt::format("[{}]", postable(std::move(labels), {{"summary", signal_text(signal)}}, unix_time,
                                      std::ceil(unix_time + seconds), report::printable(public_url) + '/'));
}

}  // namespace gpuvigil::alerts
