#include "hub/hub.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <malloc.h>
#include <sys/file.h>

#include <csignal>

#include "host/machine.hpp"
#include "hub/api.hpp"
#include "hub/jobs.hpp"
#include "hub/notifier.hpp"
#include "hub/repairs.hpp"
#include "hub/schedulers.hpp"
#include "hub/scraper.hpp"
#include "hub/settings_trial.hpp"
#include "hub/surveyor.hpp"
#include "hub/upkeep.hpp"
#include "net/listen_address.hpp"
#include "report/model_json.hpp"

namespace gpuvigil::hub {
namespace {

// Descriptors that are no connections.
constexpr size_t spare_files = 256;
constexpr double parting_seconds = 20;
constexpr uint64_t unalarming_retry_seconds = 60;

Result<os::Fd> lock(const std::filesystem::path& data_dir) {
  std::error_code error;
  std::filesystem::create_directories(data_dir, error);
  os::Fd file(::open((data_dir / "hub.lock").c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file)
    return fail(fmt::format("{} cannot be used: {}. Pass another --data-dir", data_dir.string(),
                            lower(error ? error.message() : os::last_error())));
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return fail(fmt::format("another hub is running with {}. Stop it, or pass another --data-dir", data_dir.string()));
  return file;
}

Result<net::Tls> tls_of(const config::HubSettings& settings) {
  if (const auto paired = check_tls_pair(settings); !paired) return std::unexpected(paired.error());
  return settings.tls_key.empty() ? net::Tls() : net::server_tls(settings.tls_certificate, settings.tls_key);
}

class RunningHub final : public Hub {
 public:
  RunningHub(HubOptions options, config::Config config) : options_(std::move(options)), config_(std::move(config)) {}

  Result<void> start() {
    const auto tls = tls_of(config_.hub);
    if (!tls) return std::unexpected(tls.error());
    if (auto opened = open_storage(); !opened) return opened;
    auto listener = net::listen_tcp(config_.hub.listen);
    if (!listener)
      return fail(fmt::format("cannot listen on {}: {}. Pass another address with --listen", config_.hub.listen,
                              lower(listener.error().message)));
    name_urls(listener->address, *tls != nullptr);
    if (auto loaded = load(); !loaded) return loaded;
    intake_.emplace(*fleet_, *ledger_, clock_, config_.hub, config_.health,
                    [this](const Node& node, const store::TakenTopology& added) { events_.publish(node, added); });
    auto reading = store::open(options_.data_dir, store::Database::Mode::reading);
    if (!reading) return std::unexpected(reading.error());
    surveyor_.emplace(loop_, *fleet_, std::move(*reading));
    upkeep_.emplace(*fleet_, *ledger_, clock_, config_.hub);
    scraper_.emplace(loop_, *fleet_, *ledger_, *intake_, clock_, config_.hub);
    if (auto configured = scraper_->configure(config_.hub.scrape, config_.health); !configured) return configured;
    schedulers_.emplace(loop_, *fleet_, clock_);
    if (auto configured = schedulers_->configure(config_.hub.schedulers, config_.health); !configured)
      return configured;
    if (auto begun = begin_repairs(); !begun) return begun;
    parts_.emplace(
        loop_, clock_, config_.hub, *fleet_, *ledger_, *intake_, events_, *archive_, [this] { return problems(); },
        [this] { return describe(); }, config_.health, *pools_, *jobs_, *surveyor_, *repairs_);
    gate_.emplace(*parts_);
    net::HttpServer::Service service = make_service(*parts_, *gate_);
    service.tls = *tls;
    const size_t files = os::allow_most_files();
    service.most_connections = most_connections_ =
        std::min(static_cast<size_t>(config_.hub.most_connections),
                 files - std::min(files / 2, spare_files + scraper_->targets()));
    server_.emplace(loop_, std::move(listener->socket), std::move(service));
    signals_ =
        loop_.on_signals({SIGTERM, SIGINT, SIGHUP}, [this](int signal) { signal == SIGHUP ? reload() : loop_.stop(); });
    return {};
  }

  const std::string& url() const override { return url_; }

  std::string sign_in_code(std::string token) override { return gate_->make_code(std::move(token)); }

  void stop() override {
    loop_.defer([this] {
      if (server_) loop_.stop();
    });
  }

  void serve() override {
    {
      const auto judging = loop_.every(Jobs::tend_seconds, [this] { jobs_->tend(); });
      const auto often = loop_.every(0.25, [this] { tend_often(); });
      const auto each_second = loop_.every(1, [this] { tend_each_second(); });
      // A burst of reports or a large answer takes megabytes for a moment, which the allocator would keep.
      const auto trimming = loop_.every(60, [] { malloc_trim(0); });
      loop_.run();
    }
    server_.reset();
    upkeep_->finish();
    jobs_->finish();
    bool flushed = false;
    archive_->flush([&flushed] { flushed = true; });
    const auto patience = loop_.after(parting_seconds, [this] { loop_.stop(); });
    const auto waiting = loop_.every(0.01, [&] {
      if (flushed && ledger_->idle()) loop_.stop();
    });
    loop_.run();
    if (const telemetry::Figures last = archive_->figures(); last.retrying_seconds)
      options_.say(last.problem + ". The history that was waiting for it is lost");
  }

 private:
  // History is opened first, since on a full disk it makes the room that the database needs.
  Result<void> open_storage() {
    if (auto vetted = store::vet(options_.data_dir); !vetted) return vetted;
    auto locked = lock(options_.data_dir);
    if (!locked) return std::unexpected(locked.error());
    lock_ = std::move(*locked);
    auto archive = telemetry::Archive::open(loop_, options_.data_dir, config_.hub.history);
    if (!archive) return std::unexpected(archive.error());
    archive_ = std::move(*archive);
    const Ledger::MakeRoom make_room = [this](auto done) { archive_->shed(std::move(done)); };
    auto ledger = Ledger::open(loop_, options_.data_dir, make_room);
    if (!ledger && sqlite::is_full(ledger.error())) {
      make_room([this] { loop_.stop(); });
      loop_.run();
      ledger = Ledger::open(loop_, options_.data_dir, make_room);
    }
    if (!ledger) return std::unexpected(ledger.error());
    ledger_ = std::move(*ledger);
    return {};
  }

  void name_urls(const std::string& address, bool tls) {
    const net::ListenAddress own = net::parse_listen_address(address).value();
    url_ = (tls ? "https://" : "http://") + own.reached_at(host::host_name());
    if (config_.hub.public_url.empty()) config_.hub.public_url = url_;
    if (!tls && !net::Url{own.host}.is_loopback())
      options_.say("without TLS, tokens cross the network unencrypted. Pass --tls-cert and --tls-key");
  }

  Result<void> unreadable(const Error& error) const {
    return fail(
        fmt::format("{} cannot be read: {}", (options_.data_dir / store::database_name).string(), error.message));
  }

  Result<void> load() {
    fleet_.emplace(*archive_, config_.health,
                   Fleet::Hooks{[this](const store::StoredFinding& finding) {
                                  events_.publish(finding, fleet_->find(finding.node_id).get(), clock_.unix_time());
                                  notifier_->update(finding);
                                },
                                [this](const Node& node) {
                                  pools_->touch();
                                  events_.publish(node);
                                }});
    jobs_.emplace(*fleet_, *ledger_, clock_, config_.hub, config_.health);
    Result<void> routed;
    store::Database& database = ledger_->direct();
    const auto loaded = database.attempt([&] {
      fleet_->load(store::load_nodes(database), store::open_findings(database), clock_.uptime(), clock_.unix_time());
      for (const auto& [id, mark] : store::load_topology_marks(database)) {
        if (const NodePtr node = fleet_->find(id)) node->topology = mark;
      }
      for (const auto& [id, mark] : store::load_diag_marks(database)) {
        if (const NodePtr node = fleet_->find(id)) node->diagnostics = mark;
      }
      jobs_->resume();
      pools_.emplace(*fleet_, *ledger_, clock_, store::load_definitions(database), [this] { events_.publish_pools(); });
      pools_->configure(config_.hub);
      notifier_.emplace(loop_, *ledger_, clock_, config_.hub.public_url, Notifier::load_told(database), options_.say);
      notifier_->set_windows(config_.hub.maintenance);
      routed = notifier_->alerter().set_routes(config_.hub.alerts);
      notifier_->resume(*fleet_);
    });
    if (!loaded) return unreadable(loaded.error());
    return routed;
  }

  Result<void> begin_repairs() {
    const auto loaded = ledger_->direct().attempt([&] {
      repairs_.emplace(loop_, *fleet_, *ledger_, *schedulers_, clock_, config_.hub,
                       [this](const repair::Repair& changed) { events_.publish(changed); });
    });
    if (!loaded) return unreadable(loaded.error());
    intake_->set_exchange([this](const Node& node, const HubReport& report, HubReply& reply) {
      repairs_->exchange(node, report, reply);
    });
    return {};
  }

  Result<void> adopt(config::Config fresh) {
    config::HubSettings& hub = fresh.hub;
    const auto tls = tls_of(hub);
    if (!tls) return std::unexpected(tls.error());
    if (hub.tls_key.empty() != config_.hub.tls_key.empty()) return fail("turning TLS on or off needs a restart");
    if (auto vetted = pools_->vet(hub); !vetted) return vetted;
    if (auto routed = notifier_->alerter().set_routes(hub.alerts); !routed) return routed;
    auto configured = schedulers_->configure(hub.schedulers, fresh.health);
    if (configured) configured = scraper_->configure(hub.scrape, fresh.health);
    if (!configured) {
      (void)notifier_->alerter().set_routes(config_.hub.alerts);
      (void)schedulers_->configure(config_.hub.schedulers, config_.health);
      return configured;
    }
    server_->set_tls(*tls);
    if (hub.public_url.empty()) hub.public_url = url_;
    const auto keep = [&](const char* name, auto config::HubSettings::* setting) {
      if (std::exchange(hub.*setting, config_.hub.*setting) != config_.hub.*setting)
        options_.say(fmt::format("the change of {} needs a restart", name));
    };
    keep("listen", &config::HubSettings::listen);
    keep("public_url", &config::HubSettings::public_url);
    keep("most_connections", &config::HubSettings::most_connections);
    keep("[history]", &config::HubSettings::history);
    config_ = std::move(fresh);
    notifier_->set_windows(config_.hub.maintenance);
    pools_->configure(config_.hub);
    return {};
  }

  void reload() {
    if (!server_) return;
    auto fresh = options_.load_config();
    const auto adopted = fresh ? adopt(std::move(*fresh)) : std::unexpected(fresh.error());
    reload_problem_ = adopted ? "" : adopted.error().message + ". The old settings stay in force";
    if (adopted) options_.say("reloaded the configuration and the certificate");
  }

  void tend_often() {
    scraper_->tend();
    const bool passing = history_.retrying_seconds && *history_.retrying_seconds < unalarming_retry_seconds;
    notifier_->tend(ledger_->problem(), passing ? "" : history_.problem);
  }

  void tend_each_second() {
    server_->expire();
    ledger_->tend();
    schedulers_->tend();
    // A guest's seat follows the load.
    if (!config_.hub.schedulers.empty()) pools_->touch();
    upkeep_->tend();
    repairs_->tend();
    notifier_->tell_of_repairs(repairs_->tripped(), repairs_->for_people());
    notifier_->follow_windows(*fleet_, repairs_->rebooting());
    archive_->tend(clock_.unix_time());
    history_ = archive_->figures();
    events_.tend([this](const std::string& hash) { return gate_->scope_of(hash); });
    const std::vector<std::string> now = own_problems();
    for (const std::string& problem : now) {
      if (std::ranges::count(said_, problem) == 0) options_.say(problem);
    }
    if (now.empty() && !said_.empty()) options_.say("all of the hub works again");
    said_ = now;
  }

  std::vector<std::string> own_problems() const {
    std::vector<std::string> all{ledger_->problem(), history_.problem, reload_problem_};
    if (server_ && server_->connections() >= most_connections_)
      all.push_back(
          fmt::format("the hub has all the {} connections that it may. Raise most_connections, and its limit "
                      "on open files",
                      most_connections_));
    all.insert(all.end(), scraper_->problems().begin(), scraper_->problems().end());
    std::ranges::move(schedulers_->problems(), std::back_inserter(all));
    std::erase(all, "");
    return all;
  }

  // Routes tell the log of their own.
  std::vector<std::string> problems() {
    std::vector<std::string> all = own_problems();
    if (const std::string why = repairs_->tripped(); !why.empty())
      all.push_back("no repair begins by itself until gpuvigil repair resume, since a breaker has tripped in " + why);
    for (const alerts::RouteHealth& route : notifier_->alerter().health()) {
      if (!route.problem.empty()) all.push_back(fmt::format("the alert route {} fails: {}", route.name, route.problem));
    }
    return all;
  }

  json::object describe() {
    const telemetry::Figures history = archive_->figures();
    const auto route_json = [](const alerts::RouteHealth& route) {
      return json::object{{"name", route.name},
                          {"kind", alerts::kind_names.at(static_cast<size_t>(route.kind))},
                          {"delivered", route.delivered},
                          {"failed", route.failed},
                          {"problem", report::text(route.problem)}};
    };
    return {{"version", options_.version},
            {"started", report::time_json(started_)},
            {"problems", report::array_of(problems(), report::text)},
            {"connections", server_->connections()},
            {"most_connections", most_connections_},
            {"reports", intake_->reports()},
            {"scrape_targets", scraper_->targets()},
            {"schedulers", schedulers_->describe()},
            {"history", json::object{{"bytes", history.bytes},
                                     {"values_written", history.values_written},
                                     {"bytes_written", history.bytes_written},
                                     {"values_dropped", history.values_dropped},
                                     {"remote_values_sent", history.remote_values_sent},
                                     {"remote_values_dropped", history.remote_values_dropped},
                                     {"remote_retries", history.remote_retries}}},
            {"alert_routes", report::array_of(notifier_->alerter().health(), route_json)}};
  }

  HubOptions options_;
  config::Config config_;
  os::Clock clock_;
  double started_ = clock_.unix_time();
  os::Fd lock_;
  net::Loop loop_;
  std::unique_ptr<telemetry::Archive> archive_;
  std::unique_ptr<Ledger> ledger_;
  Events events_;
  std::optional<Fleet> fleet_;
  std::optional<Jobs> jobs_;
  std::optional<Pools> pools_;
  std::optional<Notifier> notifier_;
  std::optional<Intake> intake_;
  std::optional<Upkeep> upkeep_;
  std::optional<Scraper> scraper_;
  std::optional<Schedulers> schedulers_;
  std::optional<Repairs> repairs_;
  std::optional<Surveyor> surveyor_;
  std::optional<Parts> parts_;
  std::optional<Gate> gate_;
  std::optional<net::HttpServer> server_;
  net::Loop::Subscription signals_;
  std::string url_;
  size_t most_connections_ = 0;
  telemetry::Figures history_;
  std::string reload_problem_;
  std::vector<std::string> said_;
};

}  // namespace

Result<std::unique_ptr<Hub>> Hub::open(HubOptions options) {
  auto config = options.load_config();
  if (!config) return std::unexpected(config.error());
  auto hub = std::make_unique<RunningHub>(std::move(options), std::move(*config));
  if (const auto started = hub->start(); !started) return std::unexpected(started.error());
  return hub;
}

}  // namespace gpuvigil::hub
