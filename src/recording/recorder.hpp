#pragma once

#include <deque>
#include <string>

#include "model/history.hpp"

namespace gpuvigil::recording {

// Keeps every observation of the last ten minutes, in memory, with what a replay needs to reach the same findings.
//
// It is a row of segments, each a gzip member that can begin a file: the history, the settings, a whole observation,
// and then only changes.
class Recorder {
 public:
  // In the configuration's syntax. They hold from the next observation on.
  void set_settings(std::string toml);

  // `before` is the history that has not seen `node` yet.
  void add(const History& before, const Observation& node);

  // The bytes of a recording.
  std::string file() const;

  // From its first observation to its last.
  double seconds() const;

 private:
  struct Segment {
    double began = 0;
    std::string packed;
  };

  std::deque<Segment> closed_;
  std::string open_;
  double open_began_ = 0;
  double last_ = 0;
  std::string settings_;
  Observation known_;
};

}  // namespace gpuvigil::recording
