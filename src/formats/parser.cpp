#include "formats/parser.hpp"

namespace gpuvigil::formats {

Evidence Output::evidence(const Line& line) const {
  return {.source = source(), .line = line.number, .text = excerpt(line.text)};
}

std::string excerpt(std::string_view text) {
  constexpr size_t longest = 400;
  std::string result;
  for (const char c : text) {
    const bool starts_character = (static_cast<unsigned char>(c) & 0xC0U) != 0x80;
    if (result.size() >= longest + (starts_character ? 0 : 3)) return result + "...";
    const bool blank = c == ' ' || c == '\t';
    if (!blank || !result.ends_with(' ')) result += blank ? ' ' : c;
  }
  return result;
}

}  // namespace gpuvigil::formats
