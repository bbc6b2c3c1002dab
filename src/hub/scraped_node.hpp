#pragma once

#include <string>
#include <string_view>

#include "engine/summariser.hpp"
#include "model/error.hpp"
#include "scheduler/view.hpp"
#include "stragglers/pace_gatherer.hpp"
#include "uplink/outbox.hpp"

namespace gpuvigil::hub {

// Does for one exporter what an agent does on its node: runs the rules on each scrape, and makes reports.
class ScrapedNode {
 public:
  // `saved` is the last memory() of an earlier run, or empty.
  ScrapedNode(const health::Settings& settings, std::string_view saved);

  // Gives the host that the scrape names, which may be none. `source` is what evidence cites. `view` may be null.
  Result<std::string> take(std::string_view text, const std::string& source, const health::Settings& settings,
                           double uptime, double unix_time, const scheduler::NodeView* view);

  // Of the last scrape. Its node is for the caller to name.
  HubReport report;

  void acknowledge(const HubReply& reply) { outbox_.acknowledge(reply); }

  // A scrape has changed what must outlast the hub. The caller resets it.
  bool has_news = false;

  // All that it remembers.
  std::string memory() const;

 private:
  void keep_earlier_xids(Observation& node);

  History history_;
  Logbook xids_;
  engine::Summariser summariser_;
  stragglers::PaceGatherer pace_;
  uplink::Outbox outbox_;
};

}  // namespace gpuvigil::hub
