#pragma once

#include <filesystem>
#include <optional>

#include "agent/options.hpp"
#include "agent/watch.hpp"
#include "engine/summariser.hpp"
#include "stragglers/pace_gatherer.hpp"
#include "uplink/link.hpp"
#include "uplink/outbox.hpp"

namespace gpuvigil::agent {

struct Identity {
  std::string secret;
  std::string credential;  // Empty until the node has joined.
};

// The file has three lines: the node's name, its secret and its credential. None if it is damaged or another node's.
std::optional<Identity> parse_identity(std::string_view text, std::string_view node);

// Tells a hub what the watch sees, and keeps the node's credential in the data directory.
class Reporter {
 public:
  // `spool_shrank` runs when the hub has stored findings. All arguments must outlive it.
  Reporter(net::Loop& loop, const os::Clock& clock, const AgentOptions& options, const Watch& watch,
           std::vector<Unsent> unsent, const Say& say, std::function<void()> spool_shrank);

  // After each of the watch's steps.
  void note(const engine::Changes& changes);

  uplink::DocumentQueue& topologies() { return outbox_.topologies(); }
  uplink::DocumentQueue& diagnostics() { return outbox_.diagnostics(); }
  void send_soon() { link_->send_soon(); }

  // The commands that the node's configuration allows now.
  unsigned allows() const;

  // It gets each reply, and the real uptime of the report that this answers.
  void on_reply(std::function<void(const HubReply&, double asked)> take) { take_reply_ = std::move(take); }
  void answer(CommandResult result);

  // To be saved with the history.
  const std::vector<Unsent>& unsent() const { return outbox_.unsent(); }

  const std::string& problem() const { return link_->problem().empty() ? saving_problem_ : link_->problem(); }

 private:
  void load_identity();
  void save_identity();

  const os::Clock& clock_;
  const AgentOptions& options_;
  const Watch& watch_;
  engine::Summariser summariser_;
  stragglers::PaceGatherer pace_;
  uplink::Outbox outbox_;
  Identity identity_;
  std::string saving_problem_;
  bool noted_ = false;
  double asked_ = 0;
  std::function<void(const HubReply&, double)> take_reply_;
  std::optional<uplink::Link> link_;
};

}  // namespace gpuvigil::agent
