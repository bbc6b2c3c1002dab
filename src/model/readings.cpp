#include "model/readings.hpp"

#include <algorithm>

namespace gpuvigil {

static_assert(field_count < 256);

Reading& Readings::add(Field field) {
  if (empty()) places_ = {};
  const auto added = entries_.emplace(std::ranges::lower_bound(entries_, field, {}, &Entry::first), field, Reading{});
  renumber(static_cast<size_t>(added - entries_.begin()));
  return added->second;
}

void Readings::erase(Field field) {
  if (!contains(field)) return;
  const size_t at = std::exchange(places_[static_cast<size_t>(field)], 0) - 1;
  entries_.erase(entries_.begin() + static_cast<ptrdiff_t>(at));
  renumber(at);
}

void Readings::renumber(size_t from) {
  for (size_t i = from; i < entries_.size(); ++i)
    places_[static_cast<size_t>(entries_[i].first)] = static_cast<uint8_t>(i + 1);
}

}  // namespace gpuvigil
