#pragma once

#include <string>
#include <vector>

namespace gpuvigil::test {

struct Ran {
  int status = -1;  // Negative if a signal ended it.
  std::string out;
  std::string err;
};

struct Invocation {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;  // "NAME=value". Nothing is inherited.
  std::string input;
  bool on_terminal = false;  // Standard output is a pseudo-terminal.
  bool as_nobody = false;    // Drops root's rights, if the tests have them.
};

// Runs the built gpuvigil.
Ran run_program(const Invocation& invocation);

}  // namespace gpuvigil::test
