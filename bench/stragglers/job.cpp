#include "job.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gpuvigil::bench {
namespace {

constexpr double power_exponent = 2.4;
constexpr double controller_seconds = 0.1;  // Over which a power limit is kept.
constexpr double clock_jitter = 0.024;  // Of a capped clock. generator_check.cpp holds it against a real log's figures.
constexpr double jitter_memory = 0.6;
constexpr double idle_mhz = 345;

int32_t whole(double value) { return static_cast<int32_t>(std::lrint(value)); }

// Above its idle power, for what it would draw above that at its model's full clock.
double watts_at(const Model& model, double demand, double mhz) {
  return demand * std::pow(mhz / model.boost_mhz, power_exponent);
}

double mhz_at(const Model& model, double demand, double limit_watts) {
  return model.boost_mhz * std::pow((limit_watts - model.idle_watts) / demand, 1 / power_exponent);
}

}  // namespace

double Job::Window::share(double start, double length) const {
  return (whole * length + std::clamp(to - start, 0.0, length) - std::clamp(from - start, 0.0, length)) / turns;
}

Job::Job(const Scenario& scenario) : scenario_(scenario), dice_{scenario.seed} {
  lay_out();
  add_quirk();
  if (scenario.fault) choose_culprits();
  for (Rank& rank : ranks_) settle(rank);
  begin_step();
}

void Job::apply_fault(Rank& rank, double usual_mhz, double& demand) const {
  const Fault& fault = *scenario_.fault;
  const Model& model = *rank.model;
  const double target = usual_mhz * (1 - fault.deficit);
  const auto hold = [&](uint32_t reasons) {
    rank.held_by = reasons;
    // The hardware halves the clock, so a smaller deficit is a share of the time.
    if ((reasons & reason::hw_slowdown) != 0 && fault.variant && fault.deficit < 0.5) {
      rank.pulses = 2 * fault.deficit;
    } else {
      rank.ceiling_mhz = target;
    }
  };
  switch (fault.cause) {
    case Cause::unexplained_clock: hold(0); break;
    case Cause::sw_thermal: hold(reason::sw_thermal); break;
    case Cause::hw_thermal: hold(reason::hw_slowdown | reason::hw_thermal); break;
    case Cause::power_brake: hold(reason::hw_slowdown | reason::power_brake); break;
    case Cause::hw_slowdown: hold(reason::hw_slowdown); break;
    case Cause::applications_clock:
      hold(reason::set_clocks);
      if (!fault.variant && model.applications_mhz > 0) rank.sample.applications_mhz = 15 * whole(target / 15);
      break;
    case Cause::power_limit: rank.sample.limit_watts = whole(model.idle_watts + watts_at(model, demand, target)); break;
    case Cause::power_cap: demand = (rank.sample.limit_watts - model.idle_watts) / watts_at(model, 1, target); break;
    case Cause::long_compute:
      // The same energy, over a longer time.
      rank.drag /= 1 - fault.deficit;
      demand *= 1 - fault.deficit;
      break;
    default: break;
  }
}

void Job::settle(Rank& rank) const {
  const Model& model = *rank.model;
  const double load = scenario_.load * (evaluating_ ? 0.6 : 1);
  const double usual_demand = (load * model.limit_watts - model.idle_watts) * rank.intensity;
  double demand = usual_demand * rank.leakage;
  rank.sample.limit_watts = whole(model.limit_watts * scenario_.limit);
  rank.sample.applications_mhz = whole(model.applications_mhz);
  rank.ceiling_mhz = rank.boost_mhz;
  rank.drag = rank.slowness;
  rank.held_by = 0;
  rank.pulses = 0;
  rank.usual_mhz = std::min(model.boost_mhz, mhz_at(model, usual_demand, rank.sample.limit_watts));
  if (faulting_ && rank.faulty) apply_fault(rank, rank.usual_mhz, demand);
  rank.cap_mhz = mhz_at(model, demand, rank.sample.limit_watts);
  rank.ceiling_watts = watts_at(model, demand, rank.ceiling_mhz);
}

