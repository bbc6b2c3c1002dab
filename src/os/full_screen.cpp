#include "os/full_screen.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "os/files.hpp"

namespace gpuvigil::os {

FullScreen::FullScreen() : keyboard_(open("/dev/tty", O_RDONLY | O_CLOEXEC)) { enter(); }

void FullScreen::enter() {
  if (termios mode{}; tcgetattr(keyboard(), &mode) == 0) {
    saved_ = mode;
    mode.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    mode.c_cc[VMIN] = 1;
    tcsetattr(keyboard(), TCSANOW, &mode);
  }
  // The other screen, no cursor, no wrapping.
  write_all(STDOUT_FILENO, "\x1B[?1049h\x1B[?25l\x1B[?7l");
}

void FullScreen::leave() {
  write_all(STDOUT_FILENO, "\x1B[?7h\x1B[?25h\x1B[?1049l");
  if (saved_) tcsetattr(keyboard(), TCSANOW, &*saved_);
}

void FullScreen::suspend() {
  leave();
  raise(SIGSTOP);
  enter();
}

std::pair<size_t, size_t> FullScreen::size() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {80, 24};
  return {size.ws_col, size.ws_row};
}

bool FullScreen::show(std::string_view lines) {
  // Each line is erased before it is written, since erasing after a full one would take its last character.
  std::string text = "\x1B[H\x1B[2K";
  for (const char c : lines.substr(0, lines.size() - (lines.ends_with('\n') ? 1 : 0))) {
    text += c;
    if (c == '\n') text += "\x1B[2K";
  }
  return write_all(STDOUT_FILENO, text);
}

std::string FullScreen::read_keys() const {
  std::array<char, 64> keys{};
  const ssize_t size = read(keyboard(), keys.data(), keys.size());
  return {keys.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

}  // namespace gpuvigil::os
