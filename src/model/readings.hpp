#pragma once

#include <array>
#include <utility>
#include <vector>

#include "model/fields.hpp"
#include "model/reading.hpp"

namespace gpuvigil {

// A GPU's readings, in the order of their fields. They lie side by side, because the agent copies and compares all of
// them every second. Adding or erasing one moves the others, so it ends every reference to them.
class Readings {
 public:
  using Entry = std::pair<Field, Reading>;

  Readings() = default;
  Readings(std::initializer_list<Entry> entries) {
    for (const auto& [field, reading] : entries) (*this)[field] = reading;
  }

  // Adds it if it is absent.
  Reading& operator[](Field field) { return contains(field) ? entries_[place(field) - 1].second : add(field); }

  // Null if it is absent.
  const Reading* find(Field field) const { return contains(field) ? &entries_[place(field) - 1].second : nullptr; }

  bool contains(Field field) const { return place(field) != 0 && !empty(); }
  bool empty() const { return entries_.empty(); }
  void erase(Field field);

  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  bool operator==(const Readings& other) const { return entries_ == other.entries_; }

 private:
  size_t place(Field field) const { return places_[static_cast<size_t>(field)]; }
  Reading& add(Field field);
  void renumber(size_t from);

  std::vector<Entry> entries_;
  std::array<uint8_t, field_count> places_{};  // From 1. They mean nothing while there is no entry, as after a move.
};

}  // namespace gpuvigil
