#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace gpuvigil::sim {

// SplitMix64: the same seeds give the same throws on every machine, and it is 8 bytes for each of many nodes.
class Dice {
 public:
  Dice(std::initializer_list<uint64_t> seeds, std::string_view name = "") {
    for (const uint64_t seed : seeds) state_ = next() ^ seed;
    for (const unsigned char c : name) state_ = next() ^ c;
  }

  uint64_t next() {
    uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ (mixed >> 30U)) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94D049BB133111EB;
    return mixed ^ (mixed >> 31U);
  }

  double between(double low, double high) { return low + (high - low) * static_cast<double>(next() >> 11U) * 0x1p-53; }

  // Nearly normal, as the sum of four throws, and never past 3.5.
  double normal() {
    const uint64_t bits = next();
    const uint64_t sum = (bits & 0xFFFFU) + (bits >> 16U & 0xFFFFU) + (bits >> 32U & 0xFFFFU) + (bits >> 48U);
    return (static_cast<double>(sum) / 65535 - 2) * 1.732;
  }

 private:
  uint64_t state_ = 0;
};

}  // namespace gpuvigil::sim
