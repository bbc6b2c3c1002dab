#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "model/text.hpp"
#include "support/check.hpp"

namespace gpuvigil::test {

using Paths = std::vector<std::string>;

inline std::string matrix() { return fixture("topo.txt"); }
inline std::string typed(std::string_view host, std::string_view command) {
  return fmt::format("me@{}:~$ {}\n", host, command);
}

inline ingest::Inputs read_paths(const Paths& paths) {
  return ingest::read_inputs(paths, [](size_t, const Observation&, bool) {});
}

inline ingest::Inputs read(std::string_view text) {
  const Scratch folder;
  return read_paths({folder.write("input", text)});
}

inline std::string problems(const ingest::Inputs& inputs) {
  std::vector<std::string> lines;
  for (const InputProblem& problem : inputs.problems)
    lines.push_back(fmt::format("{}{}: {}", problem.unusable() ? "unusable " : "", problem.line, problem.message));
  return join(lines, "\n");
}

// Of the one node of an input without problems.
inline Topology topology_of(std::string_view text) {
  const ingest::Inputs inputs = read(text);
  EXPECT_EQ(problems(inputs), "") << text;
  EXPECT_EQ(inputs.nodes.size(), 1U) << text;
  return inputs.nodes.at(0).topology;
}

}  // namespace gpuvigil::test
