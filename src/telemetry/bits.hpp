#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Streams of bits, lowest first, and two codes in which small numbers are short.
namespace gpuvigil::telemetry {

// A Rice code spells this much of its quotient in unary, and the rest in the gamma code.
inline constexpr unsigned longest_unary = 4;

class BitWriter {
 public:
  // `value` fits in `count` bits, which are at most 32.
  void put(uint64_t value, unsigned count) {
    pending_ |= value << used_;
    used_ += count;
    if (used_ < 32) return;
    // There is a writer for every GPU, so doubling would waste too much.
    if (bytes_.size() + 4 > bytes_.capacity()) bytes_.reserve(bytes_.size() + bytes_.size() / 8 + 128);
    for (int i = 0; i < 4; ++i, pending_ >>= 8U) bytes_.push_back(static_cast<char>(pending_));
    used_ -= 32;
  }

  // Elias's code, for any 32-bit number.
  void gamma(uint32_t value) {
    const uint64_t number = uint64_t{value} + 1;
    const auto width = static_cast<unsigned>(std::bit_width(number) - 1);
    put(0, width);
    put(1, 1);
    put(number - (uint64_t{1} << width), width);
  }

  // Shortest for values near 2^shift. `shift` is at most 24.
  void rice(uint32_t value, unsigned shift) {
    const uint32_t quotient = value >> shift;
    const uint32_t rest = value & ((1U << shift) - 1);
    if (quotient < longest_unary) return put(((rest << 1U) | 1U) << quotient, quotient + 1 + shift);
    put(0, longest_unary);
    gamma(quotient - longest_unary);
    put(rest, shift);
  }

  // All so far, padded with zeros.
  std::string bytes(size_t spare) const {
    std::string all;
    all.reserve(bytes_.size() + 4 + spare);
    all.append(bytes_.data(), bytes_.size());
    for (unsigned bit = 0; bit < used_; bit += 8) all += static_cast<char>(pending_ >> bit);
    return all;
  }

  // Keeps its memory.
  void clear() {
    bytes_.clear();
    pending_ = used_ = 0;
  }

 private:
  std::vector<char> bytes_;
  uint64_t pending_ = 0;
  unsigned used_ = 0;
};

// Any bytes are safe to read. Past their end it gives zeros, and is failed().
class BitReader {
 public:
  explicit BitReader(std::string_view bytes) : bytes_(bytes) {}

  uint32_t get(unsigned count) {
    if (held_ < count) refill(count);
    const auto value = static_cast<uint32_t>(pending_ & ((uint64_t{1} << count) - 1));
    pending_ >>= count;
    held_ -= count;
    return value;
  }

  uint32_t gamma() {
    const unsigned width = zeros(33);
    failed_ |= width > 32;
    return failed_ ? 0 : static_cast<uint32_t>((uint64_t{1} << width) + get(width) - 1);
  }

  uint32_t rice(unsigned shift) {
    uint32_t quotient = zeros(longest_unary);
    if (quotient == longest_unary) quotient += gamma();
    return (quotient << shift) | get(shift);
  }

  bool failed() const { return failed_; }

 private:
  void refill(unsigned needed) {
    for (; held_ <= 56 && !bytes_.empty(); held_ += 8, bytes_.remove_prefix(1))
      pending_ |= uint64_t{static_cast<uint8_t>(bytes_.front())} << held_;
    if (held_ >= needed) return;
    failed_ = true;
    held_ = needed;
  }

  // Takes up to `most` zeros, and if they are fewer, the one that ends them.
  unsigned zeros(unsigned most) {
    if (held_ < most) refill(0);
    const auto count = static_cast<unsigned>(std::countr_zero(pending_ | (uint64_t{1} << most)));
    get(count < most ? count + 1 : most);
    return count;
  }

  std::string_view bytes_;
  uint64_t pending_ = 0;
  unsigned held_ = 0;
  bool failed_ = false;
};

}  // namespace gpuvigil::telemetry
