#pragma once

#include <string>

#include "net/http_client.hpp"

namespace gpuvigil::telemetry {

// One URL of a remote engine, and how to call it.
struct Endpoint {
  net::Url url;
  net::Tls tls;
  net::Parameters headers;

  // Why a call failed, in words that hold no header and no path, even if the engine's answer repeats them.
  std::string explain(const Result<net::Answer>& answer) const;
};

}  // namespace gpuvigil::telemetry
