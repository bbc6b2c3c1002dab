#pragma once

#include <functional>
#include <string>

#include "engine/logbook.hpp"
#include "engine/monitor.hpp"
#include "recording/recorder.hpp"

namespace gpuvigil::test {

// A watched node of healthy, busy GPUs on a fake clock, sampled once a second. It is recorded too.
class Timeline {
 public:
  explicit Timeline(std::string_view toml = "", unsigned gpus = 4);

  Observation node;
  History history;
  engine::Bookkeeper keeper;
  health::Settings settings;
  recording::Recorder recorder;
  unsigned openings = 0;
  std::function<void(const Observation&, const engine::Changes&)> stepped;

  Gpu& gpu(unsigned index) { return node.gpus.at(index); }
  void set(unsigned index, Field field, double value);

  // `each` runs before each sample, and gets its number from 0.
  void run(int seconds, const std::function<void(int)>& each = {});

  // Lines of the kernel log, heard now.
  void log(std::string_view lines);

  // One such line, by what follows the address in an Xid line.
  void xid(unsigned index, std::string_view rest);

  // Each of these takes one sample. With no GPU, an act is about the node.
  void act(Act::Kind kind, std::optional<unsigned> index);
  void reboot();

  // Through the state's stored form, and after that many seconds unwatched.
  void restart(double away = 0);

  // A line for each: "GPU 1 xid/79 critical reboot-node".
  std::string open() const;

  // Of the finding that closed last.
  std::string reason() const { return history.closed.at(history.closed.size() - 1).life->closed_because; }

 private:
  void step();
};

}  // namespace gpuvigil::test
