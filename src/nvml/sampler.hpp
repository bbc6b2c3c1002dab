#pragma once

#include <list>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "model/observation.hpp"
#include "os/clock.hpp"
#include "os/spawn.hpp"
#include "wire/helper.hpp"

namespace gpuvigil::nvml {

struct SamplerFigures {
  uint64_t calls = 0;  // Into NVML, about a GPU.
  uint64_t helper_starts = 0;
  size_t stuck_helpers = 0;  // Killed, and still inside the driver.
};

struct Signal {
  GpuId gpu;
  unsigned xid = 0;
};

// Samples the GPUs again and again through helper processes, and never blocks. docs/architecture.md says how it deals
// with helpers that stall or crash. One thread must make all calls.
class Sampler final : wire::HelperListener {
 public:
  // A GPU is hung when one call takes longer than `timeout` seconds. `known` are the labels that an earlier run saw in
  // this boot, which name a GPU that can no longer be opened.
  Sampler(const os::Clock& clock, double interval, double timeout, const std::vector<Gpu>& known);

  // Readable when receive() has work.
  int descriptor() const { return ready_.get(); }

  // Asks for the next sample, and mends the helpers. Call it once in each interval.
  void order();

  // True if the sample that was asked for has just become as complete as it will be.
  bool receive();

  // Has every part read in the next sample. Returns its number, for has_read().
  uint64_t read_everything() { return read_all_since_ = round_ + 1; }

  // Whether all GPUs that answer have been read in full since that sample was asked for.
  bool has_read(uint64_t round) const;

  // After a reset: gives the GPUs that were lost, hung or crashed NVML a new helper and a clean slate.
  void forgive();

  // Ends the helpers, and starts none until resume().
  void release();
  void resume();
  bool released() const { return released_; }

  // Overwrites the node's driver, driver problem, GPUs and gaps. Old readings are withheld.
  void describe(Observation& node) const;

  // Each GPU with nothing but its labels.
  std::vector<Gpu> labels() const;

  std::vector<Signal> take_signals() { return std::exchange(signals_, {}); }
  bool signals_xids() const;
  SamplerFigures figures();

 private:
  static constexpr size_t most_stuck_helpers = 3;

  struct Helper {
    os::Spawned process;
    std::vector<unsigned> gpus;  // Empty for one that reads all, until it has counted them.
    double began = 0;
    bool from_split = false;
    bool started = false;
    size_t sampled = 0;  // Its GPUs that have given a sample.
    bool ended = false;
    bool outdated = false;
    std::optional<DriverProblem> refusal;
    std::optional<wire::LeftOut> crash;
    std::string input;

    bool retired() const { return process.socket() < 0; }
  };
  struct Slot {
    Gpu gpu;
    std::optional<Outage> outage;         // Stands in place of a sample.
    std::optional<double> waiting_since;  // Real uptime of its last sign of progress, while a sample is owed.
    std::set<unsigned> waited_for;        // The GPUs whose slow calls have excused its present one.
    double fresh_until = 0;
    unsigned calls = 0;
    std::string current_call;
    uint64_t complete_round = 0;
    bool signals_xids = false;
    bool late = false;  // It owed a sample already when this one was asked for.

    // Why NVML cannot reach it, if so.
    std::optional<Outage> loss() const;
  };

  // What the helpers say, in sampler.cpp.
  void started(wire::Started started) override;
  void progressed(wire::Progress progress, const std::function<void(Gpu&)>& apply) override;
  void signalled(wire::SignalledXid xid) override;
  void crashed(const wire::LeftOut& call) override { speaker_->crash = call; }
  void outdated() override { speaker_->outdated = true; }
  void note_progress(const wire::Progress& progress);
  void set_problem(DriverProblem::Kind kind, std::string text);

  // Their lives and deaths, in supervision.cpp.
  void start_helper(std::vector<unsigned> gpus, bool from_split);
  void start_missing_helpers();
  void retire(Helper& helper);
  void retire_all(unsigned pause);
  void bury_ended();
  void note_crash(const Helper& helper);
  void discount_pause();
  void supervise(Helper& helper);
  void split(Helper& helper, unsigned suspect);
  void renew();
  void probe_lost_gpus();
  double stalled(unsigned gpu) const;

  const os::Clock& clock_;
  double interval_;
  double timeout_;
  os::Fd ready_;
  std::list<Helper> helpers_;
  std::list<os::Spawned> dying_;
  Helper* speaker_ = nullptr;  // Whose messages are being heard.
  std::vector<Slot> slots_;
  std::string driver_;
  std::optional<DriverProblem> problem_;
  std::vector<wire::LeftOut> left_out_;
  std::vector<Signal> signals_;
  SamplerFigures figures_;
  uint64_t round_ = 0;
  uint64_t read_all_since_ = 0;
  uint64_t next_start_ = 0;  // The round from which a helper that is missing may be started.
  uint64_t last_start_ = 0;
  uint64_t patient_until_ = 0;       // A round.
  std::optional<unsigned> suspect_;  // Of the last split, until it has answered or is hung.
  double last_heard_ = 0;
  bool round_open_ = false;
  bool released_ = false;
};

}  // namespace gpuvigil::nvml
