#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// The machine that the fake library pretends to be. docs/testing.md has the file's format.
namespace fake {

class Scenario {
 public:
  // The file that $FAKE_NVML_SCENARIO names, read again whenever it has changed. Any thread may call.
  static std::shared_ptr<const Scenario> current();

  // A key of section [gpu], or else of the top of the file. Pass no GPU for the top alone.
  std::optional<std::string> text(std::optional<unsigned> gpu, const std::string& key) const;

  // Empty if the key is absent or "none".
  std::vector<double> numbers(std::optional<unsigned> gpu, const std::string& key) const;

 private:
  void read(const std::string& path);

  std::map<std::optional<unsigned>, std::map<std::string, std::string>> sections_;
};

}  // namespace fake
