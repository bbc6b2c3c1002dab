#include "formats/prometheus_text.hpp"

#include "model/text.hpp"

namespace gpuvigil::formats {

std::string_view Series::label(std::initializer_list<std::string_view> names) const {
  for (const std::string_view key : names) {
    if (const auto found = labels.find(key); found != labels.end() && !found->second.empty()) return found->second;
  }
  return {};
}

std::optional<Series> parse_series(std::string_view text) {
  size_t at = text.find('{');
  if (at == std::string_view::npos || text.starts_with('#')) return std::nullopt;
  Series series{.name = trim(text.substr(0, at))};
  while ((at = text.find_first_not_of(", ", at + 1)) != std::string_view::npos && text[at] != '}') {
    const size_t equals = text.find("=\"", at);
    if (equals == std::string_view::npos) return std::nullopt;
    std::string& value = series.labels[text.substr(at, equals - at)];
    for (at = equals + 2; at < text.size() && text[at] != '"'; ++at) {
      const bool escaped = text[at] == '\\';
      if (escaped) ++at;
      if (at < text.size()) value += escaped && text[at] == 'n' ? ' ' : text[at];
    }
  }
  if (at == std::string_view::npos) return std::nullopt;
  const auto rest = words(text.substr(at + 1));
  if (rest.empty()) return std::nullopt;
  series.identity = text.substr(0, at);
  series.value = rest.front();
  if (rest.size() > 1) series.timestamp = rest[1];
  return series;
}

}  // namespace gpuvigil::formats
