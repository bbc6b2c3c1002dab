#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "alerts/forms.hpp"
#include "net/http_client.hpp"

namespace gpuvigil::alerts {

struct Failure {
  Setback::Kind kind{};
  std::string problem;  // It never holds the URL's path or a header.
  double retry_after = 0;
};

// Posts to one route's receiver, one body at a time, and says what the answer means.
class Courier {
 public:
  // Fails for a route that cannot work as it is written.
  static Result<std::unique_ptr<Courier>> open(net::Loop& loop, const Route& route);

  Courier(net::Loop& loop, Route route, net::Tls tls);

  // `done` runs later, on the loop, unless the courier is destroyed first.
  void post(std::string body, std::function<void(std::optional<Failure>)> done);

  bool busy() const { return client_.busy(); }
  const Route& route() const { return route_; }

 private:
  std::optional<Failure> judge(const Result<net::Answer>& answer) const;

  Route route_;
  net::HttpClient client_;
};

// In the form of the route's kind.
std::string signal_body(Signal signal, const Route& route, const std::string& public_url, double unix_time);

}  // namespace gpuvigil::alerts
