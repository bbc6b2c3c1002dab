#include "telemetry/block.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "model/text.hpp"
#include "telemetry/rig.hpp"

namespace gpuvigil::telemetry {
namespace {

Block block_of(const Samples& samples, int64_t step = raw_step) {
  BlockWriter writer(step);
  for (const Sample& sample : samples) writer.add(sample.time, sample.weight, sample.summary);
  return writer.block(key_of("GPU-0"));
}

Samples busy_samples(int64_t count) {
  Samples samples;
  for (int64_t time = t0; count-- > 0; time += raw_step) samples.push_back({time, 1, busy(0, time)});
  return samples;
}

TEST(Block, GivesBackAnySamples) {
  EXPECT_TRUE(rc::check([] {
    const auto sometimes = [] { return *rc::gen::resize(100, rc::gen::inRange(0, 4)) == 0; };
    const auto number = [] {
      return *rc::gen::oneOf(rc::gen::inRange(-9, 9), rc::gen::resize(100, rc::gen::arbitrary<int32_t>()));
    };
    const int64_t step = *rc::gen::element(raw_step, five_minutes, hour);
    Samples samples;
    Sample sample{.time = t0};
    for (int count = *rc::gen::inRange(1, 60); count > 0; --count) {
      sample.time += step * (sometimes() ? *rc::gen::inRange<int64_t>(1, int64_t{1} << 32U) : 1);
      if (sometimes()) sample.weight = static_cast<uint32_t>(number());
      if (sometimes()) sample.summary.reasons = sometimes() ? std::nullopt : std::optional<uint32_t>(number());
      for (auto& spread : sample.summary.spreads)
        if (sometimes()) spread = sometimes() ? std::nullopt : std::optional(Spread{number(), number(), number()});
      samples.push_back(sample);
    }
    Samples decoded;
    RC_ASSERT(decode(block_of(samples, step), step, decoded));
    RC_ASSERT(static_cast<bool>(decoded == samples));
  }));
}

TEST(Block, RefusesEveryFlippedBitAndEveryCut) {
  const Block sound = block_of(busy_samples(6));
  Samples decoded;
  for (size_t bit = 0; bit < 8 * sound.bytes.size(); ++bit) {
    Block flipped = sound;
    flipped.bytes[bit / 8] = static_cast<char>(flipped.bytes[bit / 8] ^ 1 << bit % 8);
    EXPECT_FALSE(decode(flipped, raw_step, decoded));
    Block cut = sound;
    cut.bytes.resize(bit / 8);
    EXPECT_FALSE(decode(cut, raw_step, decoded));
  }
  Block misfiled = sound;
  misfiled.gpu = key_of("GPU-1");
  EXPECT_FALSE(decode(misfiled, raw_step, decoded));
  EXPECT_TRUE(decoded.empty());
}

TEST(Block, AnyBitsRunOut) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    BitReader bits(bytes);
    for (size_t i = 0; i <= 8 * bytes.size(); ++i) bits.rice(i % 25);
    RC_ASSERT(bits.failed());
  }));
}

TEST(Block, IsSmall) {
  Samples samples = busy_samples(30);
  EXPECT_LT(block_of(samples).bytes.size(), 30 * 34 * 6 / 10);
  GpuSummary idle;
  for (auto& spread : idle.spreads) spread = Spread{345, 345, 345};
  for (Sample& sample : samples) sample.summary = idle;
  EXPECT_LT(block_of(samples).bytes.size(), 90);
}

// Files that exist must stay readable: a change that fails this needs a migration.
TEST(Block, KeepsItsFormat) {
  Samples samples(4);
  for (int32_t i = 0; i < 4; ++i) {
    samples[i].time = t0 + raw_step * i * i;
    samples[i].summary.spreads[2] = Spread{600 + 7 * i, 590 - i, 700};
    samples[i].summary.spreads[4] = Spread{2619, 2619, 2619};
    samples[i].summary.reasons = i / 2 * 4;
  }
  EXPECT_EQ(hex(block_of(samples).bytes), "824a109604680018761177e13657179f19565dfe0e7ea7fe2d");
}

}  // namespace
}  // namespace gpuvigil::telemetry
