#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "model/error.hpp"

namespace gpuvigil::os {

// Owns a file descriptor, or -1.
class Fd {
 public:
  explicit Fd(int fd = -1) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// The text for the current errno.
std::string last_error();

// Reads at most `limit` bytes. The error is the system's own text.
Result<std::string> read_file(const std::filesystem::path& path, size_t limit = 4096);

// The sorted entries of a folder.
Result<std::vector<std::filesystem::path>> list_folder(const std::filesystem::path& folder);

// Puts the data in place of the file, durably. After a failure the old file is whole, and nothing else is left.
Result<void> replace_file(const std::filesystem::path& path, std::string_view data, unsigned mode = 0644);

// Raises the limit on open files as far as this process may, and gives it.
size_t allow_most_files();

// False if the descriptor took less than all of it.
bool write_all(int fd, std::string_view data);

}  // namespace gpuvigil::os
