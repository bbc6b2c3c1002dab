#include "inventory/cells.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "formats/values.hpp"
#include "inventory/names.hpp"
#include "inventory/sizes.hpp"
#include "model/text.hpp"
#include "slurm/hostlist.hpp"

namespace gpuvigil::inventory {
namespace {

constexpr size_t longest_name = 253;
constexpr size_t longest_claim = 300;

// "3", "3.0", "1,024", "3x", "x3", "32 cores".
std::optional<double> count_in(std::string_view text) {
  static const RE2 count(R"((?i)x?\s*(\d[\d.,' ]*?)\s*(?:x|gpus?|cards?|cpus?|sockets?|cores?|threads?|nodes?)?)");
  std::string digits;
  const auto number = RE2::FullMatch(text, count, &digits) ? formats::parse_quantity(digits, "") : std::nullopt;
  return number && *number == std::floor(*number) && *number < 1e9 ? number : std::nullopt;
}

struct Counted {
  std::optional<double> count;
  std::string what;
};

// "4x A100", "4 A100", "A100 (x4)", "gpu:a100:4", or only "A100". In "2080 Ti" and "2 X5650" the rest is a name.
Counted counted_in(std::string_view text) {
  static const RE2 before(R"((?i)(\d{1,2})(?:\s*[x*]\s+|[x*]|\s+)(.+))");
  static const RE2 after(R"((?i)(?:gpu:)?(.+?)(?:\s+\(?x\s?|:)(\d{1,2})\)?)");
  Counted result;
  unsigned count = 0;
  if (RE2::FullMatch(text, before, &count, &result.what) || RE2::FullMatch(text, after, &result.what, &count))
    return {count, result.what};
  return {std::nullopt, std::string(text)};
}

Result<std::vector<Claim>> read_gpus(Claim counts) {
  Claim models = counts;
  const bool counts_only = counts.fact == Fact::gpus;
  counts.fact = Fact::gpus;
  models.fact = Fact::model;
  const auto parts = split(models.text, '+');
  for (const std::string_view part : parts) {
    const auto bare = count_in(part);
    // A 4090 is a model.
    const Counted each = bare && (counts_only || *bare <= 32) ? Counted{bare} : counted_in(part);
    // Such as "gpu:4".
    const bool only_counted = each.count && names_no_gpu(each.what);
    if (counts_only && !only_counted && !looks_like_gpu(each.what)) return fail("write a number, as 4 or 4x A100");
    if (each.count) counts.numbers.push_back(*each.count);
    if (!each.what.empty() && !(counts_only && only_counted)) models.names.push_back(each.what);
  }
  std::vector<Claim> claims;
  if (!models.names.empty()) claims.push_back(models);
  if (counts.numbers.size() == parts.size()) claims.push_back(counts);
  if (claims.empty()) return fail("write a model, as A100");
  return claims;
}

Result<std::vector<Claim>> read_cpus(Claim claim) {
  static const RE2 layout(R"((?i)(\d{1,4})\s*[x*:]\s*(\d{1,4})(?:\s*[x*:]\s*(\d))?(?:\s*-?cores?)?(?:\s*[(=].*)?)");
  unsigned sockets = 0;
  unsigned cores = 0;
  std::string threads;
  if (claim.fact == Fact::cpus && RE2::FullMatch(claim.text, layout, &sockets, &cores, &threads) && cores < 1000) {
    claim.numbers = {static_cast<double>(sockets), static_cast<double>(cores)};
    if (!threads.empty()) claim.numbers.push_back(threads.front() - '0');
    return std::vector{claim};
  }
  if (const auto count = count_in(claim.text); count && claim.fact == Fact::cpus) {
    claim.numbers = {*count};
    return std::vector{claim};
  }
  const Counted each = counted_in(claim.text);
  std::vector<Claim> claims{{Fact::cpu_model, claim.column, claim.text, {}, {each.what}}};
  if (each.count && *each.count <= 8) claims.push_back({Fact::sockets, claim.column, claim.text, {*each.count}});
  return claims;
}

Result<std::vector<Claim>> read_sizes(Claim claim, char unit) {
  static const RE2 times(R"((?i)(\d{1,2})\s*[x*]\s*(.+))");
  const bool ram = claim.fact == Fact::ram;
  for (const std::string_view part : split(claim.text, '+')) {
    unsigned count = 1;
    std::string each;
    const auto mib = parse_size(RE2::FullMatch(part, times, &count, &each) ? each : part, unit, ram ? 16384 : 1000);
    if (!mib) return fail("write a size, as 24 GB");
    // Modules of RAM add up. GPUs' memories do not.
    if (!ram || claim.numbers.empty()) claim.numbers.push_back(0);
    claim.numbers.back() += *mib * (ram ? count : 1);
  }
  return std::vector{claim};
}

}  // namespace

Result<std::vector<std::string>> read_nodes(std::string_view cell) {
  static const RE2 around_marks(R"(\s*([-\[,])\s*|\s+(\]))");
  static const RE2 between(R"([\s;]+)");
  static const RE2 name(R"(\w[\w.:/-]*)");
  static const RE2 in_words(R"((?i)\s(?:to|and|through)\s|\w\s+-\s+[a-z]|\.\.)");
  const auto unreadable = fail("write names and ranges, as gpu-[01-04,07],login");
  std::string list(cell);
  if (RE2::PartialMatch(list, in_words)) return unreadable;
  RE2::GlobalReplace(&list, around_marks, "\\1\\2");
  RE2::GlobalReplace(&list, between, ",");
  auto names = slurm::expand_hostlist(list);
  std::erase(names, "");
  const auto good = [](const std::string& each) { return each.size() <= longest_name && RE2::FullMatch(each, name); };
  if (names.empty() || !std::ranges::all_of(names, good)) return unreadable;
  return names;
}

Result<std::vector<Claim>> read_claims(const Column& column, const std::string& cell) {
  if (cell.size() > longest_claim) return fail("it is too long");
  Claim claim{column.fact.value_or(Fact{}), column.heading, cell};
  switch (claim.fact) {
    case Fact::gpus:
    case Fact::model: return read_gpus(claim);
    case Fact::cpus:
    case Fact::cpu_model: return read_cpus(claim);
    case Fact::ram:
    case Fact::memory: return read_sizes(claim, column.unit);
    case Fact::server_model: claim.names = {cell}; break;
    case Fact::driver:
    case Fact::cuda:
    case Fact::vbios:
      for (const std::string_view version : split(cell, '+')) {
        if (!version.empty()) claim.names.emplace_back(version);
      }
      if (claim.names.empty()) return fail("write a version");
      break;
    default:
      const auto count = count_in(cell);
      if (!count) return fail("write a whole number");
      claim.numbers = {*count};
  }
  return std::vector{claim};
}

}  // namespace gpuvigil::inventory
