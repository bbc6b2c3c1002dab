#include "telemetry/endpoint.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/text.hpp"
#include "report/terminal.hpp"

namespace gpuvigil::telemetry {
namespace {

constexpr size_t longest_quote = 240;

// Shorter parts of a secret would strike out ordinary words and numbers.
constexpr size_t shortest_part = 6;

void add_with_parts(std::vector<std::string_view>& secrets, std::string_view text) {
  if (text.size() > 1) secrets.push_back(text);
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of("/?&= ", start), text.size());
    if (end - start >= shortest_part) secrets.push_back(text.substr(start, end - start));
    start = end + 1;
  }
}

std::string_view remedy_for(unsigned status) {
  if (status == 401 || status == 403) return ". Check history.headers";
  if (status == 404 || status == 405 || status / 100 == 3) return ". Check the URL";
  return "";
}

}  // namespace

std::string Endpoint::explain(const Result<net::Answer>& answer) const {
  if (!answer) return fmt::format("{} cannot be reached: {}", url.origin(), answer.error().message);
  std::vector<std::string_view> secrets;
  add_with_parts(secrets, url.target);
  for (const auto& [name, value] : headers) add_with_parts(secrets, value);
  std::string quote;
  for (auto rest = trim(answer->body); !rest.empty() && rest[0] != '\n' && quote.size() < longest_quote;) {
    const auto secret = std::ranges::find_if(secrets, [&](std::string_view each) { return rest.starts_with(each); });
    quote += secret != secrets.end() ? "..." : rest.substr(0, 1);
    rest.remove_prefix(secret != secrets.end() ? secret->size() : 1);
  }
  return fmt::format("{} answered {}{}{}{}", url.origin(), answer->status, quote.empty() ? "" : ": ",
                     report::printable(trim(quote)), remedy_for(answer->status));
}

}  // namespace gpuvigil::telemetry
