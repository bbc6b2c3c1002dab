#pragma once

#include <optional>
#include <string>

#include "formats/kernel_log.hpp"
#include "model/error.hpp"
#include "model/history.hpp"
#include "os/files.hpp"

namespace gpuvigil::host {

struct LogSource {
  std::string path;                    // "-" is standard input.
  bool records = false;                // It is in /dev/kmsg's form. A character device always is.
  std::string host;                    // Once a line bears this name, those of other hosts are passed over.
  std::optional<WallTime> boot_began;  // If given, lines from before it are of an earlier boot.
};

// Reads a kernel log from where a cursor left off, and then as it grows: /dev/kmsg, a pipe, or a file that may be
// rotated or truncated. It never waits.
class LogFollower final : formats::Output {
 public:
  // About what one read() takes, which bounds the events that are held at once.
  static constexpr size_t bytes_in_a_turn = size_t{32} << 10U;
  // For a caller that reads to the end, since a flood may log faster than we read.
  static constexpr size_t most_turns = (size_t{250} << 20U) / bytes_in_a_turn;

  // The error is the system's own text, with errno set. `cursor` must outlive the follower, which advances it. A cursor
  // for another path is started afresh.
  static Result<std::unique_ptr<LogFollower>> open(LogSource source, LogCursor& cursor);

  // Readable when there is more. A rotation does not always wake it, so call read() now and then too.
  int descriptor() const { return wakeup_ ? wakeup_.get() : file_.get(); }

  struct Batch {
    Observation log;    // Its events are those of the new lines alone.
    bool more = false;  // It stopped to let the caller do other work.
  };

  // `now` is the machine's uptime.
  Batch read(double now);

  // The cursor is past lines whose events have not been handed out yet.
  bool holds_back() const { return !caught_up_ && !source_.records; }

  // Why nothing more will come. Empty while it is followed.
  const std::string& ended() const { return ended_; }
  static constexpr std::string_view at_end = "it has ended";

 private:
  LogFollower(LogSource source, LogCursor& cursor) : source_(std::move(source)), cursor_(cursor) {}

  const std::string& source() const override { return source_.path; }
  void emit(formats::Format format, Observation part) override;
  void warn(uint64_t /*line*/, std::string /*message*/) override {}
  void refuse(uint64_t /*line*/, std::string /*message*/) override {}

  bool open_file();
  bool reopen_if_replaced();
  std::string tail() const;
  size_t read_some();
  void take_lines(std::string_view bytes);
  bool is_new_record(std::string_view text);
  void add_line(std::string_view text);

  LogSource source_;
  LogCursor& cursor_;
  os::Fd file_;
  os::Fd wakeup_;  // For a file.
  int watch_ = -1;
  bool device_ = false;
  bool regular_ = false;
  bool caught_up_ = false;
  bool own_host_seen_ = false;
  uint64_t position_ = 0;
  double now_ = 0;
  std::string partial_;
  std::string ended_;
  formats::KernelLog parser_{Event::Boot::current};
  Observation batch_;
};

}  // namespace gpuvigil::host
