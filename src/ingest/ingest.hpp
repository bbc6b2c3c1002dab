#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "model/input_problem.hpp"
#include "model/observation.hpp"
#include "os/text_stream.hpp"

namespace gpuvigil::ingest {

struct Limits {
  uint64_t input_bytes = uint64_t{16} << 30U;  // For each file, after decompression.
  size_t line_bytes = size_t{1} << 20U;
};

// Gets each sample that a later one of the same node is about to overwrite, so that a looped input need not be kept.
// `series` tells the nodes apart. `known_later` says that the input proves the order of the two.
using SampleHandler = std::function<void(size_t series, const Observation& sample, bool known_later)>;

// Gets each file that is a recording of the agent's, from its start.
using RecordingHandler = std::function<void(os::TextStream& stream, const std::string& source)>;

struct Node {
  Observation observation;     // Complete, with the last value of each field.
  std::vector<size_t> series;  // Those that were joined into this node.
};

struct Inputs {
  std::vector<Node> nodes;
  std::vector<InputProblem> problems;
};

// Reads files, folders and "-", recognises what they hold, and sorts it into nodes. A bad file is a problem in the
// result, and never stops the others.
Inputs read_inputs(const std::vector<std::string>& paths, const SampleHandler& on_sample, const Limits& limits = {},
                   const RecordingHandler& on_recording = {});

// What read_inputs recognises, for a message.
extern const std::string_view accepted_inputs;

}  // namespace gpuvigil::ingest
