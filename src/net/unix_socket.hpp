#pragma once

#include <filesystem>

#include "model/error.hpp"
#include "os/files.hpp"

// Unix sockets at paths of any length. The error is the system's own text, with errno set.
namespace gpuvigil::net {

// Sends and receives on it give up after `seconds`.
Result<os::Fd> connect_unix(const std::filesystem::path& path, double seconds);

// It replaces what is at the path, and anyone who can reach it may connect.
Result<os::Fd> listen_unix(const std::filesystem::path& path);

}  // namespace gpuvigil::net
