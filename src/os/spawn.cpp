#include "os/spawn.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "os/clock.hpp"

namespace gpuvigil::os {
namespace {

Result<pid_t> start_program(const char* program, std::vector<std::string> arguments,
                            const posix_spawn_file_actions_t& actions, const posix_spawnattr_t* attributes) {
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  pid_t pid = 0;
  errno = posix_spawnp(&pid, program, &actions, attributes, pointers.data(), environ);
  if (errno != 0) return fail("cannot run " + arguments.front() + ": " + last_error());
  return pid;
}

// -1 if a signal ended it.
int wait_for_exit(pid_t pid) {
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

// `ours` becomes each of `targets`. The other standard descriptors are /dev/null, and all else is closed.
Result<pid_t> spawn(const char* program, std::vector<std::string> arguments, int ours,
                    std::initializer_list<int> targets) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ours, parent_socket);
  for (int fd = 0; fd < parent_socket; ++fd) posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
  for (const int target : targets) posix_spawn_file_actions_adddup2(&actions, parent_socket, target);
  posix_spawn_file_actions_addclosefrom_np(&actions, parent_socket + 1);
  // In a group of its own, it is spared the terminal's Ctrl-C, and we decide when it ends.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  auto result = start_program(program, std::move(arguments), actions, &attributes);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return result;
}

}  // namespace

Result<Spawned> Spawned::start(const char* argument) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail("cannot make a socket: " + last_error());
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  // This link leads to the running version even after an upgrade has replaced the file.
  const auto pid = spawn("/proc/self/exe", {"gpuvigil", argument}, theirs.get(), {});
  if (!pid) return std::unexpected(pid.error());
  return Spawned(*pid, std::move(ours));
}

Spawned::~Spawned() {
  kill();
  for (int tries = 0; tries < 100 && !gone(); ++tries) usleep(100);
}

void Spawned::kill() {
  if (pid_ != 0) ::kill(pid_, SIGKILL);
  socket_ = Fd();
}

bool Spawned::gone() {
  if (pid_ != 0 && waitpid(pid_, nullptr, WNOHANG) != 0) pid_ = 0;
  return pid_ == 0;
}

bool receive_some(int socket, std::string& bytes) {
  std::array<char, 65536> buffer;
  const ssize_t size = recv(socket, buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size > 0) bytes.append(buffer.data(), static_cast<size_t>(size));
  return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

Result<CommandOutput> run_command(std::vector<std::string> arguments, double seconds) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail("cannot make a pipe: " + last_error());
  const Fd output(ends[0]);
  const std::string program = arguments.front();
  const auto pid = spawn(program.c_str(), std::move(arguments), Fd(ends[1]).get(), {STDOUT_FILENO, STDERR_FILENO});
  if (!pid) return std::unexpected(pid.error());
  CommandOutput result;
  const double deadline = Clock::real_uptime() + seconds;
  std::array<char, 4096> buffer{};
  ssize_t size = -1;
  while (size != 0 && result.text.size() < size_t{1} << 20U && Clock::real_uptime() < deadline) {
    pollfd waiting{.fd = output.get(), .events = POLLIN};
    if (poll(&waiting, 1, 100) <= 0) continue;
    size = read(output.get(), buffer.data(), buffer.size());
    if (size > 0) result.text.append(buffer.data(), static_cast<size_t>(size));
  }
  if (size != 0) ::kill(-*pid, SIGKILL);
  result.status = wait_for_exit(*pid);
  if (size != 0) return fail(program + " did not finish in time");
  return result;
}

Result<int> run_in_foreground(std::vector<std::string> arguments) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const std::string program = arguments.front();
  const auto pid = start_program(program.c_str(), std::move(arguments), actions, nullptr);
  posix_spawn_file_actions_destroy(&actions);
  if (!pid) return std::unexpected(pid.error());
  return wait_for_exit(*pid);
}

}  // namespace gpuvigil::os