void Job::begin_step() {
  const double usual = scenario_.step_seconds / (1 + collective_ + input_);
  const double deficit = faulting_ ? scenario_.fault->deficit : 0;
  // Within a short turn, the time spent waiting leaves power to spend on computing.
  const double memory = controller_seconds / (controller_seconds + step_seconds_ / turns_per_step_);
  double slowest = 0;
  double slowest_sound = 0;
  for (Rank& rank : ranks_) {
    const double spare = memory * (1 - (rank.busy > 0 ? rank.busy : 1));
    rank.mhz = rank.cap_mhz * (1 + spare * (0.42 + 0.45 * spare));
    rank.watts = std::min(rank.ceiling_watts, (rank.sample.limit_watts - rank.model->idle_watts) / (1 - spare));
    const double mean_mhz = std::min(rank.mhz, rank.ceiling_mhz) * (1 - rank.pulses / 2);
    const double cycles = clock_bound_ + (1 - clock_bound_) * mean_mhz / rank.usual_mhz;
    const double noise = step_noise_ * dice_.normal();
    const double work = usual * rank.work * (1 + noise + noise * noise / 2);
    rank.compute_seconds = work * rank.drag * cycles * rank.usual_mhz / mean_mhz;
    rank.tensor = rank.intensity / (cycles * rank.drag);
    rank.late = input_ > 0 ? usual * input_ * (1 + 0.05 * dice_.normal()) : 0;
    if (rank.own_share) continue;
    slowest = std::max(slowest, rank.late + rank.compute_seconds);
    slowest_sound = std::max(slowest_sound, rank.late + (rank.faulty ? work : rank.compute_seconds));
  }
  sound_step_seconds_ = slowest_sound + usual * collective_;
  step_seconds_ = slowest + usual * collective_;
  const bool late = suffers(Cause::host);
  if (late || suffers(Cause::pcie_link) || suffers(Cause::nvlink) || suffers(Cause::infiniband))
    step_seconds_ /= 1 - deficit;
  for (Rank& rank : ranks_) {
    if (late && rank.faulty) rank.late = step_seconds_ - usual * collective_ - rank.compute_seconds;
    rank.late = rank.own_share ? 0 : rank.late / step_seconds_;
    rank.busy = rank.own_share.value_or(rank.compute_seconds / step_seconds_);
  }
}

void Job::end_step() {
  if (faulting_) {
    sound_seconds_ += sound_step_seconds_ / std::max(1.0, step_seconds_);
    slowed_seconds_ += step_seconds_ / std::max(1.0, step_seconds_);
  }
  const double stood = std::exchange(stood_seconds_, 0);
  if (!scenario_.timings) return;
  const bool timed_late = suffers(Cause::host) && scenario_.fault->variant;
  for (Rank& rank : ranks_) {
    const double compute = rank.compute_seconds + (timed_late && rank.faulty ? rank.late * step_seconds_ : 0);
    const double wait = step_seconds_ * (1 - rank.late - rank.busy) + (rank.timings.rank == 0 ? 0 : stood);
    rank.timings.steps.push_back({static_cast<uint64_t>(steps_), compute, wait});
  }
}

void Job::follow_the_script() {
  const auto& fault = scenario_.fault;
  const bool faulting = fault && time_ > fault->onset && time_ <= fault->onset + fault->seconds;
  const double left = cycle_seconds_ - std::fmod(time_, cycle_seconds_);
  const bool evaluating = scenario_.quirk == Quirk::phases && left < cycle_seconds_ / 4;
  saving_ = left < checkpoint_seconds_;
  if (faulting == faulting_ && evaluating == evaluating_) return;
  faulting_ = faulting;
  evaluating_ = evaluating;
  for (Rank& rank : ranks_) settle(rank);
  begin_step();
}

