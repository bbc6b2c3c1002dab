#include "agent/reporter.hpp"

#include <fmt/core.h>

#include "model/text.hpp"
#include "os/random.hpp"

namespace gpuvigil::agent {
namespace {

constexpr const char* identity_name = "hub-credential";

}  // namespace

std::optional<Identity> parse_identity(std::string_view text, std::string_view node) {
  const auto lines = split(text, '\n');
  if (lines.size() < 3 || lines[0] != node || lines[1].size() < 32) return std::nullopt;
  return Identity{std::string(lines[1]), std::string(is_node_name(lines[2]) ? lines[2] : "")};
}

Reporter::Reporter(net::Loop& loop, const os::Clock& clock, const AgentOptions& options, const Watch& watch,
                   std::vector<Unsent> unsent, const Say& say, std::function<void()> spool_shrank)
    : clock_(clock),
      options_(options),
      watch_(watch),
      outbox_({.version = std::string(options.version),
               .settle_seconds = uplink::Outbox::settle_seconds(watch.config().health) + 2 * options.watch.interval},
              std::move(unsent)) {
  load_identity();
  uplink::Link::Hooks hooks{.joined =
                                [this, &say](const JoinReply& reply) {
                                  identity_.credential = reply.credential;
                                  save_identity();
                                  say(fmt::format("joined the hub at {} as {} in the cluster {}",
                                                  options_.hub->url.origin(), options_.watch.node_name, reply.cluster));
                                },
                            .period_ended =
                                [this] {
                                  outbox_.add_summary(summariser_.take(), clock_.uptime(), pace_.take());
                                  if (!saving_problem_.empty()) save_identity();
                                },
                            .compose = [this]() -> std::optional<HubReport> {
                              if (!noted_) return std::nullopt;
                              asked_ = os::Clock::real_uptime();
                              outbox_.commands().allow(allows());
                              return outbox_.compose(watch_.node(), watch_.history(), clock_.uptime(),
                                                     clock_.unix_time());
                            },
                            .acknowledged =
                                [this, spool_shrank = std::move(spool_shrank)](const HubReply& reply) {
                                  const size_t before = outbox_.unsent().size();
                                  const bool more = outbox_.acknowledge(reply);
                                  if (outbox_.unsent().size() < before) spool_shrank();
                                  if (take_reply_) take_reply_(reply, asked_);
                                  return more;
                                },
                            .failed =
                                [this](unsigned status) {
                                  if (status == 400 || status == 413) outbox_.forget_summaries();
                                }};
  link_.emplace(loop, *options.hub, JoinRequest{options.watch.node_name, identity_.secret}, identity_.credential,
                std::move(hooks));
}

void Reporter::note(const engine::Changes& changes) {
  noted_ = true;
  summariser_.add(watch_.node());
  pace_.add(watch_.node());
  if (outbox_.note(watch_.node(), watch_.history(), changes)) link_->send_soon();
}

unsigned Reporter::allows() const {
  using enum Command::Kind;
  const config::Config& config = watch_.config();
  return bit_of(evidence) | (config.allow_diag ? bit_of(diag) : 0) | (config.allow_reset ? bit_of(reset) : 0) |
         (config.allow_reboot ? bit_of(reboot) : 0);
}

void Reporter::answer(CommandResult result) {
  if (outbox_.commands().give(std::move(result))) link_->send_soon();
}

// Another node's file, as on a cloned disk, is not used.
void Reporter::load_identity() {
  const std::string text = os::read_file(options_.data_dir / identity_name).value_or("");
  const auto saved = parse_identity(text, options_.watch.node_name);
  identity_ = saved ? *saved : Identity{hex(os::random_bytes(32))};
  if (!saved) save_identity();
}

void Reporter::save_identity() {
  const auto path = options_.data_dir / identity_name;
  const auto saved = os::replace_file(
      path, fmt::format("{}\n{}\n{}\n", options_.watch.node_name, identity_.secret, identity_.credential), 0600);
  saving_problem_ = saved ? ""
                          : fmt::format("{} cannot be written ({}), so after a restart the hub will not know this node",
                                        path.string(), lower(saved.error().message));
}

}  // namespace gpuvigil::agent
