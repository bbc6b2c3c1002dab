#pragma once

#include "config/hub_settings.hpp"
#include "hub/fleet.hpp"
#include "hub/ledger.hpp"
#include "os/clock.hpp"

namespace gpuvigil::hub {

// What the hub does by the clock: it notices silence and conflicts, and writes what nobody waits for. Those writes go a
// few at a time, so that no finding waits long behind them.
class Upkeep {
 public:
  Upkeep(Fleet& fleet, Ledger& ledger, const os::Clock& clock, const config::HubSettings& settings);

  // Call it every second or more often.
  void tend();

  // Starts to write all that is unwritten, for a shutdown.
  void finish();

 private:
  void notice_silence();
  void raise_own_findings();
  void gather_changed_nodes();
  void save_changed_nodes();
  void save_last_seen();
  void gather_gpu_time();
  void save_gpu_time();
  void prune();

  Fleet& fleet_;
  Ledger& ledger_;
  const os::Clock& clock_;
  const config::HubSettings& settings_;
  double last_tended_;
  double listening_since_;
  double last_seen_saved_;
  double pruned_ = -HUGE_VAL;
  std::vector<NodePtr> unsaved_;
  std::map<store::WorkloadName, store::GpuTime> gpu_time_;
  double gpu_time_gathered_ = 0;
  bool saving_gpu_time_ = false;
  bool raising_ = false;
  bool saving_ = false;
};

}  // namespace gpuvigil::hub
