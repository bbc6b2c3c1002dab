#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The lines that gpuvigil and the probe exchange. docs/probe.md describes them.
namespace gpuvigil::probe {

[[noreturn]] void refuse(const std::string& text);

// A device's index, or none for the host.
using Place = std::optional<unsigned>;

// All that it cannot read is refused. Keys that nobody asks for are ignored, so that gpuvigil can be the newer one.
class Request {
 public:
  explicit Request(std::string_view line);

  const std::string& word() const { return word_; }
  std::optional<std::string_view> text(std::string_view key) const;
  // Without `otherwise`, the key is required.
  double number(std::string_view key, double least, double most, std::optional<double> otherwise = {}) const;
  // `devices` is how many there are.
  unsigned device_index(std::string_view text, unsigned devices) const;
  std::vector<std::pair<Place, Place>> transfers(unsigned devices) const;
  std::vector<std::optional<int>> numa_nodes(unsigned devices) const;  // For each device.

 private:
  std::string word_;
  std::map<std::string, std::string, std::less<>> values_;
};

class Line {
 public:
  explicit Line(std::string_view word) : line_(word) {}

  Line& word(std::string_view key, std::string_view value);
  Line& count(std::string_view key, unsigned long long value);
  Line& figure(std::string_view key, double value);
  // `text` is left out if it is empty.
  void send(std::string_view text = {});

 private:
  std::string line_;
};

}  // namespace gpuvigil::probe
