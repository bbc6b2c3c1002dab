#include "telemetry/disk.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "os/files.hpp"

namespace gpuvigil::telemetry {
namespace {

constexpr uint64_t largest = uint64_t{1} << 60U;

uint64_t bytes_of(double mebibytes) {
  return static_cast<uint64_t>(std::min(mebibytes * mib, static_cast<double>(largest)));
}

}  // namespace

Disk::Disk(std::filesystem::path folder, const Settings& settings)
    : folder_(std::move(folder)), most_(bytes_of(settings.most_mib)), keep_free_(bytes_of(settings.keep_free_mib)) {}

Disk::Space Disk::space() const {
  std::error_code error;
  auto found = std::filesystem::space(folder_.parent_path(), error);
  if (const auto own = std::filesystem::space(folder_, error); !error) found = own;
  // A file system that does not know its size is bounded by most_mib alone.
  if (found.capacity == 0 || found.capacity > largest) found.capacity = found.available = largest;
  return {.free = found.available,
          .reserve = std::min(std::max(keep_free_, mib), found.capacity / 4),
          .ballast = std::min({2 * mib, most_ / 16, found.capacity / 32})};
}

uint64_t Disk::allowance(uint64_t used) const {
  const auto [free, reserve, ballast] = space();
  return std::min(most_ - ballast, std::max(used + free, reserve) - reserve);
}

void Disk::restore_ballast() const {
  const auto path = folder_ / "ballast";
  if (access(path.c_str(), F_OK) == 0) return;
  const auto [free, reserve, ballast] = space();
  if (free < reserve + ballast) return;
  const os::Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (file && posix_fallocate(file.get(), 0, static_cast<off_t>(ballast)) != 0) drop_ballast();
}

void Disk::drop_ballast() const { unlink((folder_ / "ballast").c_str()); }

}  // namespace gpuvigil::telemetry
