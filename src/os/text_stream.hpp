#pragma once

#include <iconv.h>

#include <memory>
#include <span>
#include <string>

#include "model/error.hpp"

struct gzFile_s;

namespace gpuvigil::os {

// The bytes of a file as text: gzip is undone, a byte-order mark is dropped, and UTF-16 with its mark becomes UTF-8.
// No other encoding is guessed.
class TextStream {
 public:
  // "-" is standard input.
  static Result<TextStream> open(const std::string& path);

  // Fills some of `buffer`, which must hold at least 4 bytes. Returns 0 at the end. What came before an error is good.
  Result<size_t> read(std::span<char> buffer);

  // Before the first read, for a mark of three bytes.
  bool starts_with(std::string_view mark) const { return pending_ == mark; }

 private:
  struct Closer {
    void operator()(gzFile_s* file) const;
    void operator()(void* converter) const;
  };

  Result<size_t> read_raw(std::span<char> buffer);
  Result<size_t> read_utf16(std::span<char> buffer);

  std::unique_ptr<gzFile_s, Closer> file_;
  std::unique_ptr<void, Closer> converter_;  // Set for UTF-16.
  std::string pending_;                      // Read from the file and not yet handed out.
};

// The whole of a small file that a person wrote or saved.
Result<std::string> read_text(const std::string& path, size_t most_mib = 1);

// One gzip member. Members can be joined.
std::string gzip(std::string_view data);

}  // namespace gpuvigil::os
