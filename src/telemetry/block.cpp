#include "telemetry/block.hpp"

#include <fmt/core.h>
#include <openssl/sha.h>
#include <zlib.h>

#include <algorithm>
#include <utility>

namespace gpuvigil::telemetry {
namespace {

using FieldState = BlockContext::FieldState;

// Differences wrap, so that any values come back as they were.
using Triple = std::array<uint32_t, 3>;

constexpr uint32_t reasons_bit = 1U << summary_fields.size();
constexpr size_t checksum_size = 4;

// The reasons' bit is stored lowest, so that a field added to the table leaves old blocks readable.
uint32_t stored_form(uint32_t present) { return ((present & ~reasons_bit) << 1U) | (present >= reasons_bit ? 1 : 0); }
uint32_t present_from(uint32_t stored) { return ((stored >> 1U) & (reasons_bit - 1)) | ((stored & 1U) * reasons_bit); }

uint32_t zigzag(uint32_t error) { return (error << 1U) ^ (0U - (error >> 31U)); }
uint32_t unzigzag(uint32_t code) { return (code >> 1U) ^ (0U - (code & 1U)); }

unsigned shift_of(const FieldState& field, size_t column) {
  if (!field.seen) return column == 0 ? 8 : 3;
  return static_cast<unsigned>(std::bit_width(field.columns[column].scale >> 3U));
}

// A median is expected to stay. The distances to the extremes are noise, so their running mean predicts them better.
void learn(FieldState& field, const Triple& values, const Triple& codes) {
  for (size_t i = 0; i < 3; ++i) {
    auto& [expected, scale] = field.columns[i];
    if (!field.seen) {
      expected = values[i];
      scale = 2 * std::min(values[1] + values[2], 1U << 16U);
      continue;
    }
    const auto error = static_cast<int32_t>(values[i] - expected);
    expected = i == 0 ? values[i] : values[i] - static_cast<uint32_t>(error / 2);
    // One jump, as when a job starts, must not lengthen the codes that follow by much.
    scale = scale - (scale + 3) / 4 + std::min({codes[i], 2 * scale + 8, 1U << 20U});
  }
  field.still = field.seen ? codes == Triple{} : values[1] == 0 && values[2] == 0;
  field.seen = true;
}

void write_spread(BitWriter& bits, FieldState& field, const Spread& spread) {
  const auto median = static_cast<uint32_t>(spread.median);
  const Triple values{median, median - static_cast<uint32_t>(spread.minimum),
                      static_cast<uint32_t>(spread.maximum) - median};
  Triple codes{};
  for (size_t i = 0; i < 3; ++i) codes[i] = zigzag(values[i] - field.columns[i].expected);
  const bool stays = field.still && codes == Triple{};
  if (field.still) bits.put(stays ? 1 : 0, 1);
  for (size_t i = 0; i < 3 && !stays; ++i) bits.rice(codes[i], shift_of(field, i));
  learn(field, values, codes);
}

Spread read_spread(BitReader& bits, FieldState& field) {
  const bool stays = field.still && bits.get(1) == 1;
  Triple codes{};
  Triple values{};
  for (size_t i = 0; i < 3; ++i) {
    if (!stays) codes[i] = bits.rice(shift_of(field, i));
    values[i] = field.columns[i].expected + unzigzag(codes[i]);
  }
  learn(field, values, codes);
  return {static_cast<int32_t>(values[0]), static_cast<int32_t>(values[0] - values[1]),
          static_cast<int32_t>(values[0] + values[2])};
}

// It covers the row's other columns too, so that a damaged index cannot give one GPU's block to another.
std::string checksum(const Block& block, std::string_view bits) {
  const std::string head = fmt::format("{} {} {}", block.gpu, block.first, block.last);
  uLong sum = 0;
  for (const std::string_view part : {std::string_view(head), bits})
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(part.data()), part.size());
  std::string bytes;
  for (size_t i = 0; i < checksum_size; ++i, sum >>= 8U) bytes += static_cast<char>(sum);
  return bytes;
}

void read_sample(BitReader& bits, BlockContext& context, Sample& sample) {
  sample.weight = context.weight;
  for (size_t i = 0; i < summary_fields.size(); ++i)
    if ((context.present >> i & 1U) != 0) sample.summary.spreads[i] = read_spread(bits, context.fields[i]);
  if ((context.present & reasons_bit) != 0) sample.summary.reasons = context.reasons ^= bits.gamma();
}

}  // namespace

GpuKey key_of(std::string_view uuid) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(uuid.data()), uuid.size(), digest.data());
  uint64_t key = 0;
  for (size_t i = 0; i < sizeof key; ++i) key = key << 8U | digest[i];
  return static_cast<GpuKey>(key);
}

void BlockWriter::add(int64_t time, uint32_t weight, const GpuSummary& summary) {
  uint32_t present = summary.reasons ? reasons_bit : 0;
  for (size_t i = 0; i < summary_fields.size(); ++i) present |= summary.spreads[i] ? 1U << i : 0;
  if (empty_) first_ = time;
  const auto skipped = static_cast<uint32_t>(empty_ ? 0 : (time - last_) / step_ - 1);
  const bool regular = skipped == 0 && present == context_.present && weight == context_.weight;
  bits_.put(regular ? 1 : 0, 1);
  if (!regular)
    for (const uint32_t number : {skipped, stored_form(present ^ context_.present), weight}) bits_.gamma(number);
  context_.present = present;
  context_.weight = weight;
  for (size_t i = 0; i < summary_fields.size(); ++i)
    if (summary.spreads[i]) write_spread(bits_, context_.fields[i], *summary.spreads[i]);
  if (summary.reasons) bits_.gamma(std::exchange(context_.reasons, *summary.reasons) ^ *summary.reasons);
  last_ = time;
  values_ += count_values(summary);
  empty_ = false;
}

Block BlockWriter::block(GpuKey gpu) const {
  Block block{.gpu = gpu, .first = first_, .last = last_, .values = values_, .bytes = bits_.bytes(checksum_size)};
  block.bytes += checksum(block, block.bytes);
  return block;
}

void BlockWriter::clear() {
  values_ = 0;
  empty_ = true;
  bits_.clear();
  context_ = {};
}

bool decode(const Block& block, int64_t step, Samples& samples) {
  const std::string_view all = block.bytes;
  if (all.size() <= checksum_size) return false;
  const std::string_view body = all.substr(0, all.size() - checksum_size);
  if (all.substr(body.size()) != checksum(block, body) || block.first < 0) return false;
  const size_t before = samples.size();
  BitReader bits(body);
  BlockContext context;
  int64_t time = block.first - step;
  while (time < block.last && !bits.failed()) {
    if (bits.get(1) == 0) {
      time += step * bits.gamma();
      context.present ^= present_from(bits.gamma());
      context.weight = bits.gamma();
    }
    time += step;
    read_sample(bits, context, samples.emplace_back(Sample{.time = time}));
  }
  if (time == block.last && !bits.failed()) return true;
  samples.resize(before);
  return false;
}

}  // namespace gpuvigil::telemetry
