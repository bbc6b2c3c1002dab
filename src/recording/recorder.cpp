#include "recording/recorder.hpp"

#include "os/text_stream.hpp"
#include "wire/stored.hpp"

namespace gpuvigil::recording {
namespace {

constexpr double kept_seconds = 600;
constexpr double segment_seconds = 120;
constexpr size_t largest_segment = size_t{512} << 10U;
constexpr size_t most_bytes = size_t{3} << 20U;

}  // namespace

void Recorder::set_settings(std::string toml) {
  settings_ = std::move(toml);
  if (!open_.empty()) wire::append_settings(open_, settings_);
}

void Recorder::add(const History& before, const Observation& node) {
  last_ = node.uptime;
  if (!open_.empty() && node.uptime - open_began_ < segment_seconds && open_.size() < largest_segment)
    return wire::append_frame(open_, node, known_);

  if (!open_.empty()) closed_.push_back({open_began_, os::gzip(open_)});
  size_t bytes = 0;
  for (const Segment& segment : closed_) bytes += segment.packed.size();
  while (closed_.size() > 1 && (node.uptime - closed_[1].began >= kept_seconds || bytes > most_bytes)) {
    bytes -= closed_.front().packed.size();
    closed_.pop_front();
  }
  open_.clear();
  open_began_ = node.uptime;
  wire::append_history(open_, before);
  wire::append_settings(open_, settings_);
  wire::append_whole_frame(open_, node, known_);
}

std::string Recorder::file() const {
  std::string bytes = os::gzip(wire::begin_stored());
  for (const Segment& segment : closed_) bytes += segment.packed;
  std::string tail = open_;
  wire::append_end(tail);
  return bytes += os::gzip(tail);
}

double Recorder::seconds() const { return last_ - (closed_.empty() ? open_began_ : closed_.front().began); }

}  // namespace gpuvigil::recording
