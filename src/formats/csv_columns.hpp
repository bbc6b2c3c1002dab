#pragma once

#include <string>
#include <vector>

#include "formats/gpu_builder.hpp"
#include "formats/sample_time.hpp"

// What the headings of a CSV of readings mean: nvidia-smi's own, and those that people's scripts give them.
namespace gpuvigil::formats {

enum class Role : uint8_t {
  unknown,
  reading,
  label,
  gpu,  // Any of a GPU's labels.
  driver,
  host,
  timestamp,
  count,
  pid,
  process_name,
  process_memory
};

struct Column {
  std::string name;
  Role role = Role::unknown;
  Spelling spelling;
  Label label{};
  bool scripted = false;        // The heading is not nvidia-smi's, so its numbers may have any decimals.
  double scale = 1;             // To the field's unit.
  std::optional<unsigned> gpu;  // Where each GPU has columns of its own: "gpu3_util".
  TimeReader times;
};

// A quick test, for the many lines that are not worth making columns of.
bool is_prose(const std::vector<std::string>& headings);

std::vector<Column> make_columns(const std::vector<std::string>& headings);

// False for someone else's table.
bool is_header(const std::vector<Column>& columns);

}  // namespace gpuvigil::formats
