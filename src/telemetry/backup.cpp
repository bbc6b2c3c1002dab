#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/files.hpp"
#include "telemetry/archive.hpp"
#include "telemetry/segment.hpp"

namespace gpuvigil::telemetry {
namespace {

namespace fs = std::filesystem;

// A damaged file is left out, as it is from answers. So is one that the hub removes meanwhile.
Result<void> copy_if_sound(const fs::path& from, const fs::path& to) {
  const auto sound = vet_segment(from);
  if (!sound) return std::unexpected(sound.error());
  if (!*sound) return {};
  auto copied = copy_segment(from, to);
  return copied || access(from.c_str(), F_OK) == 0 ? copied : Result<void>();
}

}  // namespace

Result<void> back_up(const fs::path& data_dir, const fs::path& target_dir) {
  const fs::path from = history_folder(data_dir);
  const fs::path to = history_folder(target_dir);
  if (const auto listed = os::list_folder(from); !listed) {
    if (access(from.c_str(), F_OK) != 0 && errno == ENOENT) return {};
    return fail(fmt::format("{} cannot be read: {}", from.string(), listed.error().message));
  }
  for (size_t tier = 0; tier < tier_count; ++tier)
    if (!list_segments(to, tier).empty())
      return fail(fmt::format("{} holds history already. Name a new folder", to.string()));
  std::error_code ignored;
  fs::create_directories(target_dir, ignored);
  if (mkdir(to.c_str(), 0700) != 0 && errno != EEXIST)
    return fail(fmt::format("{} cannot be made: {}", to.string(), os::last_error()));
  // Finest first, and each tier listed in its turn: what is removed before it is copied is then found rolled up.
  for (size_t tier = 0; tier < tier_count; ++tier)
    for (const SegmentFile& file : list_segments(from, tier))
      if (auto copied = copy_if_sound(path_of(from, file), path_of(to, file)); !copied) return copied;
  const os::Fd folder(open(to.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || fsync(folder.get()) != 0)
    return fail(fmt::format("{} cannot be written: {}", to.string(), os::last_error()));
  return {};
}

}  // namespace gpuvigil::telemetry
