#include "support/files.hpp"

#include <zlib.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "os/files.hpp"

namespace gpuvigil::test {

namespace fs = std::filesystem;

std::string source_path(std::string_view relative) { return SOURCE_DIR "/" + std::string(relative); }
std::string build_path(std::string_view relative) { return BUILD_DIR "/" + std::string(relative); }

std::string read_whole(const std::string& path) { return os::read_file(path, SIZE_MAX).value(); }
std::string fixture(std::string_view name) { return read_whole(source_path("tests/fixtures/") + std::string(name)); }

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  if (!text.contains(from)) throw std::invalid_argument("nothing to replace: " + std::string(from));
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

std::string prefixed(std::string_view prefix, std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (result.empty() || result.back() == '\n') result += prefix;
    result += c;
  }
  return result;
}

Scratch::Scratch() : root_(fs::temp_directory_path() / "gpuvigil-XXXXXX") {
  if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot make " + root_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string Scratch::prepare(std::string_view name) const {
  fs::create_directories(fs::path(path(name)).parent_path());
  return path(name);
}

std::string Scratch::write(std::string_view name, std::string_view content) const {
  std::ofstream(prepare(name), std::ios::binary) << content;
  return path(name);
}

std::string Scratch::write_gzip(std::string_view name, std::string_view content) const {
  gzFile file = gzopen(prepare(name).c_str(), "wb");
  gzwrite(file, content.data(), static_cast<unsigned>(content.size()));
  gzclose(file);
  return path(name);
}

std::string Scratch::link(std::string_view name, const std::string& target) const {
  fs::create_symlink(target, prepare(name));
  return path(name);
}

}  // namespace gpuvigil::test
