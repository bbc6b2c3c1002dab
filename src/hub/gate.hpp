#pragma once

#include <map>

#include "hub/call.hpp"

namespace gpuvigil::hub {

// Who may call a route.
enum class Audience : uint8_t { anyone, viewer, fleet_viewer, admin, joiner, node };

// Tells who is calling, and whether they may. Tokens are looked up at each call, so that one that is made or revoked
// while the hub runs counts at once.
class Gate {
 public:
  explicit Gate(Parts& hub) : hub_(hub) {}

  // `browser` also takes the token as the password of HTTP's basic scheme.
  Granted<Caller> admit(std::string_view authorization, Audience audience, bool browser);

  // Counts one request against the caller's rate.
  Granted<void> charge(const Caller& caller);

  // None unless the token is good.
  std::optional<auth::Scope> scope_of(const std::string& token_hash);

 private:
  Granted<Caller> with_token(const std::string& hash);

  Parts& hub_;
  std::map<int64_t, Allowance> allowances_;  // By token.
};

}  // namespace gpuvigil::hub
