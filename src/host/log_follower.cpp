#include "host/log_follower.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "formats/log_keywords.hpp"
#include "model/text.hpp"

namespace gpuvigil::host {
namespace {

constexpr size_t longest_line = 8192;

std::string_view short_name(std::string_view name) { return name.substr(0, name.find('.')); }

}  // namespace

Result<std::unique_ptr<LogFollower>> LogFollower::open(LogSource source, LogCursor& cursor) {
  LogCursor trial = cursor.path == source.path ? cursor : LogCursor{.path = source.path};
  std::swap(cursor, trial);
  std::unique_ptr<LogFollower> follower(new LogFollower(std::move(source), cursor));
  if (follower->open_file()) {
    if (!follower->source_.records) follower->parser_ = formats::KernelLog(Event::Boot::latest);
    return follower;
  }
  const int error = errno;
  cursor = std::move(trial);
  follower.reset();
  errno = error;
  return fail(os::last_error());
}

bool LogFollower::open_file() {
  const char* path = source_.path == "-" ? "/dev/stdin" : source_.path.c_str();
  struct stat facts{};
  // A named pipe that we hold open for writing too does not end when a writer leaves.
  const bool named_pipe = source_.path != "-" && stat(path, &facts) == 0 && S_ISFIFO(facts.st_mode);
  os::Fd file(::open(path, (named_pipe ? O_RDWR : O_RDONLY) | O_NONBLOCK | O_CLOEXEC));
  if (!file || fstat(file.get(), &facts) != 0) return false;
  if (S_ISDIR(facts.st_mode)) {
    errno = EISDIR;
    return false;
  }
  file_ = std::move(file);
  device_ = S_ISCHR(facts.st_mode);
  regular_ = S_ISREG(facts.st_mode);
  source_.records |= device_;
  partial_.clear();
  const bool resumes = S_ISREG(facts.st_mode) && !source_.records && cursor_.inode == facts.st_ino &&
                       cursor_.offset <= static_cast<uint64_t>(facts.st_size) && tail() == cursor_.tail;
  if (!resumes) cursor_.offset = cursor_.line = 0;
  if (!resumes) cursor_.tail.clear();
  cursor_.inode = facts.st_ino;
  position_ = cursor_.offset;
  if (!S_ISREG(facts.st_mode)) return true;
  lseek(file_.get(), static_cast<off_t>(position_), SEEK_SET);
  if (!wakeup_) wakeup_ = os::Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  inotify_rm_watch(wakeup_.get(), watch_);
  watch_ = inotify_add_watch(wakeup_.get(), path, IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF);
  return true;
}

std::string LogFollower::tail() const {
  std::string bytes(std::min<uint64_t>(cursor_.offset, 256), '\0');
  const ssize_t size =
      pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(cursor_.offset - bytes.size()));
  return bytes.substr(0, static_cast<size_t>(std::max<ssize_t>(size, 0)));
}

bool LogFollower::reopen_if_replaced() {
  struct stat facts{};
  if (device_ || source_.path == "-" || stat(source_.path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode))
    return false;
  // The old file is written to until the logger is told of the new one.
  const bool replaced =
      facts.st_ino != cursor_.inode ? facts.st_size > 0 : static_cast<uint64_t>(facts.st_size) < position_;
  if (replaced) cursor_.inode = 0;
  return replaced && open_file();
}

// "priority,sequence,microseconds,flags;text". A record's further lines are the kernel's tags.
bool LogFollower::is_new_record(std::string_view text) {
  const size_t first = text.find(',');
  const size_t second = text.find(',', first + 1);
  if (second == std::string_view::npos || text.find(';') == std::string_view::npos || text.find(';') < second)
    return false;
  const auto sequence = to_integer<uint64_t>(text.substr(first + 1, second - first - 1));
  if (!sequence || (!caught_up_ && sequence <= cursor_.sequence)) return false;
  if (*sequence > cursor_.sequence.value_or(0) + 1) ++cursor_.overruns;
  cursor_.sequence = sequence;
  return true;
}

void LogFollower::add_line(std::string_view text) {
  if (source_.records) {
    if (is_new_record(text) && formats::has_log_keyword(text))
      parser_.feed({.text = text}, formats::parse_carrier(text), *this);
  } else {
    ++cursor_.line;
    own_host_seen_ = own_host_seen_ || (!source_.host.empty() &&
                                        short_name(formats::parse_carrier(text).host) == short_name(source_.host));
    if (!formats::has_log_keyword(text) && !text.starts_with("-- ")) return;
    text = trim(text.substr(0, text.ends_with('\r') ? text.size() - 1 : text.size()));
    const formats::LogLine log = formats::parse_carrier_fully(text);
    if (!own_host_seen_ || log.host.empty() || short_name(log.host) == short_name(source_.host))
      parser_.feed({.text = text, .number = cursor_.line}, log, *this);
  }
  if (parser_.nearly_full()) parser_.finish(*this);
}

void LogFollower::take_lines(std::string_view bytes) {
  position_ += bytes.size();
  for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;) {
    const std::string_view line = bytes.substr(0, end);
    add_line(partial_.empty() ? line : std::string_view(partial_.append(line)));
    partial_.clear();
    bytes.remove_prefix(end + 1);
    cursor_.offset = position_ - bytes.size();
  }
  if (partial_.size() < longest_line) partial_.append(bytes);
}

size_t LogFollower::read_some() {
  std::array<char, longest_line> buffer;
  while (true) {
    const ssize_t size = ::read(file_.get(), buffer.data(), buffer.size());
    if (size > 0) {
      take_lines({buffer.data(), static_cast<size_t>(size)});
      return static_cast<size_t>(size);
    }
    // The ring has overtaken us, which the next record's number shows.
    if (size < 0 && (errno == EPIPE || errno == EINTR)) continue;
    if (size == 0 && reopen_if_replaced()) continue;
    if (size < 0 && errno != EAGAIN) ended_ = lower(os::last_error());
    if (size == 0 && !regular_) ended_ = at_end;
    return 0;
  }
}

void LogFollower::emit(formats::Format /*format*/, Observation part) {
  if (source_.boot_began && !caught_up_) {
    part.last_boot = source_.boot_began;
    complete(part);
  }
  for (Event& event : part.events) {
    event.heard = device_ && !caught_up_ ? std::min(now_, event.last.uptime.value_or(now_)) : now_;
    for (Moment* moment : {&event.first, &event.last}) {
      if (!moment->uptime && !moment->wall) moment->uptime = now_;
    }
    batch_.events.push_back(std::move(event));
  }
  for (Gpu& gpu : part.gpus) merge(batch_, std::move(gpu));
  if (!part.driver.empty()) batch_.driver = std::move(part.driver);
  if (!batch_.last_boot) batch_.last_boot = part.last_boot;
}

LogFollower::Batch LogFollower::read(double now) {
  now_ = now;
  for (std::array<char, 1024> notices{}; wakeup_ && ::read(wakeup_.get(), notices.data(), notices.size()) > 0;) {
  }
  // A file that was cut short can have grown past our place again.
  const bool checked = regular_ && !source_.records;
  if (checked && tail() != cursor_.tail) open_file();
  size_t total = 0;
  bool more = ended_.empty();
  while (more && total < bytes_in_a_turn) {
    const size_t size = read_some();
    total += size;
    more = size > 0;
  }
  if (checked && total > 0) cursor_.tail = tail();
  // In a file that holds many boots, only its end shows which is this one.
  if (!more || caught_up_ || source_.records) parser_.finish(*this);
  caught_up_ |= !more;
  return {std::exchange(batch_, {}), more};
}

}  // namespace gpuvigil::host
