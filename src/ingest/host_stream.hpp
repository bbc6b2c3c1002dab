#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/kernel_log.hpp"
#include "formats/parser.hpp"

namespace gpuvigil::ingest {

// The lines of one host within one file, offered to each format in turn.
class HostStream {
 public:
  explicit HostStream(Event::Boot boot) : log_(boot) {}

  bool feed_log(const formats::Line& line, const formats::LogLine& log, formats::Output& out) {
    return log_.feed(line, log, out);
  }
  void feed_text(const formats::Line& line, formats::Output& out);

  // Nothing may be fed afterwards.
  void finish(formats::Output& out);

 private:
  formats::KernelLog log_;
  std::vector<std::unique_ptr<formats::Parser>> parsers_;  // Made at the first line that is no log line.
  formats::Parser* active_ = nullptr;                      // The last to claim a line.
};

}  // namespace gpuvigil::ingest
