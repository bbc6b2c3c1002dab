#pragma once

#include <string>

#include "config/hub_settings.hpp"
#include "net/http_server.hpp"

namespace gpuvigil::hub {

// The cookie in which a browser holds its token. The request must outlive it.
class SessionCookie {
 public:
  SessionCookie(const net::Request& request, const config::HubSettings& settings);

  // Empty if the request has none.
  std::string_view token() const;

  // It goes over HTTPS alone.
  bool secure() const { return secure_; }

  // Header lines for an answer.
  std::string set(std::string_view token, double seconds) const;
  std::string clear() const { return set("", 0); }

 private:
  std::string_view cookies_;
  std::string name_;
  bool secure_;
};

}  // namespace gpuvigil::hub
