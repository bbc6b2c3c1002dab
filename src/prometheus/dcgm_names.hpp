#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/fields.hpp"

namespace gpuvigil::prometheus {

// What one of DCGM's names stands for here.
struct DcgmSource {
  enum class Kind : uint8_t {
    field,
    last_xid,
    used_ratio,
    gpu_count,
    index,
    minor_number,
    xid_count,
    xid_total,
    clock_count,
    clock_total,
    health,
    peers,
    // Texts, which can only be labels.
    driver,
    model,
    uuid,
    pci,
    serial,
    vbios,
  };
  Kind kind{};
  Field field{};

  bool is_text() const { return kind >= Kind::driver; }
  bool can_be_label() const { return kind < Kind::xid_count || is_text(); }
  bool operator==(const DcgmSource&) const = default;
};

// For names before and after DCGM 4.6, and those of dcgm-exporter 1.x. Empty for one that we do not serve.
std::optional<DcgmSource> find_dcgm_name(std::string_view name);

// For a name that we do not serve: whether DCGM has it, or at least its family. Otherwise it is taken for a slip.
bool is_known_to_dcgm(std::string_view name);

}  // namespace gpuvigil::prometheus
