#include "agent/log_feed.hpp"

#include <fmt/core.h>

#include "host/kmsg.hpp"
#include "host/machine.hpp"
#include "model/text.hpp"

namespace gpuvigil::agent {

LogFeed::LogFeed(net::Loop& loop, const WatchOptions& options, Logbook& book, std::function<double()> uptime,
                 std::function<void(Observation)> deliver)
    : loop_(loop), options_(options), book_(book), uptime_(std::move(uptime)), deliver_(std::move(deliver)) {}

Result<void> LogFeed::try_source(host::LogSource source) {
  const std::string before = book_.cursor.path;
  const std::string path = source.path;
  auto follower = host::LogFollower::open(std::move(source), book_.cursor);
  if (!follower) return fail(fmt::format("{} cannot be read ({})", path, lower(follower.error().message)));
  // Another log is read from its start, and tells all of this boot again.
  retells_ = !before.empty() && before != path;
  if (retells_) book_ = {.cursor = book_.cursor, .gpus = book_.gpus, .released_until = book_.released_until};
  follower_ = std::move(*follower);
  readable_ = loop_.when_readable(follower_->descriptor(), [this] {
    if (!behind_) read();
  });
  problem_.clear();
  return {};
}

void LogFeed::open() {
  if (!options_.kernel_log.empty()) {
    if (const auto opened = try_source({.path = options_.kernel_log}); !opened) problem_ = opened.error().message;
    return;
  }
  const auto device = try_source({.path = options_.host_root / "dev/kmsg", .records = true});
  if (device) return;
  for (const char* name : {"kern.log", "messages", "syslog"}) {
    const std::string path = options_.host_root / "var/log" / name;
    if (!try_source({.path = path, .host = options_.node_name, .boot_began = host::boot_time()})) continue;
    stand_in_ = fmt::format("{}, so {} is followed. Lines that the logger drops, or has rotated away, are not seen",
                            device.error().message, path);
    return;
  }
  problem_ = device.error().message + ", nor can a log file in " + (options_.host_root / "var/log").string();
}

void LogFeed::read() {
  if (!follower_) return;
  host::LogFollower::Batch batch = follower_->read(uptime_());
  behind_ = batch.more;
  if (!follower_->ended().empty()) {
    problem_ = fmt::format("{} can be read no further ({})", book_.cursor.path, follower_->ended());
    ended_ = true;
    readable_.reset();
    follower_.reset();
  }
  if (!batch.log.events.empty() || !batch.log.gpus.empty()) deliver_(std::move(batch.log));
  retells_ &= behind_;
  if (!behind_) return;
  loop_.defer([this, alive = std::weak_ptr(alive_)] {
    if (!alive.expired()) read();
  });
}

void LogFeed::poll() {
  constexpr unsigned retry = 5;
  if (!follower_ && !ended_ && polls_++ % retry == 0) open();
  if (!behind_) read();
}

void LogFeed::add_gaps(Observation& node, bool nvml_signals_xids) const {
  node.has_kernel_log = follows();
  if (!stand_in_.empty()) node.gaps.push_back({"xid", stand_in_});
  if (book_.cursor.overruns > 0) node.gaps.push_back(host::overrun_gap());
  if (follows()) return;
  for (NotChecked& gap : host::gaps_without_log("the agent has no kernel log: " + problem_, "")) {
    if (gap.rule == "xid" && nvml_signals_xids)
      gap.why += ". NVML's events tell of most Xids, without their detail, and can miss 62, 79, 119 and 120";
    node.gaps.push_back(std::move(gap));
  }
}

}  // namespace gpuvigil::agent
