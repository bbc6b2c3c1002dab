#include "os/text_stream.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <utility>

#include "os/files.hpp"

namespace gpuvigil::os {

void TextStream::Closer::operator()(gzFile_s* file) const { gzclose(file); }
void TextStream::Closer::operator()(void* converter) const { iconv_close(converter); }

Result<TextStream> TextStream::open(const std::string& path) {
  Fd fd(path == "-" ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return fail(last_error());
  TextStream stream;
  stream.file_.reset(gzdopen(fd.release(), "rb"));
  if (!stream.file_) return fail(last_error());

  std::array<char, 3> start{};
  const auto size = stream.read_raw(start);
  if (!size) return std::unexpected(size.error());
  stream.pending_.assign(start.data(), *size);
  if (stream.pending_ == "\xEF\xBB\xBF") stream.pending_.clear();
  if (stream.pending_.starts_with("\xFF\xFE") || stream.pending_.starts_with("\xFE\xFF")) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (reinterpret_cast<intptr_t>(converter) == -1) return fail("this system's iconv cannot read UTF-16");
    stream.converter_.reset(converter);
  }
  return stream;
}

Result<size_t> TextStream::read(std::span<char> buffer) {
  if (converter_) return read_utf16(buffer);
  if (pending_.empty()) return read_raw(buffer);
  return std::exchange(pending_, {}).copy(buffer.data(), buffer.size());
}

Result<size_t> TextStream::read_raw(std::span<char> buffer) {
  const int size = gzread(file_.get(), buffer.data(), static_cast<unsigned>(buffer.size()));
  if (size > 0) return size;
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code == Z_OK) return 0;
  if (code == Z_ERRNO) return fail(last_error());
  return fail(code == Z_BUF_ERROR ? "the gzip data ends early" : "the gzip data is damaged");
}

Result<size_t> TextStream::read_utf16(std::span<char> buffer) {
  while (true) {
    char* in = pending_.data();
    size_t in_left = pending_.size();
    char* out = buffer.data();
    size_t out_left = buffer.size();
    const bool invalid = iconv(converter_.get(), &in, &in_left, &out, &out_left) == SIZE_MAX && errno == EILSEQ;
    pending_.erase(0, pending_.size() - in_left);
    if (out_left < buffer.size()) return buffer.size() - out_left;
    if (invalid) return fail("the UTF-16 text is damaged");
    const auto size = read_raw(buffer);
    if (!size) return size;
    if (*size == 0) return pending_.empty() ? size : fail("the UTF-16 text ends inside a character");
    pending_.append(buffer.data(), *size);
  }
}

}  // namespace gpuvigil::os
