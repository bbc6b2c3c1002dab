#pragma once

#include <map>
#include <optional>
#include <string>

#include "auth/tokens.hpp"
#include "model/text.hpp"
#include "os/random.hpp"

namespace gpuvigil::auth {

// Codes that each stand for a token, once. So a link can sign a browser in, and leave nothing of worth in its history.
class Codes {
 public:
  static constexpr double lifetime_seconds = 900;

  std::string make(std::string token, double now) {
    std::string code = hex(os::random_bytes(16));
    waiting_[hash_of(code)] = {std::move(token), now + lifetime_seconds};
    return code;
  }

  // None if it is unknown, spent or too old.
  std::optional<std::string> redeem(std::string_view code, double now) {
    std::erase_if(waiting_, [now](const auto& entry) { return entry.second.expires <= now; });
    auto found = waiting_.extract(hash_of(code));
    return found ? std::optional(std::move(found.mapped().token)) : std::nullopt;
  }

 private:
  struct Waiting {
    std::string token;
    double expires = 0;
  };

  std::map<std::string, Waiting> waiting_;  // By hash, so that the time of a look-up tells nothing of a code.
};

}  // namespace gpuvigil::auth
