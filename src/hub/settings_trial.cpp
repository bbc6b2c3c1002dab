#include "hub/settings_trial.hpp"

#include <fmt/core.h>

#include "alerts/courier.hpp"
#include "hub/target_list.hpp"
#include "net/listen_address.hpp"
#include "telemetry/archive.hpp"
#include "telemetry/remote.hpp"

namespace gpuvigil::hub {

Result<void> check_tls_pair(const config::HubSettings& settings) {
  if (settings.tls_certificate.empty() == settings.tls_key.empty()) return {};
  return fail("TLS needs both a certificate and its key: tls_certificate and tls_key, or --tls-cert and --tls-key");
}

Result<std::vector<std::string>> try_settings(config::HubSettings settings, bool with_files) {
  if (!net::parse_listen_address(settings.listen))
    return fail(fmt::format("no hub can listen on \"{}\". Write listen as :PORT or HOST:PORT", settings.listen));
  if (const auto paired = check_tls_pair(settings); !paired) return std::unexpected(paired.error());
  if (const auto checked = telemetry::check_settings(settings.history); !checked)
    return std::unexpected(checked.error());
  if (!with_files) {
    settings.history.ca_file.clear();
    settings.scrape.clear();
    for (alerts::Route& route : settings.alerts) route.ca_file.clear();
  }
  net::Loop loop;
  for (const alerts::Route& route : settings.alerts) {
    if (const auto courier = alerts::Courier::open(loop, route); !courier) return std::unexpected(courier.error());
  }
  if (settings.history.remote_write) {
    if (const auto remote = telemetry::open_remote(loop, settings.history); !remote)
      return std::unexpected(remote.error());
  }
  TargetList::Listing listing;
  if (const auto targets = TargetList::open(settings.scrape, listing); !targets)
    return std::unexpected(targets.error());
  return std::move(listing.absent);
}

}  // namespace gpuvigil::hub
