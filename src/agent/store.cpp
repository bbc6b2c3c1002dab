#include "agent/store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "model/text.hpp"
#include "os/text_stream.hpp"

namespace gpuvigil::agent {
namespace {

namespace fs = std::filesystem;

Result<void> write_in(const fs::path& path, std::string_view bytes) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  const auto written = error ? fail(error.message()) : os::replace_file(path, bytes);
  if (!written) return fail(fmt::format("{} cannot be written: {}", path.string(), lower(written.error().message)));
  return {};
}

// Their names begin with their time.
void keep_within(const fs::path& folder, double budget) {
  auto files = os::list_folder(folder).value_or(std::vector<fs::path>());
  std::ranges::reverse(files);
  for (const fs::path& file : files) {
    std::error_code error;
    const auto size = fs::file_size(file, error);
    if (error || !is_digit(file.filename().string().front()) ||
        (file.extension() != ".gvr" && file.extension() != ".part"))
      continue;
    budget -= static_cast<double>(size);
    if (budget < 0) fs::remove(file, error);
  }
}

}  // namespace

Result<void> read_state(const fs::path& folder, wire::Stored& into) {
  const fs::path path = folder / state_name;
  if (access(path.c_str(), F_OK) != 0) return {};
  auto stream = os::TextStream::open(path);
  const auto read = stream ? wire::read_stored([&](std::span<char> buffer) { return stream->read(buffer); }, into)
                           : std::unexpected(stream.error());
  if (read) return {};
  into = {.too_new = into.too_new};
  return fail(fmt::format("{} cannot be read: {}", path.string(), read.error().message));
}

Result<std::unique_ptr<Store>> Store::open(fs::path folder, wire::Stored& state, const Say& say) {
  std::unique_ptr<Store> store(new Store(std::move(folder), say));
  const fs::path& path = store->folder_;
  if (!store->claim() && store->taken_)
    return fail(fmt::format("another agent is running with {}. Stop it, or pass another --data-dir", path.string()));
  if (const auto read = read_state(path, state); !read) {
    if (state.too_new) return std::unexpected(read.error());
    std::error_code error;
    const fs::path aside = path / fmt::format("{}.damaged-{}", state_name, time(nullptr));
    fs::rename(path / state_name, aside, error);
    say(fmt::format("{}. The agent starts without its history{}", read.error().message,
                    error ? "" : ", and keeps the file as " + aside.string()));
  }
  return store;
}

bool Store::claim() {
  if (lock_) return true;
  std::error_code error;
  fs::create_directories(folder_, error);
  os::Fd folder(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::string why = error ? error.message() : os::last_error();
  taken_ = folder && flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (folder && !taken_) lock_ = std::move(folder);
  state_problem_ = lock_ ? ""
                         : fmt::format(
                               "{} cannot be used ({}), so nothing is saved and commands cannot reach the agent. Pass "
                               "another --data-dir",
                               folder_.string(), taken_ ? "another agent has it" : lower(why));
  return static_cast<bool>(lock_);
}

bool Store::save_state(const History& history, const Logbook& logbook, const std::vector<Unsent>& unsent) {
  if (state_.busy() || !lock_) return false;
  write_recording();
  std::string bytes = wire::begin_stored();
  wire::append_history(bytes, history, unsent);
  wire::append_logbook(bytes, logbook);
  wire::append_end(bytes);
  return state_.start(
      [path = folder_ / state_name, bytes = std::move(bytes)] { return write_in(path, os::gzip(bytes)); });
}

void Store::save_recording(const std::string& name, std::string bytes, double budget) {
  if (static_cast<double>(bytes.size()) > budget) {
    recording_problem_ = "a recording is larger than recordings_mib allows, and was not saved";
    return;
  }
  unsaved_ = std::make_shared<const Unsaved>(folder_ / "recordings" / (name + ".gvr"), std::move(bytes), budget);
  write_recording();
}

void Store::write_recording() {
  if (!unsaved_ || !lock_) return;
  recording_.start([file = unsaved_]() -> Result<std::string> {
    keep_within(file->path.parent_path(), file->budget - static_cast<double>(file->bytes.size()));
    if (const auto written = write_in(file->path, file->bytes); !written) return std::unexpected(written.error());
    return file->path.string();
  });
}

bool Store::collect(std::chrono::milliseconds patience) {
  const auto recorded = recording_.take(patience);
  if (recorded) recording_problem_ = *recorded ? "" : recorded->error().message;
  if (recorded && *recorded) {
    ++recordings_;
    unsaved_.reset();
    say_("saved the recording " + **recorded);
  }
  const auto saved = state_.take(patience);
  if (saved) state_problem_ = *saved ? "" : saved->error().message;
  return (!saved || *saved) && (!recorded || *recorded);
}

}  // namespace gpuvigil::agent
