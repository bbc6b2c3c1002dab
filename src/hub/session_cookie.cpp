#include "hub/session_cookie.hpp"

#include <fmt/core.h>

#include "auth/tokens.hpp"
#include "model/text.hpp"

namespace gpuvigil::hub {

// A browser keeps cookies by host and not by port, so the name tells hubs apart: by the address that the browser uses,
// as through two tunnels, and by the hub's own, as behind a proxy that hides the port.
SessionCookie::SessionCookie(const net::Request& request, const config::HubSettings& settings)
    : cookies_(request.header("Cookie")),
      name_("gpuvigil_" +
            auth::hash_of(fmt::format("{} {}", request.header("Host"), settings.public_url)).substr(0, 8)),
      secure_(!settings.tls_key.empty() || lower(settings.public_url).starts_with("https://")) {}

std::string_view SessionCookie::token() const {
  for (const std::string_view cookie : split(cookies_, ';')) {
    if (cookie.starts_with(name_ + '=')) return cookie.substr(name_.size() + 1);
  }
  return {};
}

std::string SessionCookie::set(std::string_view token, double seconds) const {
  return fmt::format("Set-Cookie: {}={}; Path=/api/v1; Max-Age={:.0f}; HttpOnly; SameSite=Strict{}\r\n", name_, token,
                     seconds, secure_ ? "; Secure" : "");
}

}  // namespace gpuvigil::hub
