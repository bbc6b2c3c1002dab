#pragma once

#include <string>

#include "model/error.hpp"

namespace gpuvigil::net {

// One unary gRPC call with an empty request, over a Unix socket. It gives the bytes of the answer, up to 16 MiB.
Result<std::string> call_grpc(const std::string& socket_path, const std::string& method, double seconds);

}  // namespace gpuvigil::net
