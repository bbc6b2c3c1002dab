// Signing a browser in and out.
#include <fmt/core.h>

#include "hub/gate.hpp"
#include "hub/routes.hpp"
#include "hub/session_cookie.hpp"

namespace gpuvigil::hub {
namespace {

constexpr double longest_session_seconds = 30 * 86400;

json::object session_json(const Parts& hub, const auth::Token& token) {
  return {{"role", name(token.role)},
          {"name", report::text(token.name)},
          {"projects", report::array_of(token.projects, report::text)},
          {"version", hub.describe().at("version")},
          {"report_seconds", report::number(hub.settings.report_seconds)},
          {"silent_seconds", report::number(hub.settings.silent_seconds)}};
}

std::string token_in(const Call& call, Gate& gate) {
  const json::object body = call.members({"token", "code"});
  if (body.size() != 1 || !body.begin()->value().is_string())
    throw Refusal{400, "the body must have either a token or a code, as text"};
  const std::string_view given = trim(body.begin()->value().get_string());
  if (body.contains("token")) return std::string(given);
  auto token = gate.redeem(given);
  if (!token) throw Refusal{401, "this link has been used, or is too old. Sign in with a token"};
  return std::move(*token);
}

// Browsers take a Secure cookie over plain HTTP from their own machine alone.
bool would_drop(const SessionCookie& cookie, std::string_view origin) {
  const auto url = net::parse_url(origin, "/");
  return cookie.secure() && origin.starts_with("http://") && url && !url->is_loopback();
}

}  // namespace

void routes::session(const Call& call) { call.answer(session_json(call.hub, *call.caller.token)); }

void routes::sign_in(const Call& call, const Desk& desk) {
  const SessionCookie cookie(desk.request, call.hub.settings);
  if (would_drop(cookie, desk.request.header("Origin")))
    throw Refusal{400, fmt::format("this hub signs in over HTTPS alone. Open {}", call.hub.settings.public_url)};
  const std::string secret = token_in(call, desk.gate);
  const auto caller = desk.gate.admit(secret, Audience::viewer);
  if (!caller) throw Refusal(caller.error());
  const double left = caller->token->expires.value_or(HUGE_VAL) - call.hub.clock.unix_time();
  net::Response response = json_response(session_json(call.hub, *caller->token));
  response.headers += cookie.set(secret, std::clamp(left, 1.0, longest_session_seconds));
  call.reply(std::move(response));
}

void routes::sign_out(const Call& call, const Desk& desk) {
  net::Response response = json_response({});
  response.headers += SessionCookie(desk.request, call.hub.settings).clear();
  call.reply(std::move(response));
}

}  // namespace gpuvigil::hub
