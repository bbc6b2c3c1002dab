#pragma once

#include <deque>

#include "config/hub_settings.hpp"
#include "hub/job.hpp"
#include "hub/ledger.hpp"
#include "os/clock.hpp"

namespace gpuvigil::hub {

// The running jobs. It measures what each does with its GPUs, watches it for stragglers, and stores both.
class Jobs final : public Fleet::Follower {
 public:
  static constexpr double tend_seconds = 0.05;

  Jobs(Fleet& fleet, Ledger& ledger, const os::Clock& clock, const config::HubSettings& settings,
       const health::Settings& rules);

  // Once, after the fleet is loaded.
  void resume();

  void follow(const Node& node, const Observation& observed) override;
  void take(const Node& node, double unix_time, double seconds, const NodeSummary& summary) override;

  // Judges the jobs that are due, for a few milliseconds at most.
  void tend();

  // Starts to write all that is unwritten, for a shutdown.
  void finish();

  // What is known of a job, ahead of the database.
  struct Present {
    std::vector<store::Stint> stints;
    std::optional<std::string> cannot_tell;
  };
  Present present(const std::string& cluster, const Workload& workload) const;

 private:
  using JobPtr = std::shared_ptr<Job>;

  JobPtr& job_of(const std::string& cluster, const Workload& workload);
  TenancyPtr seat(const Slot& slot, const Workload& workload, bool shared, const Observation& observed);
  void take_timings(const Node& node, double unix_time, RankSteps timings);
  void judge(const JobPtr& job, double now);
  void end_tenancies(Job& job, double now);
  JobFindings::Absence absence(const Job& job, const JobFindings::Entry& entry) const;
  void write_findings(const JobPtr& job, double stale);
  void queue(Job& job);
  void queue(const TenancyPtr& tenancy);
  void save_stints();
  void read_pasts();
  double parting_seconds() const { return std::max(3 * settings_.report_seconds, 2.0); }

  Fleet& fleet_;
  Ledger& ledger_;
  const os::Clock& clock_;
  const config::HubSettings& settings_;
  const health::Settings& rules_;
  std::map<store::WorkloadName, JobPtr> jobs_;
  std::deque<JobPtr> rota_;                                       // By when they are due.
  std::unordered_map<int64_t, std::vector<TenancyPtr>> by_node_;  // Those that have not ended.
  std::deque<TenancyPtr> unsaved_;
  std::deque<std::pair<double, TenancyPtr>> without_past_;  // With the time from which to read it.
  bool saving_ = false;
  bool reading_ = false;
  bool finishing_ = false;
};

}  // namespace gpuvigil::hub
