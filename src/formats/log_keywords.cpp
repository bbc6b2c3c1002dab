#include "formats/log_keywords.hpp"

#include <cstdint>

namespace gpuvigil::formats {
namespace {

constexpr size_t keyword_size = 3;
constexpr size_t block_size = 128;

// NVRM, NVSwitch, Xid and SXid, AER, PCIe, Linux. It has no branch, so that a loop over it becomes vector compares.
[[gnu::always_inline]] inline uint8_t keyword_at(const char* p) {
  const auto is = [p](char a, char b, char c) { return static_cast<uint8_t>((p[0] == a) & (p[1] == b) & (p[2] == c)); };
  return is('N', 'V', 'R') | is('N', 'V', 'S') | is('X', 'i', 'd') | is('A', 'E', 'R') | is('C', 'I', 'e') |
         is('n', 'u', 'x');
}

// The start of the first block that holds a keyword, or of the tail that is too short for a block.
#if defined(__x86_64__)
[[gnu::target_clones("avx2", "default")]]
#endif
size_t skip_blocks(const char* text, size_t size) {
  size_t start = 0;
  for (; start + block_size + keyword_size <= size; start += block_size) {
    uint8_t found = 0;
    for (size_t i = 0; i < block_size; ++i) found |= keyword_at(text + start + i);
    if (found != 0) break;
  }
  return start;
}

}  // namespace

size_t find_log_keyword(std::string_view text) {
  for (size_t at = skip_blocks(text.data(), text.size()); at + keyword_size <= text.size(); ++at) {
    if (keyword_at(&text[at]) != 0) return at;
  }
  return std::string_view::npos;
}

}  // namespace gpuvigil::formats
