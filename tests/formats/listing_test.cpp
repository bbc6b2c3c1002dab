#include <gtest/gtest.h>

#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

TEST(Listing, ReadsMigChildrenAndLinks) {
  const Checked result =
      check("GPU 4: NVIDIA H100 (UUID: GPU-ab)\n  MIG 3g.40gb     Device  0: (UUID: MIG-cd)\n\t Link 0: 26.562 GB/s\n");
  EXPECT_EQ(result.gpu().id.index, 4);
  EXPECT_EQ(result.gpu().mig_instances.at(0).profile, "3g.40gb");
  EXPECT_EQ(result.gpu().nvlinks.at(0).gigabytes_per_second, 26.562);
}

TEST(Listing, CodeMarksOnItsFirstLineLoseNoGpu) {
  for (const std::string mark : {"```", "<pre>", "{code}"})
    EXPECT_EQ(check(mark + fixture("nvlink.txt")).node_list(), ": 2 GPUs, warning") << mark;
}

TEST(Messages, EachHasItsOwnFinding) {
  const std::string handle = "Unable to determine the device handle for ";
  for (const auto& [line, expected] : std::vector<std::pair<std::string, std::string>>{
           {handle + "GPU0000:68:00.0: Unknown Error", "GPU 0000:68:00.0 gpu-lost/no-handle critical reboot-node"},
           {handle + "GPU 0000:68:00.0: GPU is lost.  Reboot", "GPU 0000:68:00.0 gpu-lost/lost critical reboot-node"},
           {handle + "GPU2: 0000:68:00.0: Unknown Error", "GPU 2 gpu-lost/no-handle critical reboot-node"},
           {handle + "GPU 0000:68:00.0: it is insufficiently powered",
            "GPU 0000:68:00.0 gpu-lost/unpowered critical inspect"},
           {"WARNING: infoROM is corrupted at gpu 0008:00:00.0", "GPU 0008:00:00.0 inforom/corrupt warning inspect"},
           {"Failed to initialize NVML: Driver/library version mismatch", "node driver/mismatch info none"},
           {"NVIDIA-SMI has failed because it couldn't communicate with it", "node driver/not-loaded info none"},
           {"No devices were found", "node driver/no-gpus info none"}}) {
    EXPECT_EQ(check(line + "\n").findings(), expected);
  }
  EXPECT_EQ(check("No devices were found\n").status(), Status::unknown);
}

TEST(Messages, TalkAboutOneIsNoFinding) {
  const std::string healthy = "GPU 0: X (UUID: GPU-a)\n";
  for (const char* talk :
       {"Last week we had \"No devices were found\" once.\n", "Subject: Re: NVRM: GPU has fallen off the bus\n",
        "Nov 15 12:43:10 oak sudo[12]: ann : COMMAND=/usr/bin/grep NVRM: GPU has fallen off the bus\n"}) {
    EXPECT_EQ(check(talk + healthy).findings(), "") << talk;
  }
}

}  // namespace
}  // namespace gpuvigil::test
