#pragma once

#include <array>
#include <optional>

#include "model/pace.hpp"

namespace gpuvigil::stragglers {

struct Throttle {
  Field flag{};
  std::optional<Field> counter;
};

// The first restraints, in their order. A mild slowdown shows in the counter, and in few samples' flags.
inline constexpr std::array throttle_fields{Throttle{Field::reason_sw_power_cap, Field::sw_power_cap_microseconds},
                                            Throttle{Field::reason_applications_clocks},
                                            Throttle{Field::reason_sw_thermal, Field::sw_thermal_microseconds},
                                            Throttle{Field::reason_hw_thermal, Field::hw_thermal_microseconds},
                                            Throttle{Field::reason_hw_power_brake, Field::hw_power_brake_microseconds},
                                            Throttle{Field::reason_hw_slowdown}};

// An older agent says only which reasons occurred in a period. Each then counts for all of it.
inline Restraints with_reasons(Restraints restraints, std::optional<uint32_t> reasons) {
  for (size_t i = 0; i < throttle_fields.size() && reasons; ++i) {
    if (!restraints.values[i])
      restraints.values[i] = (*reasons & info(throttle_fields[i].flag).reason_bit) != 0 ? 100 : 0;
  }
  return restraints;
}

}  // namespace gpuvigil::stragglers
