#include "prometheus/exposition.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "report/terminal.hpp"

namespace gpuvigil::prometheus {
namespace {

void append_escaped(std::string& out, std::string_view text, bool quotes_too) {
  while (true) {
    const size_t stop = text.find_first_of(quotes_too ? "\\\n\"" : "\\\n");
    out += report::printable(text.substr(0, stop));
    if (stop == std::string_view::npos) return;
    out += '\\';
    out += text[stop] == '\n' ? 'n' : text[stop];
    text.remove_prefix(stop + 1);
  }
}

}  // namespace

std::string label_pair(std::string_view name, std::string_view value) {
  std::string pair = ",";
  append_escaped(pair.append(name).append("=\""), value, true);
  return pair += '"';
}

void Family::add(std::string_view labels, std::string_view more_labels, double value, bool decimals) {
  if (!std::exchange(begun_, true)) {
    append_escaped(out_.append("# HELP ").append(name_).append(" "), help_, false);
    out_.append("\n# TYPE ").append(name_).append(" ").append(type_) += '\n';
  }
  out_ += name_;
  const size_t first_comma = out_.size();
  out_.append(labels).append(more_labels);
  if (out_.size() > first_comma) {
    out_[first_comma] = '{';
    out_ += '}';
  }
  std::array<char, 400> digits;
  const bool whole = !decimals && std::abs(value) < 0x1p62 && value == std::floor(value);
  const auto end = whole ? std::to_chars(digits.begin(), digits.end(), static_cast<int64_t>(value))
                         : std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed, 6);
  out_.append(" ").append(digits.data(), end.ptr) += '\n';
}

}  // namespace gpuvigil::prometheus
