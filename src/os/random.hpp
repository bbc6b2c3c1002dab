#pragma once

#include <unistd.h>

#include <cstdint>
#include <string>
#include <system_error>

namespace gpuvigil::os {

// From the kernel, and fit for a secret. At most 256.
inline std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  if (getentropy(bytes.data(), count) != 0) throw std::system_error(errno, std::generic_category(), "getentropy");
  return bytes;
}

// From 0 to below 1.
inline double random_fraction() {
  double fraction = 0;
  for (const char byte : random_bytes(4)) fraction = (fraction + static_cast<uint8_t>(byte)) / 256;
  return fraction;
}

}  // namespace gpuvigil::os
