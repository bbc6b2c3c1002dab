#include "hub/gate.hpp"

#include <fmt/core.h>

#include "hub/session_cookie.hpp"

namespace gpuvigil::hub {
namespace {

using auth::Role;

constexpr double reports_per_second = 40;

// Empty if the caller may.
std::string why_not(const Caller& caller, Audience audience) {
  if (audience == Audience::node) return caller.node ? "" : "a report needs a node's own credential, and no token";
  if (caller.node) return "a node's credential can only report";
  const Role role = caller.token->role;
  if (audience == Audience::joiner)
    return role == Role::join ? ""
                              : fmt::format(
                                    "a node joins with a join token, and this one has the role {}. Make one with: "
                                    "gpuvigil token create --role join",
                                    name(role));
  if (role == Role::join) return "a join token can only enrol nodes. This needs the role viewer or admin";
  if (audience == Audience::admin && role != Role::admin) return "this needs a token with the role admin";
  return audience == Audience::fleet_viewer && !caller.scope.whole() ? "this needs a token for the whole fleet" : "";
}

}  // namespace

Granted<Caller> Gate::with_token(const std::string& hash) {
  Caller caller{hash};
  store::Database& database = hub_.ledger.direct();
  if (const auto read = database.attempt([&] { caller.token = auth::find_token(database, hash); }); !read)
    return refuse(503, "the hub cannot read its tokens: " + read.error().message);
  if (!caller.token) return refuse(401, "the hub does not know this token");
  if (const std::string lapse = auth::lapse_of(*caller.token, hub_.clock.unix_time()); !lapse.empty())
    return refuse(401, "this token " + lapse);
  caller.scope = auth::Scope(caller.token->projects, hub_.pools.projects());
  // What it may see depends on which slots its pools have.
  if (!caller.scope.whole()) hub_.pools.division();
  return caller;
}

Granted<Caller> Gate::admit(const net::Request& request, Audience audience) {
  const auto parts = words(request.authorization);
  const bool bearer = parts.size() == 2 && equal_ignoring_case(parts[0], "Bearer");
  if (bearer && audience != Audience::anyone) return admit(parts[1], audience);
  const std::string_view session = SessionCookie(request, hub_.settings).token();
  // A browser sends Origin with each write. It lets no other site add this header, since the hub answers no preflight.
  if (request.method != "GET" && (!session.empty() || !request.header("Origin").empty()) &&
      request.header("X-Requested-With") != "gpuvigil")
    return refuse(403, "from a browser, a call that is not GET needs the header \"X-Requested-With: gpuvigil\"");
  if (audience == Audience::anyone) return Caller();
  if (session.empty() || audience == Audience::joiner || audience == Audience::node)
    return refuse(401,
                  "this needs a token, as \"Authorization: Bearer TOKEN\". Make one on the hub's machine with: "
                  "gpuvigil token create --role viewer");
  return admit(session, audience);
}

Granted<Caller> Gate::admit(std::string_view secret, Audience audience) {
  const std::string hash = auth::hash_of(secret);
  Granted<Caller> caller;
  if (secret.starts_with(auth::credential_prefix)) {
    caller->node = hub_.fleet.find_by_credential(hash);
    if (!caller->node)
      return refuse(401, "the hub does not know this node's credential. It must join again, with a join token");
  } else {
    caller = with_token(hash);
  }
  if (!caller) return caller;
  if (std::string why = why_not(*caller, audience); !why.empty()) return refuse(403, std::move(why));
  return caller;
}

Granted<void> Gate::charge(const Caller& caller) {
  if (!caller.node && !caller.token) return {};
  const double rate = caller.node ? reports_per_second : hub_.settings.requests_per_second;
  if ((caller.node ? caller.node->allowance : allowances_[caller.token->id]).take(hub_.clock.uptime(), rate)) return {};
  return refuse(429,
                fmt::format("too many requests: {} may make {} a second", caller.node ? "a node" : "a token", rate));
}

std::optional<auth::Scope> Gate::scope_of(const std::string& token_hash) {
  auto caller = with_token(token_hash);
  return caller ? std::optional(std::move(caller->scope)) : std::nullopt;
}

}  // namespace gpuvigil::hub
