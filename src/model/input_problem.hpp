#pragma once

#include <cstdint>
#include <string>

namespace gpuvigil {

// Something wrong with an input, as opposed to with a GPU.
struct InputProblem {
  enum class Kind : uint8_t {
    note,          // Damage, a truncation or a skipped file. The rest is good.
    unrecognised,  // Text in no known format.
    not_text,      // Empty or binary.
    refused,       // It cannot be opened, or is past a limit.
  };

  std::string source;
  uint64_t line = 0;  // 0 for the whole source.
  std::string message;
  Kind kind = Kind::note;

  // The source was not judged, or not to its end, so the status is at best `unknown`.
  bool unusable() const { return kind != Kind::note; }
  bool wrong_format() const { return kind == Kind::unrecognised || kind == Kind::not_text; }
};

}  // namespace gpuvigil
