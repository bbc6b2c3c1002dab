#pragma once

#include <string>
#include <string_view>

namespace gpuvigil::test {

std::string source_path(std::string_view relative);
std::string build_path(std::string_view relative);

std::string read_whole(const std::string& path);
std::string fixture(std::string_view name);

// Every occurrence. Throws if there is none, so that a test cannot quietly run on the unchanged text.
std::string replaced(std::string text, std::string_view from, std::string_view to);

std::string prefixed(std::string_view prefix, std::string_view text);

// A folder that is removed with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(std::string_view name = "") const { return root_ + "/" + std::string(name); }

  // Each makes the folders on the way, and returns the path.
  std::string write(std::string_view name, std::string_view content) const;
  std::string write_gzip(std::string_view name, std::string_view content) const;
  std::string link(std::string_view name, const std::string& target) const;

 private:
  std::string prepare(std::string_view name) const;

  std::string root_;
};

}  // namespace gpuvigil::test
