#include "wire/uplink.hpp"

#include <gmock/gmock.h>

namespace gpuvigil::test {
namespace {

using testing::HasSubstr;

TEST(Report, IsRefusedWithUnsoundOrTooManySummariesOfInstances) {
  const auto refusal = [](size_t summaries, size_t instances, Spread spread) {
    const HubReport report{.summaries = {summaries, NodeSummary{.instances = {instances, {{spread}}}}}};
    const auto read = wire::decode_report(wire::encode(report));
    return read ? "" : read.error().message;
  };
  EXPECT_EQ(refusal(64, 64, {2, 1, 3}), "");
  EXPECT_EQ(refusal(64, 65, {2, 1, 3}), "it holds more than one report may");
  EXPECT_THAT(refusal(1, 1, {2, 3, 3}), HasSubstr("not between its minimum and its maximum"));
  EXPECT_THAT(refusal(1, 1, {2, 1, most_steps + 1}), HasSubstr("out of range"));
}

TEST(PackedTopology, IsBoundedBothWays) {
  EXPECT_EQ(wire::unpack_document(wire::pack_document("{}").value()).value(), "{}");
  EXPECT_FALSE(wire::pack_document(std::string((size_t{1} << 20U) + 1, ' ')));
  EXPECT_FALSE(wire::unpack_document("\xff\xff\xff\xff\x07"));
  EXPECT_FALSE(wire::unpack_document("\x05x"));
}

}  // namespace
}  // namespace gpuvigil::test
