#include "alerts/courier.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/text.hpp"

namespace gpuvigil::alerts {
namespace {

constexpr double longest_retry_after = 3600;

std::string_view remedy(unsigned status) {
  if (status < 400) return "redirects are not followed, so set url to the final address";
  if (status == 401 || status == 403) return "check the credentials in url and headers";
  if (status == 404 || status == 405 || status == 410) return "check url";
  return "check kind, and see the receiver's log";
}

}  // namespace

Result<std::unique_ptr<Courier>> Courier::open(net::Loop& loop, const Route& route) {
  auto tls = route.url.tls ? net::client_tls(route.ca_file) : net::Tls();
  if (!tls) return fail(fmt::format("alert route {}: {}", clipped(route.name, 100), tls.error().message));
  return std::make_unique<Courier>(loop, route, std::move(*tls));
}

Courier::Courier(net::Loop& loop, Route route, net::Tls tls)
    : route_(std::move(route)), client_(loop, route_.url, std::move(tls)) {}

void Courier::post(std::string body, std::function<void(std::optional<Failure>)> done) {
  net::Call call{.method = "POST", .headers = route_.headers, .body = std::move(body)};
  if (route_.kind == Route::Kind::alertmanager) call.target = route_.url.below("/api/v2/alerts");
  const auto is_type = [](const auto& header) { return equal_ignoring_case(header.first, "Content-Type"); };
  if (std::ranges::none_of(call.headers, is_type)) call.headers.emplace_back("Content-Type", "application/json");
  client_.send(std::move(call),
               [this, done = std::move(done)](const Result<net::Answer>& answer) { done(judge(answer)); });
}

// The answer's body is never quoted, since servers echo the path in it.
std::optional<Failure> Courier::judge(const Result<net::Answer>& answer) const {
  using enum Setback::Kind;
  const std::string origin = clipped(route_.url.origin(), 300);
  if (!answer)
    return Failure{unavailable, fmt::format("cannot reach {}: {}", origin, clipped(answer.error().message, 300))};
  const unsigned status = answer->status;
  if (status >= 200 && status < 300) return std::nullopt;
  if (status >= 500 || status == 408 || status == 429) {
    return Failure{unavailable, fmt::format("{} is busy or failing: it answered {}", origin, status),
                   std::clamp(answer->retry_after.value_or(0), 0.0, longest_retry_after)};
  }
  return Failure{status == 400 || status == 413 || status == 422 ? bad_content : refused,
                 fmt::format("{} refused a notice with {}: {}", origin, status, remedy(status))};
}

std::string signal_body(Signal signal, const Route& route, const std::string& public_url, double unix_time) {
  if (route.kind == Route::Kind::alertmanager) return alertmanager_signal(signal, route, public_url, unix_time);
  if (route.kind == Route::Kind::slack) return slack_signal(signal, public_url);
  return webhook_signal(signal, route, public_url, unix_time);
}

}  // namespace gpuvigil::alerts
