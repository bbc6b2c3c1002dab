#include "work.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "model/text.hpp"

namespace gpuvigil::probe {

Device& Work::device() const {
  const unsigned index = request.device_index(request.text("device").value_or(""), backend.facts().devices);
  return backend.device(index, request.word());
}

double Work::seconds(std::optional<double> otherwise) const {
  return request.number("seconds", 0, 7 * 86400, otherwise);
}

unsigned Work::batch(double seconds, double seconds_each) const {
  const double most = backend.facts().longest_batch;
  return static_cast<unsigned>(seconds_each > 0 ? std::clamp(seconds / seconds_each, 1.0, most) : most);
}

void Work::progress(double done) {
  const double now = backend.now();
  if (now - told_ < 0.5) return;
  told_ = now;
  Line("progress").word("done", fmt::format("{:.3f}", std::min(done, 1.0))).count("errors", errors_).send();
}

void Work::found(Word errors, const std::string& text) {
  if (errors_ == 0 && errors != 0) first_error_ = text;
  errors_ += errors;
}

void Work::found(const Tally& tally, std::string_view where) {
  found(tally.count, fmt::format("offset {:#x}, {}: expected {:#018x}, found {:#018x}", tally.index * sizeof(Word),
                                 where, tally.expected, tally.found));
}

void Work::finish(Line done) const { done.count("errors", errors_).send(first_error_); }

Buffer need(Device& device, std::size_t bytes) {
  if (auto buffer = device.allocate(bytes)) return std::move(*buffer);
  throw Failure("out-of-memory", fmt::format("the GPU has no room for {} bytes: end the processes that use it", bytes));
}

Buffer need_block(Device& device) {
  const std::size_t block = device.facts().block_bytes;
  return need(device, std::clamp(std::bit_floor(device.free_bytes() / 3), block / 4, block));
}

}  // namespace gpuvigil::probe