Job::Activity Job::activity(const Rank& rank, const Window& window) const {
  const double waiting = scenario_.spins ? 1 : 0;
  if (time_ < rank.starts || time_ > rank.ends) return {.loaded = false};
  if (suffers(Cause::hung)) return {.spinning = rank.faulty && scenario_.fault->variant ? 0 : waiting};
  // Every other rank tunes its kernels before the first collective.
  if (time_ < training_from_ && rank.timings.rank % 2 == 0 && time_ < rank.starts + 20) return {0.7, 0, true};
  if (time_ < training_from_ || time_ > training_until_) return {.spinning = waiting};
  if (saving_) return rank.timings.rank == 0 ? Activity{.spinning = 0.05} : Activity{.spinning = waiting};
  const double computing = window.share(rank.late, rank.busy);
  const double late = rank.late > 0 ? window.share(0, rank.late) : 0;
  return {computing, rank.own_share ? 0 : waiting * std::max(0.0, 1 - computing - late),
          window.to >= rank.late && window.to < rank.late + rank.busy};
}

void Job::read_clock(Rank& rank, const Activity& activity) {
  Sample& sample = rank.sample;
  rank.jitter = jitter_memory * rank.jitter + std::sqrt(1 - jitter_memory * jitter_memory) * dice_.normal();
  double mhz = rank.ceiling_mhz;
  sample.reasons = rank.pulses > 0 ? 0 : rank.held_by;
  // A thermal controller hunts.
  if (rank.held_by == reason::sw_thermal) mhz *= 1 + 1.5 * clock_jitter * rank.jitter;
  if (const double capped = rank.mhz * (1 + clock_jitter * rank.jitter); activity.computes_now && capped < mhz) {
    mhz = capped;
    sample.reasons |= reason::power_cap;
  }
  if (rank.dips > 0 && chance(dice_, rank.dips)) mhz = std::min(mhz, rank.model->applications_mhz);
  if (rank.warm && activity.computes_now && chance(dice_, 0.03)) sample.reasons |= reason::sw_thermal;
  if (rank.pulses > 0) {
    if (chance(dice_, 0.6)) rank.pulsing = chance(dice_, rank.pulses);
    if (rank.pulsing) {
      mhz = rank.usual_mhz / 2;
      sample.reasons = rank.held_by;
    }
  }
  if (!activity.loaded) {
    mhz = idle_mhz;
    sample.reasons = reason::idle;
  }
  sample.gauges[Sample::mhz] = 15 * whole(std::min(mhz, rank.boost_mhz) / 15);
  if (sample.reasons == 0) return;
  for (size_t i = 0; i < reason::counted.size(); ++i)
    sample.seconds_held[i] += (sample.reasons & reason::counted[i]) != 0 ? 1 : 0;
}

void Job::read_load(Rank& rank, const Activity& activity) {
  const Model& model = *rank.model;
  auto& gauges = rank.sample.gauges;
  const double noise = dice_.normal();
  const double working = rank.pulses > 0 && rank.pulsing ? rank.ceiling_watts * 0.2 : rank.watts;
  const double base = (model.idle_watts + activity.spinning * (model.spin_watts - model.idle_watts)) * rank.leakage;
  double watts = (base + activity.computing * (working + model.idle_watts - model.idle_watts * rank.leakage)) *
                 (1 + (rank.mhz < rank.ceiling_mhz ? 0.01 : 0.04) * noise);
  watts = activity.loaded ? std::min(watts, rank.sample.limit_watts * 1.02) : 0.6 * model.idle_watts;
  double heading = 30 + rank.warmth * (0.3 + 0.7 * watts / model.limit_watts) + 37 * watts / model.limit_watts;
  if (rank.faulty) {
    // It has been heating up for a minute when it first slows down.
    const Fault& fault = *scenario_.fault;
    const bool hot = time_ > fault.onset - 60 && time_ <= fault.onset + fault.seconds;
    if (hot && fault.cause == Cause::sw_thermal) heading = 87;
    if (hot && fault.cause == Cause::hw_thermal) heading = 92;
  }
  rank.celsius += (heading - rank.celsius) * (time_ == 1 && !scenario_.starts ? 1 : 0.05);
  gauges[Sample::celsius] = whole(rank.celsius);
  gauges[Sample::watts] = whole(watts);
  gauges[Sample::utilization] = whole(100 * (activity.computing + activity.spinning));
  gauges[Sample::memory_mib] = !activity.loaded ? 0 : rank.own_share ? 9000 : 14000;
  if (!scenario_.profiling) return;
  // A collective keeps about an eighth of the SMs busy.
  const double computing = activity.computing * (1 + 0.02 * noise);
  gauges[Sample::sm_activity] = whole(850 * computing + 120 * activity.spinning);
  gauges[Sample::tensor_activity] = whole(400 * scenario_.load * rank.tensor * computing);
  gauges[Sample::dram_activity] = whole(300 * computing * std::min(rank.mhz, rank.ceiling_mhz) / rank.usual_mhz);
}

