#include "host/kmsg.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "host/log_follower.hpp"
#include "model/text.hpp"

namespace gpuvigil::host {
namespace {

constexpr const char* journal_command = "journalctl -k -b | gpuvigil check --kernel-log -";

void add_batch(Observation& node, Observation batch) {
  constexpr size_t most_events = 2048;
  for (Event& event : std::exchange(batch.events, {})) {
    const auto known = std::ranges::find(node.events, event.key, &Event::key);
    if (known != node.events.end()) {
      add_repeats(*known, event);
    } else if (node.events.size() < most_events) {
      node.events.push_back(std::move(event));
    } else {
      batch.gaps = {{"xid", "the log has more than 2048 different GPU events in one boot"}};
    }
  }
  merge(node, std::move(batch));
}

}  // namespace

std::vector<NotChecked> gaps_without_log(const std::string& why, const std::string& how) {
  std::vector<NotChecked> gaps;
  for (const char* rule : {"xid", "sxid", "gpu-init", "pcie-aer"}) gaps.push_back({rule, why, how});
  return gaps;
}

NotChecked overrun_gap() {
  return {"xid", "the kernel overwrote lines of this boot's log before the agent read them", journal_command};
}

Observation read_kmsg(const std::filesystem::path& device) {
  LogCursor cursor;
  const auto follower = LogFollower::open({.path = device.string(), .records = true}, cursor);
  if (!follower) {
    const bool denied = errno == EPERM || errno == EACCES;
    return {.gaps = gaps_without_log(
                fmt::format("the kernel log {} cannot be read ({})", device.string(), lower(follower.error().message)),
                denied && geteuid() != 0 ? "sudo gpuvigil check" : journal_command)};
  }
  Observation node{.has_kernel_log = true};
  bool more = true;
  for (size_t turn = 0; more && turn < LogFollower::most_turns; ++turn) {
    LogFollower::Batch batch = (*follower)->read(0);
    add_batch(node, std::move(batch.log));
    more = batch.more;
  }
  if (const std::string& why = (*follower)->ended(); !why.empty() && why != LogFollower::at_end)
    node.gaps.push_back({"xid", fmt::format("{} could not be read to its end ({})", device.string(), why)});
  if (cursor.overruns > 0)
    node.gaps.push_back({"xid", "the kernel has overwritten the start of this boot's log", journal_command});
  return node;
}

}  // namespace gpuvigil::host
