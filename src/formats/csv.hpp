#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/gpu.hpp"

// What the readers of CSV share.
namespace gpuvigil::formats {

// In the order in which to try them on a header.
inline constexpr std::array csv_separators{'\t', ';', ','};

// Trimmed, and without their quotes.
std::vector<std::string> split_cells(std::string_view text, char separator);

// In lower case: "GPU Util (%)" is gpu, util and %.
std::vector<std::string> heading_words(std::string_view heading);

// An empty cell, or one of the ways in which nvidia-smi, a script or a spreadsheet writes "no value".
bool is_blank_cell(std::string_view cell);

// A number as a script or a spreadsheet writes it, with any number of decimals: "149.254", "3,62", "1e-3", "1,234.5".
std::optional<double> parse_decimal(std::string_view cell);

// "3", "3.0", "cuda:3", "GPU 3", a UUID or a PCI address.
std::optional<GpuId> parse_gpu_cell(std::string_view cell);

}  // namespace gpuvigil::formats
