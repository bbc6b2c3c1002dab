#include "net/unix_socket.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

namespace gpuvigil::net {
namespace {

// An address holds 107 bytes, so a longer path goes by way of its folder's descriptor.
Result<os::Fd> reach(const std::filesystem::path& path, os::Fd socket, int (*call)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string name = path.string();
  os::Fd folder;
  if (name.size() >= sizeof address.sun_path) {
    folder = os::Fd(open(path.parent_path().c_str(), O_PATH | O_CLOEXEC));
    if (!folder) return fail(os::last_error());
    name = fmt::format("/proc/self/fd/{}/{}", folder.get(), path.filename().string());
  }
  name.copy(address.sun_path, sizeof address.sun_path - 1);
  if (call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return fail(os::last_error());
  return socket;
}

}  // namespace

Result<os::Fd> connect_unix(const std::filesystem::path& path, double seconds) {
  os::Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval limit{.tv_sec = static_cast<time_t>(seconds)};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof limit);
  return reach(path, std::move(socket), connect);
}

Result<os::Fd> listen_unix(const std::filesystem::path& path) {
  unlink(path.c_str());
  auto socket = reach(path, os::Fd(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)), bind);
  if (socket && (chmod(path.c_str(), 0666) != 0 || listen(socket->get(), SOMAXCONN) != 0))
    return fail(os::last_error());
  return socket;
}

}  // namespace gpuvigil::net
