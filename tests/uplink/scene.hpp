#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "store/findings.hpp"
#include "store/nodes.hpp"
#include "support/files.hpp"
#include "support/timeline.hpp"
#include "uplink/outbox.hpp"
#include "wire/uplink.hpp"

namespace gpuvigil::test {

inline constexpr const char* off_the_bus = "79, pid=1, name=x, GPU has fallen off the bus.";

// A node's reports on their way into the hub's database, on a fake clock, through the real encoding.
class Uplink : public testing::Test {
 protected:
  enum class Loss : uint8_t { nothing, report, reply };

  Uplink() {
    t.stepped = [this](const Observation& node, const engine::Changes& changes) {
      urgent = outbox.note(node, t.history, changes);
      ++now;
    };
    t.run(1);
  }

  std::string encoded() {
    std::string bytes = wire::encode(outbox.compose(t.node, t.history, t.node.uptime, t.node.time));
    EXPECT_LE(bytes.size(), largest_report);
    return bytes;
  }

  HubReport compose() { return wire::decode_report(encoded()).value(); }

  // Gives how many stored findings changed.
  size_t take(const HubReport& report) {
    store::Tidings tidings{node_id, report.run, now, 0, report.findings};
    if (report.caught_up && report.settled) tidings.only_open = report.open;
    return store::take_findings(database, tidings).size();
  }

  void report(Loss loss = Loss::nothing) {
    for (bool more = true; more;) {
      const HubReport sent = compose();
      if (loss != Loss::report) take(sent);
      more = loss == Loss::nothing && outbox.acknowledge({});
    }
  }

  // Oldest first.
  std::vector<store::StoredFinding> stored() {
    auto all = store::list_findings(database, {{.limit = 10'000}});
    std::ranges::reverse(all);
    return all;
  }

  // A critical finding that opens now, and is reset `seconds` later.
  void incident(unsigned gpu, int seconds = 1) {
    t.xid(gpu, off_the_bus);
    t.run(seconds);
    t.act(Act::Kind::reset, gpu);
  }

  Scratch scratch;
  store::Database database = store::open(scratch.path("hub"), store::Database::Mode::bulk).value();
  int64_t node_id = store::enrol(database, {.cluster = "lab", .name = "n1", .credential = "hash"})->id;
  Timeline t;
  uplink::Outbox outbox{{}};
  double now = 1.7e9;  // By the hub's clock, from which the node's is years away.
  bool urgent = false;
};

}  // namespace gpuvigil::test