bool Job::flaps_now() const { return std::fmod(time_ - scenario_.fault->onset - 1, flap_seconds_) < 3; }

void Job::read_links(Rank& rank, const Activity& activity) {
  Sample& sample = rank.sample;
  const int32_t links_before = sample.nvlinks;
  sample.pcie_generation = activity.loaded ? rank.model->pcie_generation : 1;
  sample.pcie_width = 16;
  sample.nvlinks = rank.model->nvlinks;
  // Sound links have an error now and then.
  if (chance(dice_, 2e-4))
    (chance(dice_, 0.5) ? sample.pcie_replays : sample.nvlink_errors) += whole(dice_.between(1, 8));
  if (!faulting_ || !rank.faulty) return;
  const bool flapping = scenario_.fault->variant;
  if (suffers(Cause::pcie_link) && !flapping) sample.pcie_width = scenario_.fault->deficit > 0.3 ? 4 : 8;
  if (suffers(Cause::pcie_link) && flapping && flaps_now()) {
    sample.pcie_generation = 1;
    sample.pcie_replays += whole(dice_.between(0, 40));
  }
  if (suffers(Cause::nvlink) && (!flapping || flaps_now())) {
    sample.nvlinks -= std::max(1, whole(sample.nvlinks * scenario_.fault->deficit));
    if (flapping) sample.nvlink_errors += whole(dice_.between(0, 200));
    if (flapping && sample.nvlinks < links_before) ++sample.nvlink_recoveries;
  }
}

void Job::read_ports(Node& node) {
  const auto count = [](std::optional<double>& counter, double more) { counter = counter.value_or(0) + more; };
  Port& port = node.ports[0];
  const bool was_active = std::exchange(port.active, true);
  port.gigabits_per_second = 400;
  if (chance(dice_, 1e-3)) count(port.errors, whole(dice_.between(1, 10)));
  // A sound node's link recovers once in a few days.
  if (chance(dice_, 4e-6)) count(port.downs, 1);
  if (!suffers(Cause::infiniband) || std::ranges::none_of(ranks().subspan(node.first, node.count), &Rank::faulty))
    return;
  if (!scenario_.fault->variant) {
    port.gigabits_per_second = scenario_.fault->deficit > 0.3 ? 100 : 200;
  } else if (flaps_now()) {
    port.active = false;
    count(port.downs, was_active ? 1 : 0);
    count(port.errors, whole(dice_.between(0, 40)));
  }
}

void Job::advance() {
  ++time_;
  follow_the_script();
  const double before = steps_;
  if (time_ >= training_from_ && time_ <= training_until_ && !saving_ && !suffers(Cause::hung)) {
    steps_ += 1 / step_seconds_;
  } else if (saving_) {
    ++stood_seconds_;
  }
  // Of steps shorter than a second, one stands for all in that second.
  if (std::floor(steps_) != std::floor(before)) {
    end_step();
    begin_step();
  }
  for (Node& node : nodes_) {
    const double turns = turns_per_step_ / step_seconds_;
    const double to = steps_ * turns_per_step_ + node.offset * turns;
    const double from = to - turns;
    const Window window{turns, std::floor(to) - std::floor(from), from - std::floor(from), to - std::floor(to)};
    for (Rank& rank : ranks().subspan(node.first, node.count)) {
      const Activity now = activity(rank, window);
      read_clock(rank, now);
      read_load(rank, now);
      read_links(rank, now);
    }
    read_ports(node);
    if (scenario_.quirk == Quirk::gaps && chance(dice_, 1e-3)) node.silent_until = time_ + dice_.between(10, 120);
  }
}

}  // namespace gpuvigil::bench
