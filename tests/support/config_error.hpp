#pragma once

#include <string>
#include <string_view>

#include "config/config.hpp"

namespace gpuvigil::test {

// Why a file named site.toml with that text is refused. Empty if it is not.
inline std::string config_error(std::string_view toml) {
  const auto config = config::parse(toml, "site.toml");
  return config ? "" : config.error().message;
}

}  // namespace gpuvigil::test
