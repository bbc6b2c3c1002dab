#include "scheduler/names.hpp"

#include <algorithm>
#include <unordered_set>

#include "model/text.hpp"

namespace gpuvigil::scheduler {
namespace {

// An address has no domain.
std::string without_domain(const std::string& name) {
  return std::ranges::any_of(name, is_letter) ? name.substr(0, name.find('.')) : name;
}

struct Candidate {
  size_t ours = 0;
  std::string theirs;
  unsigned of_ours = 0;
  unsigned of_theirs = 0;
  bool short_on_one_side = false;
};

}  // namespace

std::vector<std::string> match_names(const std::vector<std::string>& ours, const Feed::Listings& theirs) {
  std::vector<std::string> matches(ours.size());
  std::unordered_set<std::string> taken;
  const auto pair_off = [&](bool by_host, bool shortened) {
    std::unordered_map<std::string, Candidate> candidates;
    const auto candidate = [&](const std::string& name) -> Candidate& {
      const std::string key = lower(shortened ? without_domain(name) : name);
      Candidate& found = candidates[key];
      found.short_on_one_side |= key.size() == name.size();
      return found;
    };
    for (size_t i = 0; i < ours.size(); ++i) {
      if (!matches[i].empty()) continue;
      Candidate& found = candidate(ours[i]);
      found.ours = i;
      ++found.of_ours;
    }
    if (candidates.empty()) return;
    for (const auto& [name, listing] : theirs) {
      if (taken.contains(name)) continue;
      Candidate& found = candidate(by_host ? listing.host : name);
      found.theirs = name;
      ++found.of_theirs;
    }
    for (const auto& [key, found] : candidates) {
      if (found.of_ours != 1 || found.of_theirs != 1 || !found.short_on_one_side) continue;
      matches[found.ours] = found.theirs;
      taken.insert(found.theirs);
    }
  };
  for (const bool shortened : {false, true}) {
    for (const bool by_host : {false, true}) pair_off(by_host, shortened);
  }
  return matches;
}

}  // namespace gpuvigil::scheduler
