#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"
#include "model/finding.hpp"

namespace gpuvigil::cli {

// As monitoring plugins use it: 0 ok, 1 warning, 2 critical, 3 unknown or unusable input.
inline constexpr int exit_unknown = 3;

struct CheckOptions {
  std::vector<std::string> inputs;  // None for this machine.
  std::string kernel_log;
  std::string host_root = "/";
  double timeout_seconds = 3.5;
  Status fail_on = Status::unknown;
  bool json = false;
};

// Each returns the exit status.
int run_check(const CheckOptions& options, const config::Config& config);
int run_explain(const std::vector<std::string>& topic, bool json, const config::Config& config);

// Standard output is a terminal that wants colour.
bool wants_colour();

// Writes a result to standard output. False, with a message, if it could not.
bool print_result(std::string_view text);

// Writes one line to standard error, safe for a terminal.
void complain(std::string_view message);

}  // namespace gpuvigil::cli
