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

Result<std::string> read_text(const std::string& path, size_t most_mib) {
  auto stream = TextStream::open(path);
  if (!stream) return std::unexpected(stream.error());
  std::string text;
  for (std::array<char, 4096> buffer{}; text.size() <= most_mib << 20U;) {
    const auto size = stream->read(buffer);
    if (!size) return std::unexpected(size.error());
    if (*size == 0) return text;
    text.append(buffer.data(), *size);
  }
  return fail("it is larger than " + std::to_string(most_mib) + " MiB");
}

std::string gzip(std::string_view data) {
  constexpr int window_bits = 13;
  constexpr int gzip_wrapper = 16;
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window_bits + gzip_wrapper, 6, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, data.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(data.data()));
  stream.avail_in = static_cast<uInt>(data.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  return packed.substr(0, stream.total_out);
}

}  // namespace gpuvigil::os
