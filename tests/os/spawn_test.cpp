#include "os/spawn.hpp"

#include <gtest/gtest.h>

namespace gpuvigil::os {
namespace {

TEST(RunCommand, PassesInputThatIsLargerThanAPipe) {
  const std::string bytes = std::string(3 << 20, 'x') + std::string("\0end", 4);
  const auto done = run_command({"cat"}, 120, {.input = bytes, .most_output = bytes.size()});
  ASSERT_TRUE(done) << done.error().message;
  EXPECT_TRUE(done->text == bytes);
  EXPECT_EQ(run_command({"true"}, 120, {.input = bytes}).value().status, 0);
}

TEST(RunCommand, PassesASecondInput) {
  EXPECT_EQ(run_command({"cat", side_input_path, "-"}, 120, {.input = "b", .side_input = "a"}).value().text, "ab");
}

TEST(RunCommand, StopsOnRequest) {
  std::stop_source stop;
  stop.request_stop();
  EXPECT_EQ(run_command({"sleep", "600"}, 120, {.stop = stop.get_token()}).error().message, "sleep was stopped");
}

TEST(RunCommand, TellsTooMuchOutputFromTooMuchTime) {
  EXPECT_EQ(run_command({"yes"}, 120).error().message, "yes wrote more than the 1024 KiB that are read of it");
  EXPECT_EQ(run_command({"sleep", "600"}, 0.1).error().message, "sleep did not finish in time");
}

TEST(RunCommand, KeepsErrorsApartOnRequest) {
  const std::vector<std::string> both{"sh", "-c", "echo out; echo err >&2; exit 3"};
  EXPECT_EQ(run_command(both, 120).value().text, "out\nerr\n");
  const CommandOutput apart = run_command(both, 120, {.errors_apart = true}).value();
  EXPECT_EQ(apart.text, "out\n");
  EXPECT_EQ(apart.errors, "err\n");
  EXPECT_EQ(apart.status, 3);
}

TEST(RunCommand, AddsReplacesAndRemovesVariables) {
  EXPECT_EQ(run_command({"printenv", "ADDED", "PATH"}, 120, {.environment = {"ADDED=a=b", "PATH=/x"}}).value().text,
            "a=b\n/x\n");
  EXPECT_EQ(run_command({"printenv", "PATH"}, 120, {.environment = {"ADDED=1"}}).value().status, 0);
  EXPECT_EQ(run_command({"printenv", "PATH"}, 120, {.environment = {"PATH"}}).value().status, 1);
}

}  // namespace
}  // namespace gpuvigil::os
