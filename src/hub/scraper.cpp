#include "hub/scraper.hpp"

#include <fmt/core.h>

#include "hub/scraped_node.hpp"
#include "net/http_client.hpp"
#include "os/random.hpp"

namespace gpuvigil::hub {
namespace {

constexpr const char* who = "the scraper";
constexpr size_t most_under_way = 1024;
constexpr size_t most_waiting_for_rules = 256;

}  // namespace

struct Scraper::Target {
  TargetList::Entry listed;
  std::string url;
  std::unique_ptr<net::HttpClient> client;
  std::shared_ptr<ScrapedNode> judged;  // The worker has it while the target is busy.
  double due = 0;
  std::string name;
  bool busy = false;
  bool save_failed = false;
};

Scraper::Scraper(net::Loop& loop, Fleet& fleet, Ledger& ledger, Intake& intake, const os::Clock& clock,
                 const config::HubSettings& settings)
    : loop_(loop), fleet_(fleet), ledger_(ledger), intake_(intake), clock_(clock), settings_(settings), worker_(loop) {}

Scraper::~Scraper() {
  // A call under way holds its target.
  for (const auto& [url, target] : targets_) target->client.reset();
}

Result<void> Scraper::configure(const std::vector<config::ScrapeSource>& sources, const health::Settings& rules) {
  // A hub that is started without its targets must not forget them. Their nodes go silent.
  if (sources.empty() && !list_) return {};
  TargetList::Listing listing;
  auto list = TargetList::open(sources, listing);
  if (!list) return std::unexpected(list.error());
  rules_ = std::make_shared<const health::Settings>(rules);
  list_ = std::make_shared<TargetList>(std::move(*list));
  adopt(std::move(listing));
  return {};
}

void Scraper::adopt(TargetList::Listing listing) {
  listed_ = clock_.uptime();
  problems_ = std::move(listing.faults);
  problems_.insert(problems_.end(), listing.absent.begin(), listing.absent.end());
  std::erase_if(targets_, [&](const auto& entry) {
    const auto now = listing.targets.find(entry.first);
    Target& target = *entry.second;
    if (now != listing.targets.end() && now->second.cluster == target.listed.cluster &&
        now->second.node == target.listed.node && now->second.tls == target.listed.tls)
      return false;
    names_.erase({target.listed.cluster, target.name});
    target.client.reset();
    return true;
  });
  // A few are scraped at once, and many over one period.
  const double spread = std::min(settings_.report_seconds, static_cast<double>(listing.targets.size()) / 100);
  std::optional<std::map<std::string, std::string>> memories;
  for (auto& [url, listed] : listing.targets) {
    if (targets_.contains(url)) continue;
    if (!memories) {
      memories.emplace();
      (void)ledger_.direct().attempt([&] { memories = store::load_memories(ledger_.direct()); });
    }
    auto client = std::make_unique<net::HttpClient>(loop_, listed.url, listed.tls);
    targets_[url] = std::make_shared<Target>(std::move(listed), url, std::move(client),
                                             std::make_shared<ScrapedNode>(*rules_, (*memories)[url]),
                                             listed_ + spread * os::random_fraction());
  }
  std::vector<NodePtr> unlisted;
  for (const auto& [key, node] : fleet_.nodes()) {
    if (node->target.empty()) continue;
    const auto found = targets_.find(node->target);
    Target* target =
        found != targets_.end() && found->second->listed.cluster == node->cluster ? found->second.get() : nullptr;
    if (target != nullptr && target->name.empty() && names_.emplace(key, target->url).second) target->name = node->name;
    if (!names_.contains(key)) unlisted.push_back(node);
  }
  // A file that cannot be read may list them.
  if (!problems_.empty()) return;
  for (const NodePtr& node : unlisted) intake_.forget(node, who, [](const auto&) {});
}

void Scraper::tend() {
  const double now = clock_.uptime();
  if (list_ && now - listed_ > settings_.report_seconds / 2) {
    listed_ = HUGE_VAL;
    worker_.ask([list = list_] { return list->read(); },
                [this, list = list_](TargetList::Listing listing) {
                  if (list == list_) adopt(std::move(listing));
                });
  }
  std::vector<TargetPtr> due;
  size_t under_way = 0;
  for (const auto& [url, target] : targets_) {
    under_way += target->busy ? 1 : 0;
    if (!target->busy && target->due <= now) due.push_back(target);
  }
  std::ranges::sort(due, {}, &Target::due);
  for (const TargetPtr& target : due) {
    if (++under_way > most_under_way || worker_.backlog() > most_waiting_for_rules) break;
    target->due = std::max(target->due + settings_.report_seconds, now + settings_.report_seconds / 2);
    scrape(target);
  }
}

void Scraper::scrape(const TargetPtr& target) {
  target->busy = true;
  target->client->send(
      {.seconds = std::max(settings_.report_seconds, 2.0)}, [this, target](Result<net::Answer> answer) {
        if (answer && answer->status == 200) return judge(target, std::move(answer->body));
        deliver(target, fail(answer ? fmt::format("it answers {}", answer->status) : answer.error().message));
      });
}

void Scraper::judge(const TargetPtr& target, std::string text) {
  const NodePtr node = fleet_.find(target->listed.cluster, target->name);
  worker_.ask([view = node ? node->scheduled : nullptr, judged = target->judged, text = std::move(text),
               source = target->listed.url.origin(), rules = rules_, uptime = clock_.uptime(),
               time = clock_.unix_time()] { return judged->take(text, source, *rules, uptime, time, view.get()); },
              [this, target](const Result<std::string>& host) { deliver(target, host); });
}

// After a failure it goes with the next scrape.
void Scraper::save_memory(const TargetPtr& target, int64_t node_id) {
  if (!std::exchange(target->judged->has_news, false) && !target->save_failed) return;
  ledger_.write([node_id, memory = target->judged->memory()](
                    store::Database& database) { store::save_memory(database, node_id, memory); },
                [target](const Result<void>& saved) { target->save_failed = !saved; });
}

// The first that no other target has: its label, the host that it names, and its address.
std::string Scraper::name_for(const Target& target, const std::string& host) {
  const net::Url& url = target.listed.url;
  std::string address = url.host;
  std::erase_if(address, [](char c) { return !is_node_name(std::string{'a', c}); });
  const std::string with_port = address + ':' + url.port;
  for (const std::string& name :
       {target.listed.node, host == "localhost" ? "" : host, url.port == "9400" ? address : "", with_port}) {
    const auto owner = names_.find({target.listed.cluster, name});
    if (is_node_name(name) && (owner == names_.end() || owner->second == target.url)) return name;
  }
  return fmt::format("{}-{:04x}", with_port, std::hash<std::string>{}(target.url) & 0xFFFFU);
}

void Scraper::deliver(const TargetPtr& target, const Result<std::string>& host) {
  if (!target->client) return;
  const std::string& cluster = target->listed.cluster;
  if (host || target->name.empty()) {
    // A node under a name that it no longer has is forgotten with the next listing.
    names_.erase({cluster, target->name});
    target->name = name_for(*target, host.value_or(""));
    names_[{cluster, target->name}] = target->url;
  }
  // An agent sees more.
  if (const NodePtr node = fleet_.find(cluster, target->name); node && node->target.empty()) {
    target->busy = false;
    return;
  }
  intake_.enrol({.cluster = cluster, .name = target->name, .target = target->url}, who,
                [this, target, host](const Granted<NodePtr>& node) {
                  if (node)
                    (*node)->scrape_problem = host ? "" : target->listed.url.origin() + ": " + host.error().message;
                  target->busy = node && host;
                  if (!target->busy) return;
                  save_memory(target, (*node)->id);
                  target->judged->report.node = target->name;
                  intake_.take(*node, std::move(target->judged->report), [target](const Granted<HubReply>& reply) {
                    if (reply) target->judged->acknowledge(*reply);
                    target->busy = false;
                  });
                });
}

}  // namespace gpuvigil::hub
