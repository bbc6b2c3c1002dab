#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "model/error.hpp"
#include "model/history.hpp"
#include "model/uplink.hpp"

// State files and recordings: a mark, a header, records, and an end. Each `append` adds one record to `bytes`.
namespace gpuvigil::wire {

inline constexpr std::string_view stored_mark = "\x89GV";
inline constexpr unsigned stored_format = 1;

// The mark and the header.
std::string begin_stored();
void append_history(std::string& bytes, const History& history, const std::vector<Unsent>& unsent = {});
void append_logbook(std::string& bytes, const Logbook& logbook);
void append_settings(std::string& bytes, std::string_view toml);
void append_end(std::string& bytes);

// Adds how `now` differs from `known`, which is what a reader has by then, and makes `known` equal to it.
void append_frame(std::string& bytes, const Observation& now, Observation& known);

// The same for a reader that starts here.
void append_whole_frame(std::string& bytes, const Observation& now, Observation& known);

// What a reader has by now.
struct Stored {
  std::optional<History> history;
  std::vector<Unsent> unsent;
  Logbook logbook;
  std::string settings;
  std::optional<Observation> node;
  bool too_new = false;
};

// Fills some of the buffer, and gives 0 at the end.
using ByteSource = std::function<Result<size_t>(std::span<char> buffer)>;

// Reads to the end record, calling `on_frame` after each frame. After an error, `into` holds what came before it.
Result<void> read_stored(const ByteSource& source, Stored& into, const std::function<void()>& on_frame = {});
Result<void> read_stored(std::string_view bytes, Stored& into);

}  // namespace gpuvigil::wire
