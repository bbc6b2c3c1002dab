#pragma once

#include <span>
#include <string>

#include "telemetry/intake.hpp"

namespace gpuvigil::telemetry {

// The body of a remote write, compressed. A parcel that ends a track gives a stale marker for each of its series.
std::string write_request(std::span<const Parcel> parcels);

}  // namespace gpuvigil::telemetry
