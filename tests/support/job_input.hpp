#pragma once

#include <functional>
#include <string>

#include "support/check.hpp"

// Simulated logs and timings of a job.
namespace gpuvigil::test {

// The header, and then a line for each of `rounds` times `members`. An empty line is left out.
std::string rows(std::string_view header, int rounds, int members,
                 const std::function<std::string(int round, int member)>& row);

// "2026/01/16 23:58:00.000" and that many seconds, so a log of over two minutes passes midnight.
std::string smi_time(int second);

// A log of nvidia-smi with the clocks of four busy GPUs, once a second.
using SmClock = std::function<int(int second, int gpu)>;
inline constexpr std::string_view smi_header = "timestamp, index, utilization.gpu [%], clocks.sm [MHz]";
std::string smi_row(int second, int gpu, const SmClock& clock);
std::string smi_log(int seconds, const SmClock& clock);

// A line for each finding about a job's speed: "n1 GPU 5 rank 13 warning thermal-software", with " history" after one
// that is not active.
std::string slow_ones(const Checked& result);

// What was not checked by the rule straggler, each reason once.
std::string doubts(const Checked& result);

}  // namespace gpuvigil::test
