#pragma once

#include <map>

#include "auth/codes.hpp"
#include "hub/call.hpp"

namespace gpuvigil::hub {

// Who may call a route.
enum class Audience : uint8_t { anyone, viewer, fleet_viewer, admin, joiner, node };

// Tells who is calling, and whether they may. Tokens are looked up at each call, so that one that is made or revoked
// while the hub runs counts at once.
class Gate {
 public:
  explicit Gate(Parts& hub) : hub_(hub) {}

  // By its bearer token, or else its session's cookie.
  Granted<Caller> admit(const net::Request& request, Audience audience);

  // By a token, or a node's credential.
  Granted<Caller> admit(std::string_view secret, Audience audience);

  // A code that signs a browser in with the token, once and for a short time. A restart forgets it.
  std::string make_code(std::string token) { return codes_.make(std::move(token), hub_.clock.uptime()); }

  // Spends the code, and gives its token.
  std::optional<std::string> redeem(std::string_view code) { return codes_.redeem(code, hub_.clock.uptime()); }

  // Counts one request against the caller's rate.
  Granted<void> charge(const Caller& caller);

  // None unless the token is good.
  std::optional<auth::Scope> scope_of(const std::string& token_hash);

 private:
  Granted<Caller> with_token(const std::string& hash);

  Parts& hub_;
  auth::Codes codes_;
  std::map<int64_t, Allowance> allowances_;  // By token.
};

}  // namespace gpuvigil::hub
