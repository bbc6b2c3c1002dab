#include <fmt/core.h>

#include <array>

#include "alerts/forms.hpp"
#include "report/model_json.hpp"

namespace gpuvigil::alerts {
namespace {

namespace json = boost::json;

constexpr size_t most_alerts = 10;
constexpr size_t most_alert_bytes = 30'000;
constexpr size_t most_names = 100;
constexpr size_t most_items = 8;
constexpr size_t longest_text = 500;

constexpr std::array<std::string_view, 6> change_names{"none", "opened", "worsened", "eased", "resolved", "missed"};

json::value short_text(std::string_view text) { return report::text(clipped(text, longest_text)); }

void abridge(json::value& value) {
  if (const json::string* text = value.if_string(); text != nullptr && text->size() > longest_text) {
    value = short_text(*text);
  } else if (json::array* items = value.if_array()) {
    if (items->size() > most_items) items->resize(most_items);
    for (json::value& item : *items) abridge(item);
  } else if (json::object* members = value.if_object()) {
    for (auto& member : *members) abridge(member.value());
  }
}

json::object member_json(const Member& member, const std::string& public_url) {
  const Alert& alert = *member.alert;
  const bool ended = member.change >= Change::resolved;
  json::value finding = report::finding_json(alert.finding);
  abridge(finding);
  return {{"id", alert.id},
          {"change", change_names.at(static_cast<size_t>(member.change))},
          {"node", short_text(alert.node)},
          {"acknowledged", alert.state == Alert::State::acknowledged},
          {"opened", report::time_json(alert.opened)},
          {"resolved", report::time_json(alert.resolved)},
          {"resolved_because", report::text(ended ? ending_text(alert) : "")},
          {"link", link(public_url, alert)},
          {"finding", std::move(finding)}};
}

json::object members_json(const std::vector<Member>& members, const std::string& public_url) {
  const Extent extent = extent_of(members, most_names);
  json::array alerts;
  for (size_t i = 0, bytes = 0; i < std::min(members.size(), most_alerts) && bytes < most_alert_bytes; ++i)
    bytes += json::serialize(alerts.emplace_back(member_json(members[i], public_url))).size();
  return {{"count", members.size()},
          {"nodes", extent.nodes},
          {"gpus", extent.gpus},
          {"workloads", extent.workloads},
          {"node_names", report::array_of(extent.node_names, report::text)},
          {"workload_names", report::array_of(extent.workload_names, report::text)},
          {"alerts", std::move(alerts)}};
}

std::string_view status_of(const Notice& notice) {
  if (!notice.firing.empty()) return "firing";
  return notice.silenced > 0 ? "silenced" : "resolved";
}

}  // namespace

std::string webhook_notice(const Notice& notice, const Route& route, const std::string& public_url) {
  return json::serialize(json::object{{"schema", 1},
                                      {"type", "notice"},
                                      {"id", notice.id},
                                      {"route", short_text(route.name)},
                                      {"title", title(notice)},
                                      {"link", link(public_url, notice)},
                                      {"status", status_of(notice)},
                                      {"repeat", notice.repeat},
                                      {"simulated", notice.cause.simulated},
                                      {"cluster", short_text(notice.cause.cluster)},
                                      {"rule", short_text(notice.cause.rule)},
                                      {"code", short_text(notice.cause.code)},
                                      {"severity", name(notice.cause.severity)},
                                      {"firing", members_json(notice.firing, public_url)},
                                      {"resolved", members_json(notice.resolved, public_url)},
                                      {"missed", members_json(notice.missed, public_url)},
                                      {"silenced", notice.silenced},
                                      {"dropped", notice.dropped}});
}

std::string webhook_signal(Signal signal, const Route& route, const std::string& public_url, double unix_time) {
  const std::string_view type = signal == Signal::test ? "test" : "heartbeat";
  return json::serialize(json::object{{"schema", 1},
                                      {"type", type},
                                      {"id", fmt::format("{}-{:.3f}", type, unix_time)},
                                      {"route", short_text(route.name)},
                                      {"title", signal_text(signal)},
                                      {"link", report::text(public_url + '/')},
                                      {"time", report::time_json(unix_time)}});
}

}  // namespace gpuvigil::alerts
