// For a browser: what `gpuvigil status` and `findings show` print, as plain text.
#include <fmt/core.h>

#include "hub/routes.hpp"
#include "report/hub_text.hpp"

namespace gpuvigil::hub {
namespace {

constexpr std::string_view guarded =
    "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nContent-Security-Policy: default-src 'none'\r\n";

void answer_text(const Call& call, std::string text) {
  net::Response response = net::text_response(200, std::move(text));
  response.headers = fmt::format("{}Refresh: 10\r\n", guarded);
  call.reply(std::move(response));
}

}  // namespace

void routes::front_page(const Call& call) {
  const bool simulated =
      std::ranges::any_of(call.hub.fleet.nodes(), [](const auto& entry) { return entry.second->simulated; });
  call.reply(
      {200,
       std::make_shared<const std::string>(fmt::format(
           R"(<!doctype html><html lang="en"><title>gpuvigil hub</title><h1>gpuvigil hub</h1>{}<p><a href="status">The fleet's status</a>. )"
           "Sign in with any name, and a token as the password.<p>In a terminal, set GPUVIGIL_TOKEN and run "
           "<code>gpuvigil status --hub URL</code>. The API is under <code>/api/v1</code>.\n",
           simulated ? "<p><strong>This hub has SIMULATED nodes.</strong>" : "")),
       "text/html; charset=utf-8", std::string(guarded)});
}

void routes::status_page(const Call& call) {
  const store::FindingFilter filter{{.current = true, .owners = call.scope().owners(), .limit = 1000}};
  call.answer_from([filter](store::Database& database) { return store::list_findings(database, filter); },
                   [](const Call& asked, const std::vector<store::StoredFinding>& found) {
                     const double now = asked.hub.clock.unix_time();
                     json::object fleet = fleet_json(asked.hub.fleet, asked.scope(), now);
                     if (asked.scope().whole())
                       fleet["problems"] = report::array_of(asked.hub.problems(), report::text);
                     const json::array findings = report::array_of(
                         found, [&](const auto& each) { return finding_json(each, asked.scope(), now); });
                     answer_text(asked, report::status_text(fleet, findings, false));
                   });
}

void routes::finding_page(const Call& call) {
  call.answer_from([id = call.id("finding")](store::Database& database) { return store::find_finding(database, id); },
                   [](const Call& asked, const std::optional<store::StoredFinding>& found) {
                     if (!found || !shows(asked.scope(), *found)) throw Refusal{404, "there is no such finding"};
                     answer_text(asked, report::finding_text(
                                            finding_json(*found, asked.scope(), asked.hub.clock.unix_time()), false));
                   });
}

}  // namespace gpuvigil::hub
