#include "wire/stored.hpp"

#include <gtest/gtest.h>

#include "support/files.hpp"
#include "support/timeline.hpp"

namespace gpuvigil::test {
namespace {

using enum Field;

TEST(Stored, ANewerFormatIsRefusedByName) {
  std::string bytes = wire::begin_stored();
  bytes[bytes.find("\x08\x01") + 1] = 2;
  wire::Stored stored;
  EXPECT_EQ(wire::read_stored(bytes, stored).error().message,
            "it has format 2, and this version reads up to 1. Use a newer gpuvigil");
  EXPECT_TRUE(stored.too_new);
}

TEST(Stored, FieldsGoByTheNamesInTheHeader) {
  Timeline t;
  Observation known;
  std::string bytes = replaced(wire::begin_stored(), "sm_clock_mhz", "from_future_");
  bytes = replaced(replaced(replaced(bytes, "power_watts", "@"), "fan_percent", "power_watts"), "@", "fan_percent");
  wire::append_whole_frame(bytes, t.node, known);
  wire::append_end(bytes);
  wire::Stored stored;
  ASSERT_TRUE(wire::read_stored(bytes, stored));
  EXPECT_EQ(stored.node->gpus.at(0).value(fan_percent), 600);
  EXPECT_EQ(stored.node->gpus.at(0).value(sm_clock_mhz), std::nullopt);
}

}  // namespace
}  // namespace gpuvigil::test
