#pragma once

#include <map>
#include <memory>

#include "hub/intake.hpp"
#include "hub/target_list.hpp"
#include "net/worker.hpp"

namespace gpuvigil::health {
struct Settings;
}

namespace gpuvigil::hub {

// Scrapes dcgm-exporters, and enrols each as a node. Parsing and the rules run on a thread of their own.
class Scraper {
 public:
  Scraper(net::Loop& loop, Fleet& fleet, Ledger& ledger, Intake& intake, const os::Clock& clock,
          const config::HubSettings& settings);
  ~Scraper();

  // Reads the files at once. After a failure the old sources stay.
  Result<void> configure(const std::vector<config::ScrapeSource>& sources, const health::Settings& rules);

  // Call it several times a second.
  void tend();

  // Of the files.
  const std::vector<std::string>& problems() const { return problems_; }
  size_t targets() const { return targets_.size(); }

 private:
  struct Target;
  using TargetPtr = std::shared_ptr<Target>;

  void adopt(TargetList::Listing listing);
  void scrape(const TargetPtr& target);
  void judge(const TargetPtr& target, std::string text);
  void save_memory(const TargetPtr& target, int64_t node_id);
  std::string name_for(const Target& target, const std::string& host);
  void deliver(const TargetPtr& target, const Result<std::string>& host);

  net::Loop& loop_;
  Fleet& fleet_;
  Ledger& ledger_;
  Intake& intake_;
  const os::Clock& clock_;
  const config::HubSettings& settings_;
  std::shared_ptr<const health::Settings> rules_;
  std::shared_ptr<TargetList> list_;
  std::map<std::string, TargetPtr> targets_;  // By URL.
  std::map<Fleet::Key, std::string> names_;   // The URL that has each name.
  std::vector<std::string> problems_;
  double listed_ = 0;
  net::Worker worker_;
};

}  // namespace gpuvigil::hub
