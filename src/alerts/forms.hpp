#pragma once

#include <string>

#include "alerts/notice.hpp"

// The bodies that each kind of receiver is sent. All are JSON of bounded size, whatever the alerts hold.
namespace gpuvigil::alerts {

// A message about the route itself.
enum class Signal : uint8_t { heartbeat, test };

inline constexpr std::string_view signal_text(Signal signal) {
  return signal == Signal::test ? "TEST: this route from gpuvigil works. Nothing is wrong."
                                : "The gpuvigil hub is running.";
}

std::string webhook_notice(const Notice& notice, const Route& route, const std::string& public_url);
std::string webhook_signal(Signal signal, const Route& route, const std::string& public_url, double unix_time);

std::string slack_notice(const Notice& notice, const std::string& public_url);
std::string slack_signal(Signal signal, const std::string& public_url);

// One element of the array that Alertmanager takes. It fires until `ends`. `ending` says why it is over, if it is.
std::string alertmanager_alert(const Alert& alert, const std::string& public_url, double ends,
                               const std::string& ending);
std::string alertmanager_signal(Signal signal, const Route& route, const std::string& public_url, double unix_time);

// Whether Alertmanager takes these two versions of an alert for the same one.
bool same_labels(const Alert& a, const Alert& b);

}  // namespace gpuvigil::alerts
