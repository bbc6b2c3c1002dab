#include "slurm/gres.hpp"

#include <algorithm>

#include "model/text.hpp"
#include "scheduler/view.hpp"
#include "slurm/hostlist.hpp"

namespace gpuvigil::slurm {
namespace {

constexpr size_t most_indexes = 1024;

std::optional<unsigned> count_in(std::string_view text) {
  const bool kibi = text.ends_with('K');
  const auto count = to_integer<uint16_t>(text.substr(0, text.size() - (kibi ? 1 : 0)));
  return count ? std::optional(*count * (kibi ? 1024U : 1U)) : std::nullopt;
}

// `head` is "NAME[:TYPE][:no_consume][:COUNT]", and `detail` what stands in brackets after it.
bool add(std::string_view head, std::string_view detail, Gres& gres) {
  const auto parts = split(head, ':');
  const bool share = parts.front() == "shard" || parts.front() == "mps";
  if (!share && parts.front() != "gpu") return true;
  const auto count = count_in(detail.starts_with("CNT:") ? detail.substr(4) : parts.back());
  if (!count) return false;
  gres.unconsumed |= std::ranges::count(parts, "no_consume") > 0;
  if (share) {
    gres.shares += *count;
    if (!detail.contains('/') || detail.contains(':')) return true;
    for (const std::string_view fraction : split(detail, ',')) gres.shared.push_back(!fraction.starts_with("0/"));
    return true;
  }
  if (*count == 0) return true;
  gres.counts[parts.size() > 1 ? scheduler::profile_in(parts[1]) : ""] += *count;
  if (!detail.starts_with("IDX:")) return true;
  const auto indexes = expand_numbers(detail.substr(4));
  if (!indexes || gres.indexes.size() + indexes->size() > most_indexes) return false;
  gres.indexes.insert(gres.indexes.end(), indexes->begin(), indexes->end());
  return true;
}

}  // namespace

unsigned Gres::devices() const {
  unsigned sum = 0;
  for (const auto& [profile, count] : counts) sum += count;
  return sum;
}

std::optional<Gres> parse_gres(std::string_view text) {
  Gres gres;
  while (!text.empty()) {
    const size_t stop = std::min(text.find_first_of(",("), text.size());
    std::string_view head = text.substr(0, stop);
    // Slurm 22.05 writes the missing type of GRES in use as "gpu:(null):2(IDX:0-1)".
    if (text.substr(stop).starts_with("(null):")) head = text.substr(0, text.find_first_of(",(", stop + 1));
    text.remove_prefix(head.size());
    std::string_view detail;
    if (text.starts_with('(')) {
      const size_t close = text.find(')');
      if (close == std::string_view::npos) return std::nullopt;
      detail = text.substr(1, close - 1);
      text.remove_prefix(close + 1);
    }
    if (!head.empty() && !add(head, detail, gres)) return std::nullopt;
    if (text.starts_with(',')) text.remove_prefix(1);
  }
  std::ranges::sort(gres.indexes);
  return gres;
}

}  // namespace gpuvigil::slurm
