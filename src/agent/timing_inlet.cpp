#include "agent/timing_inlet.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "model/text.hpp"
#include "net/unix_socket.hpp"

namespace gpuvigil::agent {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_heard = 256;
constexpr size_t most_waiting = 128;
constexpr size_t senders_for_a_gpu = 4;
constexpr size_t bytes_in_a_turn = 16384;
constexpr double seconds_between_turns = 1;  // At most. Waking for each line would cost more than all sampling.

// It tells apart the pods that all run as root. Unlike a process's cgroup, it is read without a lock that can be slow.
uint64_t pid_namespace_of(int pid) {
  struct stat about{};
  return stat(fmt::format("/proc/{}/ns/pid", pid).c_str(), &about) == 0 ? about.st_ino : 0;
}

// Leaves those with the commonest key. Of equally common ones, it is the first's.
template <typename T, typename Key>
void keep_commonest(std::vector<T>& items, Key key) {
  std::map<uint64_t, size_t> counts;
  for (const T& item : items) ++counts[key(item)];
  const uint64_t commonest =
      key(*std::ranges::max_element(items, {}, [&](const T& each) { return counts[key(each)]; }));
  std::erase_if(items, [&](const T& item) { return key(item) != commonest; });
}

}  // namespace

TimingInlet::TimingInlet(net::Loop& loop, fs::path path, double interval)
    : loop_(loop), path_(std::move(path)), interval_(interval) {}

Result<os::Fd> TimingInlet::listen() const {
  std::error_code error;
  const fs::path folder = fs::absolute(path_, error).parent_path();
  // Every user must reach it, whatever the umask.
  if (fs::create_directories(folder, error)) chmod(folder.c_str(), 0755);
  if (error) return fail(error.message());
  if (const auto status = fs::symlink_status(path_, error); fs::exists(status) && !fs::is_socket(status))
    return fail("something else is there");
  if (net::connect_unix(path_, 1) || errno == EAGAIN) return fail("another program listens there");
  auto socket = net::listen_unix(path_);
  if (socket) fcntl(socket->get(), F_SETFL, O_NONBLOCK);
  return socket;
}

void TimingInlet::tend(double uptime) {
  constexpr unsigned seldom = 30;
  if (path_.empty() || !opening_.due(seldom, uptime) || (listener_ && access(path_.c_str(), F_OK) == 0)) return;
  auto socket = listen();
  problem_ = socket ? ""
                    : fmt::format(
                          "no socket can be made at {} ({}), so training programs cannot send timings. Pass "
                          "another --timings-socket, or none",
                          path_.string(), lower(socket.error().message));
  listener_ = socket ? std::move(*socket) : os::Fd();
  accepting_ = listener_ ? loop_.when_readable(listener_.get(), [this] { accept_some(); }) : nullptr;
}

void TimingInlet::accept_some() {
  for (int turn = 0; turn < 16; ++turn) {
    os::Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    ucred peer{};
    socklen_t size = sizeof peer;
    if (!socket || getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) break;
    connections_.push_back({.socket = std::move(socket),
                            .credentials = {static_cast<unsigned>(peer.pid), peer.uid},
                            .pid_namespace = pid_namespace_of(peer.pid),
                            .stream = StepStream(figures_)});
    make_room();
  }
  if (!reading_ && interval_ > seconds_between_turns)
    reading_ = loop_.every(seconds_between_turns, [this] { read_all(); });
}

// Of those that are not heard, the user, container and process that have the most lose their oldest.
void TimingInlet::make_room() {
  using Place = std::list<Connection>::iterator;
  std::vector<Place> waiting;
  for (auto place = connections_.begin(); place != connections_.end(); ++place) {
    if (place->state != State::heard) waiting.push_back(place);
  }
  if (waiting.size() <= most_waiting) return;
  keep_commonest(waiting, [](Place each) { return each->credentials.uid; });
  keep_commonest(waiting, [](Place each) { return each->pid_namespace; });
  keep_commonest(waiting, [](Place each) { return each->credentials.pid; });
  connections_.erase(waiting.front());
  ++figures_.evictions;
}

void TimingInlet::read_all() {
  std::array<char, bytes_in_a_turn> buffer{};
  for (Connection& connection : connections_) {
    if (connection.state == State::unseen || !connection.socket) continue;
    const ssize_t size = recv(connection.socket.get(), buffer.data(), buffer.size(), 0);
    uint64_t* refusal = connection.state == State::stranger ? &figures_.strangers : &figures_.over_limit;
    if (size > 0) {
      connection.stream.add({buffer.data(), static_cast<size_t>(size)},
                            connection.state == State::heard ? nullptr : refusal);
    } else if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
      connection.socket = os::Fd();
    }
  }
}

std::set<Credentials> TimingInlet::senders() const {
  std::set<Credentials> all;
  for (const Connection& connection : connections_) all.insert(connection.credentials);
  return all;
}

void TimingInlet::admit(const Standings& standings) {
  std::map<std::string, size_t> heard_of;
  figures_.senders = 0;
  for (Connection& connection : connections_) {
    const auto found = standings.find(connection.credentials);
    if (found == standings.end()) continue;
    const std::optional<Standing>& standing = found->second;
    connection.state = standing ? State::over_limit : State::stranger;
    if (!standing || figures_.senders == most_heard || heard_of[standing->owner] >= senders_for_a_gpu * standing->gpus)
      continue;
    connection.state = State::heard;
    connection.standing = *standing;
    ++heard_of[standing->owner];
    ++figures_.senders;
  }
}

std::vector<RankSteps> TimingInlet::take(const Standings& standings, double uptime) {
  constexpr unsigned stretch = 10;
  if (!reading_) read_all();
  std::vector<RankSteps> timings;
  if (taking_.due(stretch, uptime)) {
    for (Connection& connection : connections_) {
      auto steps = connection.stream.take();
      if (!steps) continue;
      steps->job = connection.standing.job;
      steps->gpu = connection.standing.gpu;
      timings.push_back(std::move(*steps));
    }
  }
  // One that has ended counts against its owner until its steps are taken.
  connections_.remove_if([](const Connection& each) { return !each.socket && each.stream.empty(); });
  if (connections_.empty()) reading_.reset();
  admit(standings);
  return timings;
}

}  // namespace gpuvigil::agent
