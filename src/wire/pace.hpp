#pragma once

#include "model/error.hpp"
#include "model/pace.hpp"
#include "wire/uplink.pb.h"

// A summary's pace in a report. Only wire/ includes this.
namespace gpuvigil::wire {

void write_pace(const Pace& pace, pb::Pace& out);

// It refuses all that fit_to_send() takes out. `gpus` is how many its summary has.
Result<Pace> read_pace(const pb::Pace& in, size_t gpus);

}  // namespace gpuvigil::wire
