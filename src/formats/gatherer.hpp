#pragma once

#include <string>
#include <vector>

#include "formats/parser.hpp"

namespace gpuvigil::formats {

// Keeps what one parser emits, for text that a program wrote and nobody pasted.
class Gatherer final : public Output {
 public:
  explicit Gatherer(std::string source) : source_(std::move(source)) {}

  const std::string& source() const override { return source_; }
  void emit(Format /*format*/, Observation part) override { parts.push_back(std::move(part)); }
  void warn(uint64_t /*line*/, std::string /*message*/) override {}
  void refuse(uint64_t /*line*/, std::string /*message*/) override {}

  std::vector<Observation> parts;

 private:
  std::string source_;
};

}  // namespace gpuvigil::formats
