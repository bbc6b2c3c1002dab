#include "formats/csv.hpp"

#include <algorithm>
#include <cmath>

#include "formats/parser.hpp"
#include "formats/values.hpp"
#include "model/text.hpp"

namespace gpuvigil::formats {

std::vector<std::string> split_cells(std::string_view text, char separator) {
  if (!text.contains('"')) {
    const auto cells = split(text, separator);
    return {cells.begin(), cells.end()};
  }
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char c : text) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

std::vector<std::string> heading_words(std::string_view heading) {
  std::string spaced;
  char before = ' ';
  for (const char c : heading) {
    if (c == '%' || is_digit(c) != is_digit(before)) spaced += ' ';
    spaced += is_letter(c) || is_digit(c) || c == '%' ? c : ' ';
    before = c;
  }
  std::vector<std::string> result;
  for (const std::string_view word : words(spaced)) result.push_back(lower(word));
  return result;
}

bool is_blank_cell(std::string_view cell) {
  constexpr std::array<std::string_view, 6> blanks{"nan", "-nan", "na", "<na>", "none", "null"};
  return parse_missing(cell) ||
         std::ranges::any_of(blanks, [&](std::string_view blank) { return equal_ignoring_case(cell, blank); });
}

std::optional<double> parse_decimal(std::string_view cell) {
  if (const auto plain = to_double(cell)) return plain;
  const size_t mark = cell.find_last_of(".,");
  std::string number;
  for (size_t i = cell.starts_with('+') ? 1 : 0; i < cell.size(); ++i) {
    const bool groups = std::string_view(".,' ").contains(cell[i]) && i + 4 <= cell.size() &&
                        to_integer<unsigned>(cell.substr(i + 1, 3));
    if (i == mark || !groups) number += i == mark ? '.' : cell[i];
  }
  return to_double(number);
}

std::optional<GpuId> parse_gpu_cell(std::string_view cell) {
  std::string_view digits = cell;
  for (const std::string_view prefix : {"cuda:", "nvidia", "gpu_", "gpu-", "gpu"}) {
    if (equal_ignoring_case(digits.substr(0, prefix.size()), prefix)) digits = trim(digits.substr(prefix.size()));
  }
  if (const auto index = parse_decimal(digits); index >= 0 && index < most_gpus_per_node)
    return *index == std::floor(*index) ? std::optional(GpuId{.index = static_cast<unsigned>(*index)}) : std::nullopt;
  // PyTorch prints a UUID without its prefix.
  const bool bare = cell.size() == 36 && std::ranges::count(cell, '-') == 4;
  const GpuId id{.uuid = parse_uuid(bare ? "GPU-" + std::string(cell) : std::string(cell)), .pci = parse_pci(cell)};
  return id.anonymous() ? std::nullopt : std::optional(id);
}

}  // namespace gpuvigil::formats
