#pragma once

#include <array>
#include <string>
#include <string_view>

#include "model/summary.hpp"

// How summaries are spelled as Prometheus series, for writing and for reading back.
namespace gpuvigil::telemetry {

// The values of the label `stat`.
struct Stat {
  std::string_view label;
  int32_t Spread::* member;
};
inline constexpr std::array stats{Stat{"median", &Spread::median}, Stat{"min", &Spread::minimum},
                                  Stat{"max", &Spread::maximum}};

// All the bits as one number.
inline constexpr std::string_view reasons_metric = "gpuvigil_gpu_clock_event_reasons";

// 0 or 1 for each `bit` that the GPU has shown. PromQL has no bitwise OR, but it can take the maximum of these.
inline constexpr std::string_view reason_metric = "gpuvigil_gpu_clock_event_reason";

// For a position in summary_fields.
inline const std::string& field_metric(size_t field) {
  static const auto names = [] {
    std::array<std::string, summary_fields.size()> all;
    for (size_t i = 0; i < all.size(); ++i) all[i] = "gpuvigil_gpu_" + std::string(info(summary_fields[i].field).name);
    return all;
  }();
  return names[field];
}

}  // namespace gpuvigil::telemetry
