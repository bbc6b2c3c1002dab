#pragma once

#include <functional>
#include <memory>

#include "agent/options.hpp"
#include "host/log_follower.hpp"
#include "net/loop.hpp"

namespace gpuvigil::agent {

// Follows the best kernel log that can be had, and says what that leaves uncovered.
class LogFeed {
 public:
  // `deliver` gets the events of each batch of new lines. `book` must outlive the feed.
  LogFeed(net::Loop& loop, const WatchOptions& options, Logbook& book, std::function<double()> uptime,
          std::function<void(Observation)> deliver);

  // Reads what has come, and tries again to open a log if it has none.
  void poll();

  bool follows() const { return follower_ != nullptr; }
  bool holds_back() const { return follower_ && follower_->holds_back(); }

  // The lines that it delivers are old ones, from another log than the one that was followed before.
  bool retells() const { return retells_; }

  // Why there is no log. Empty if there is one.
  const std::string& problem() const { return problem_; }

  // Why a file is followed in place of /dev/kmsg. Empty if none is.
  const std::string& stand_in() const { return stand_in_; }

  void add_gaps(Observation& node, bool nvml_signals_xids) const;

 private:
  void open();
  Result<void> try_source(host::LogSource source);
  void read();

  net::Loop& loop_;
  const WatchOptions& options_;
  Logbook& book_;
  std::function<double()> uptime_;
  std::function<void(Observation)> deliver_;
  std::unique_ptr<host::LogFollower> follower_;
  net::Loop::Subscription readable_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  std::string problem_;
  std::string stand_in_;
  unsigned polls_ = 0;
  bool behind_ = false;
  bool ended_ = false;
  bool retells_ = false;
};

}  // namespace gpuvigil::agent
