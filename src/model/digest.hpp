#pragma once

#include <functional>

#include "model/gpu.hpp"

// Digests that tell whether something has changed. They are never stored.
namespace gpuvigil {

template <typename... Parts>
void mix(size_t& digest, const Parts&... parts) {
  ((digest = (digest ^ std::hash<Parts>{}(parts)) * 0x100000001b3 + (digest >> 29U)), ...);
}

// Of which MIG instances it has, in their order.
inline size_t layout_of(const Gpu& gpu) {
  size_t digest = 1;
  for (const MigInstance& each : gpu.mig_instances)
    mix(digest, each.uuid, each.profile, each.gpu_instance, each.compute_instance);
  return digest;
}

}  // namespace gpuvigil
