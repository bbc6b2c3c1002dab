#pragma once

#include <filesystem>
#include <list>

#include "agent/senders.hpp"
#include "agent/step_stream.hpp"
#include "net/loop.hpp"
#include "nvml/gpu_sampler.hpp"
#include "os/files.hpp"

namespace gpuvigil::agent {

// The socket on which any user's training process sends its steps' timings. Each connection has its own buffer in the
// kernel and its own share of the reading, so no sender can crowd out another job's.
class TimingInlet {
 public:
  // With an empty path it does nothing.
  TimingInlet(net::Loop& loop, std::filesystem::path path, double interval);

  // Call it once for each sample. It opens the socket, and again if that failed or its file has gone.
  void tend(double uptime);

  // Those whose standing is wanted. A connection's lines wait in the kernel until it has been looked for.
  std::set<Credentials> senders() const;

  // Call it once for each sample. Every 10 samples or 10 s, it gives the steps since the last time.
  std::vector<RankSteps> take(const Standings& standings, double uptime);

  // Why there is no socket.
  const std::string& problem() const { return problem_; }
  const prometheus::TimingFigures& figures() const { return figures_; }

 private:
  enum class State : uint8_t { unseen, stranger, over_limit, heard };

  struct Connection {
    os::Fd socket;  // None once it has ended.
    Credentials credentials;
    uint64_t pid_namespace = 0;
    StepStream stream;
    State state = State::unseen;
    Standing standing;  // As when it was last heard.
  };

  Result<os::Fd> listen() const;
  void accept_some();
  void make_room();
  void admit(const Standings& standings);
  void read_all();

  net::Loop& loop_;
  std::filesystem::path path_;
  double interval_;
  std::string problem_;
  prometheus::TimingFigures figures_;
  std::list<Connection> connections_;  // Oldest first.
  nvml::Cadence opening_;
  nvml::Cadence taking_;
  os::Fd listener_;
  net::Loop::Subscription accepting_;
  net::Loop::Subscription reading_;
};

}  // namespace gpuvigil::agent
