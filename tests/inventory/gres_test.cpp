#include <gmock/gmock.h>

#include "inventory/nodes.hpp"

namespace gpuvigil::inventory::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Gres, FilesGoByMinorNumberAndLinksByIndex) {
  Topology node = wired(node_of("n1.example.org"), "NV4");
  for (unsigned i = 0; i < 3; ++i) {
    node.devices[i].minor_number = 2 - i;
    node.devices[i].cpus = i < 2 ? "0-15,32-47" : "16-31,48-63";
  }
  EXPECT_THAT(as("gres", {node}),
              testing::EndsWith("short names.\n"
                                "NodeName=n1 Name=gpu Type=a40 File=/dev/nvidia0 Cores=16-31 Links=0,0,-1\n"
                                "NodeName=n1 Name=gpu Type=a40 File=/dev/nvidia1 Cores=0-15 Links=4,-1,0\n"
                                "NodeName=n1 Name=gpu Type=a40 File=/dev/nvidia2 Cores=0-15 Links=-1,4,0\n"));
  EXPECT_THAT(
      as("gres", {mixed_node("m1"), mixed_node("m2")}),
      testing::AllOf(HasSubstr("Gres=gpu:a40:3,gpu:tesla_t4:1\n# Assumed: each GPU's minor number is its index"),
                     testing::EndsWith("NodeName=m[1-2] Name=gpu Type=a40 File=/dev/nvidia[0-2]\n"
                                       "NodeName=m[1-2] Name=gpu Type=tesla_t4 File=/dev/nvidia3\n")));
}

TEST(Gres, CoresAreGivenOnlyWhereTheyAreCertain) {
  const auto gres = [](const char* cpus, bool cut = false, std::optional<unsigned> sockets = 2) {
    Topology node = node_of("a");
    node.server = {.sockets = sockets, .cores_per_socket = 2, .threads_per_core = 2};
    node.devices = {{.name = "A40", .cpus = cpus, .cpus_cut = cut}};
    return as("gres", {node});
  };
  for (const char* second_socket : {"2-3,6-7", "1,3,5,7", "4-7"})
    EXPECT_THAT(gres(second_socket), HasSubstr("Cores=2-3\n"));
  EXPECT_THAT(gres("0,2,4,6"), HasSubstr("Cores=0-1\n"));
  for (const char* other : {"0,4", "0-7", "0-2,7", "8-11"})
    EXPECT_THAT(gres(other), HasSubstr("not exactly one socket"));
  EXPECT_THAT(gres("0,2,4,6", true), testing::AllOf(HasSubstr("cut the list"), Not(HasSubstr("Cores="))));
  EXPECT_THAT(gres("0-3", false, std::nullopt), testing::AllOf(HasSubstr("are not known"), Not(HasSubstr("Cores="))));
}

}  // namespace
}  // namespace gpuvigil::inventory::test
