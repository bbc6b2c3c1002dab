#pragma once

#include <termios.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace gpuvigil::os {

// Takes over the terminal on standard output, and gives it back as it was. Keys come unbuffered and unechoed.
class FullScreen {
 public:
  FullScreen() { enter(); }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() { leave(); }

  // Columns and rows.
  static std::pair<size_t, size_t> size();

  // Replaces what is shown by these lines. False if the terminal has gone.
  static bool show(std::string_view lines);

  // For when standard input is readable. Empty if it has ended.
  static std::string read_keys();

  // Stops this process as Ctrl-Z does, and returns when it is continued.
  void suspend();

 private:
  void enter();
  void leave();

  std::optional<termios> saved_;
};

}  // namespace gpuvigil::os
