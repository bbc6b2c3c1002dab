#include "support/program.hpp"

#include <fcntl.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "os/files.hpp"
#include "support/files.hpp"

namespace gpuvigil::test {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Ran run_program(const Invocation& invocation) {
  const Scratch scratch;
  const os::Fd program(open(build_path("gpuvigil").c_str(), O_RDONLY));
  const os::Fd in(open(scratch.write("in", invocation.input).c_str(), O_RDONLY));
  const os::Fd err(open(scratch.write("err", "").c_str(), O_WRONLY));
  std::array<int, 2> ends{};
  if ((invocation.on_terminal ? openpty(ends.data(), &ends[1], nullptr, nullptr, nullptr) : pipe(ends.data())) != 0)
    return {};
  const os::Fd out(ends[0]);
  std::vector<std::string> arguments = invocation.arguments;
  std::vector<std::string> environment = invocation.environment;
  arguments.insert(arguments.begin(), "gpuvigil");

  const pid_t pid = fork();
  if (pid == 0) {
    dup2(in.get(), STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    dup2(err.get(), STDERR_FILENO);
    if (invocation.as_nobody && geteuid() == 0 && (setgid(65534) != 0 || setuid(65534) != 0)) _exit(126);
    fexecve(program.get(), pointers_to(arguments).data(), pointers_to(environment).data());
    _exit(127);
  }
  close(ends[1]);
  // Reading to the end also shows that no helper keeps the output open.
  Ran ran;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = read(out.get(), buffer.data(), buffer.size())) > 0;)
    ran.out.append(buffer.data(), static_cast<size_t>(size));
  int status = 0;
  waitpid(pid, &status, 0);
  ran.status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  ran.err = read_whole(scratch.path("err"));
  return ran;
}

}  // namespace gpuvigil::test
