#include "os/files.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace gpuvigil::os {

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

std::string last_error() { return std::generic_category().message(errno); }

Result<std::string> read_file(const std::filesystem::path& path, size_t limit) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return fail(last_error());
  std::string text;
  std::array<char, 4096> buffer{};
  while (text.size() < limit) {
    const ssize_t size = read(file.get(), buffer.data(), std::min(buffer.size(), limit - text.size()));
    if (size < 0) return fail(last_error());
    if (size == 0) break;
    text.append(buffer.data(), static_cast<size_t>(size));
  }
  return text;
}

Result<std::vector<std::filesystem::path>> list_folder(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  if (error) return fail(error.message());
  std::ranges::sort(entries);
  return entries;
}

Result<void> replace_file(const std::filesystem::path& path, std::string_view data, unsigned mode) {
  const std::string draft = path.string() + ".part";
  unlink(draft.c_str());
  const Fd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file || !write_all(file.get(), data) || fsync(file.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
    std::string why = last_error();
    unlink(draft.c_str());
    return fail(std::move(why));
  }
  fsync(Fd(open((path.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC)).get());
  return {};
}

size_t allow_most_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

bool write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t size = write(fd, data.data(), data.size());
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) return false;
    data.remove_prefix(static_cast<size_t>(size));
  }
  return true;
}

}  // namespace gpuvigil::os
