#pragma once

#include <termios.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "os/files.hpp"

namespace gpuvigil::os {

// Takes over the terminal on standard output, and gives it back as it was. Keys come unbuffered and unechoed.
class FullScreen {
 public:
  FullScreen();
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() { leave(); }

  // Columns and rows.
  static std::pair<size_t, size_t> size();

  // Replaces what is shown by these lines. False if the terminal has gone.
  static bool show(std::string_view lines);

  // Readable when a key was pressed, and -1 with no terminal of our own. It is opened anew, since an event loop makes
  // it non-blocking, and standard input shares that flag with the output and with the shell.
  int keyboard() const { return keyboard_.get(); }

  // Empty if the terminal has gone.
  std::string read_keys() const;

  // Stops this process as Ctrl-Z does, and returns when it is continued.
  void suspend();

 private:
  void enter();
  void leave();

  Fd keyboard_;
  std::optional<termios> saved_;
};

}  // namespace gpuvigil::os
