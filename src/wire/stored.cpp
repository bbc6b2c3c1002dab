#include "wire/stored.hpp"

#include <fmt/core.h>

#include <array>

#include "wire/framing.hpp"
#include "wire/mapping.hpp"
#include "wire/stored.pb.h"

namespace gpuvigil::wire {

// clang-format off
MAPPING(CounterPoint, CounterPoint) { VALUE(uptime) VALUE(value) }
MAPPING(CounterTrail, CounterTrail) { PART(gpu) VALUE(counter) LIST(points) VALUE(parts) }
MAPPING(PastFault, PastFault) { VALUE(uuid) VALUE(kind) VALUE(summary) VALUE(time) VALUE(returned) }
MAPPING(RuleMemory, RuleMemory) { LIST(trails) LIST(roster) LIST(faults) LIST(resets) VALUE(gpus_on_bus) }
MAPPING(Condition, Condition) { PART(finding) VALUE(age) VALUE(seen) VALUE(absent) VALUE(open) VALUE(after_reset) }
MAPPING(History, History) {
  VALUE(boot) VALUE(last_step) VALUE(last_id) LIST(conditions) LIST(open) LIST(closed) PART(memory)
}
MAPPING(LogCursor, LogCursor) {
  VALUE(path) VALUE(sequence) VALUE(inode) VALUE(offset) VALUE(line) VALUE(overruns)
  VALUE(tail)
}
MAPPING(XidCount, XidCount) { PART(pci) VALUE(code) VALUE(count) }
MAPPING(Logbook, Logbook) { PART(cursor) LIST(events) LIST(named) LIST(counts) LIST(gpus) VALUE(released_until) }
MAPPING(Unsent, Unsent) { PART(finding) VALUE(boot) VALUE(opened_uptime) VALUE(closed_uptime) }
// clang-format on

namespace {

constexpr size_t largest_record = size_t{16} << 20U;

auto damaged() { return fail("it is damaged"); }

class Reader {
 public:
  Reader(const ByteSource& source, Stored& into, const std::function<void()>& on_frame)
      : source_(source), into_(into), on_frame_(on_frame) {}

  Result<void> run() {
    if (auto filled = fill(stored_mark.size()); !filled) return filled;
    if (!pending_.starts_with(stored_mark)) return damaged();
    pending_.erase(0, stored_mark.size());
    for (pb::Record record; !record.has_end();) {
      if (auto filled = fill(length_bytes); !filled) return filled;
      const size_t size = framed_length(pending_);
      if (size > largest_record) return damaged();
      if (auto filled = fill(length_bytes + size); !filled) return filled;
      if (!record.ParseFromArray(&pending_[length_bytes], static_cast<int>(size))) return damaged();
      pending_.erase(0, length_bytes + size);
      if (auto used = use(record); !used) return used;
    }
    // The checksum of a gzip member is tested only by reading past it.
    std::array<char, 16> rest{};
    const auto size = source_(rest);
    if (!size) return std::unexpected(size.error());
    if (*size > 0 || !pending_.empty()) return fail("more follows its end. Give each recording as a file of its own");
    return {};
  }

 private:
  Result<void> fill(size_t wanted) {
    for (std::array<char, 4096> buffer{}; pending_.size() < wanted;) {
      const auto size = source_(buffer);
      if (!size) return std::unexpected(size.error());
      if (*size == 0) return fail("it breaks off before its end");
      pending_.append(buffer.data(), *size);
    }
    return {};
  }

  Result<void> use(const pb::Record& record) {
    if (record.has_header()) return use_header(record.header());
    if (numbers_.empty() || record.body_case() == pb::Record::BODY_NOT_SET) return damaged();
    if (record.has_settings()) into_.settings = record.settings();
    if (record.has_logbook()) map(Read{}, into_.logbook = {}, record.logbook());
    if (record.has_history()) {
      History history;
      map(Read{}, history, record.history());
      const auto lives = [](const Finding& finding) { return finding.life.has_value(); };
      if (!std::ranges::all_of(history.open, lives) || !std::ranges::all_of(history.closed, lives)) return damaged();
      into_.history = std::move(history);
      into_.unsent.clear();
      for (const pb::Unsent& entry : record.unsent()) map(Read{}, into_.unsent.emplace_back(), entry);
      if (!std::ranges::all_of(into_.unsent, lives, &Unsent::finding)) return damaged();
    }
    if (record.has_whole()) into_.node.emplace();
    if (record.has_whole() || record.has_frame()) {
      if (!into_.node || !apply_change(record.has_whole() ? record.whole() : record.frame(), numbers_, *into_.node))
        return damaged();
      if (on_frame_) on_frame_();
    }
    return {};
  }

  Result<void> use_header(const pb::Header& header) {
    into_.too_new = header.format() > stored_format;
    if (into_.too_new) {
      return fail(fmt::format("it has format {}, and this version reads up to {}. Use a newer gpuvigil",
                              header.format(), stored_format));
    }
    numbers_ = numbers_for(header.fields());
    return {};
  }

  const ByteSource& source_;
  Stored& into_;
  const std::function<void()>& on_frame_;
  std::string pending_;
  FieldNumbers numbers_;
};

}  // namespace

std::string begin_stored() {
  pb::Record record;
  record.mutable_header()->set_format(stored_format);
  for (const FieldInfo& row : all_fields()) record.mutable_header()->add_fields(std::string(row.name));
  std::string bytes(stored_mark);
  append_framed(bytes, record);
  return bytes;
}

void append_history(std::string& bytes, const History& history, const std::vector<Unsent>& unsent) {
  pb::Record record;
  for (const Unsent& entry : unsent) map(Write{}, entry, *record.add_unsent());
  map(Write{}, history, *record.mutable_history());
  append_framed(bytes, record);
}

void append_logbook(std::string& bytes, const Logbook& logbook) {
  pb::Record record;
  map(Write{}, logbook, *record.mutable_logbook());
  append_framed(bytes, record);
}

void append_settings(std::string& bytes, std::string_view toml) {
  pb::Record record;
  record.set_settings(std::string(toml));
  append_framed(bytes, record);
}

void append_end(std::string& bytes) {
  pb::Record record;
  record.set_end(true);
  append_framed(bytes, record);
}

void append_frame(std::string& bytes, const Observation& now, Observation& known) {
  pb::Record record;
  write_change(now, known, *record.mutable_frame());
  append_framed(bytes, record);
}

void append_whole_frame(std::string& bytes, const Observation& now, Observation& known) {
  pb::Record record;
  write_change(now, known = {}, *record.mutable_whole());
  append_framed(bytes, record);
}

Result<void> read_stored(const ByteSource& source, Stored& into, const std::function<void()>& on_frame) {
  return Reader(source, into, on_frame).run();
}

Result<void> read_stored(std::string_view bytes, Stored& into) {
  const auto source = [&](std::span<char> buffer) -> Result<size_t> {
    const size_t size = bytes.copy(buffer.data(), buffer.size());
    bytes.remove_prefix(size);
    return size;
  };
  return read_stored(source, into);
}

}  // namespace gpuvigil::wire
