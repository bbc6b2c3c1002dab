#pragma once

#include <expected>
#include <string>
#include <utility>

namespace gpuvigil {

// An expected failure. The message names the cause and, where there is one, the remedy.
struct Error {
  std::string message;
};

template <typename T>
using Result = std::expected<T, Error>;

inline std::unexpected<Error> fail(std::string message) { return std::unexpected(Error{std::move(message)}); }

}  // namespace gpuvigil
