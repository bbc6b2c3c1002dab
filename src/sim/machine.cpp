#include "sim/machine.hpp"

#include <fmt/core.h>

#include "formats/gatherer.hpp"
#include "formats/kernel_log.hpp"
#include "host/machine.hpp"
#include "os/random.hpp"

namespace gpuvigil::sim {
namespace {

std::string new_boot() { return hex(os::random_bytes(8)); }

}  // namespace

Machine::Machine(Place place, Bench& bench, const health::Settings& settings, uplink::Outbox::Terms terms)
    : place_(std::move(place)), bench_(bench), settings_(settings), boot_(new_boot()), outbox_(std::move(terms)) {
  const uint64_t own = Dice({place_.seed, place_.number}).next();
  for (unsigned index = 0; index < gpus_in_a_node; ++index) sensors_.emplace_back(own, index);
}

void Machine::sample(Instant now) {
  job_ = job_on(place_.seed, place_.number, place_.fleet_size, now.since_start);
  latest_.resize(gpus_in_a_node);
  for (unsigned index = 0; index < gpus_in_a_node; ++index)
    latest_[index] = sensors_[index].sample(bench_.kind, job_, faults_.at(index));
}

const Observation& Machine::observe(Instant now) {
  Observation& node = bench_.healthy;
  node.name = place_.name;
  node.boot = boot_;
  node.uptime = uptime(now);
  node.time = now.unix_time + clock_error_;
  Dice names({place_.seed}, place_.cluster + '/' + place_.name);
  const std::vector<Workload> workloads = job_ ? std::vector{job_->workload()} : std::vector<Workload>();
  for (unsigned index = 0; index < gpus_in_a_node; ++index) {
    Gpu& gpu = node.gpus[index];
    const uint64_t bits = names.next();
    gpu.id.uuid =
        fmt::format("GPU-51a1{:04x}-{:04x}-4000-8000-{:012x}", bits >> 48U, bits & 0xFFFFU, names.next() >> 16U);
    gpu.serial = fmt::format("SIM{:010}", bits % 10'000'000'000);
    for (size_t i = 0; i < summary_fields.size(); ++i) {
      if (const auto& spread = latest_[index].spreads[i])
        set_reading(gpu, summary_fields[i].field, spread->median / summary_fields[i].steps_per_unit);
    }
    const uint32_t reasons = latest_[index].reasons.value_or(0);
    set_reading(gpu, Field::clock_event_reasons, reasons);
    for (const FieldInfo& row : all_fields()) {
      if (row.reason_bit != 0) set_reading(gpu, row.field, (reasons & row.reason_bit) != 0 ? 1 : 0);
    }
    gpu.workloads = workloads;
    gpu.processes.clear();
    if (job_)
      gpu.processes.push_back({4242 + index, "python3", gpu.value(Field::memory_used_mib), std::nullopt,
                               workloads.front().user, "python3 train.py"});
  }
  if (std::ranges::all_of(faults_, [](const auto& faults) { return faults.empty(); })) return node;
  Observation& faulty = bench_.faulty = node;
  for (unsigned index = 0; index < gpus_in_a_node; ++index) {
    for (const FaultKind* fault : faults_.at(index)) {
      if (fault->change != nullptr && !faulty.gpus[index].outage) fault->change(faulty.gpus[index]);
    }
    if (faulty.gpus[index].outage) latest_[index] = {};
  }
  keeper_.settle(faulty.uptime, faulty.time, settings_);
  keeper_.confirm(faulty, faulty.uptime, settings_);
  host::add_log(faulty, keeper_.log(), {});
  return faulty;
}

void Machine::judge(Instant now) {
  const Observation& node = observe(now);
  outbox_.note(node, history_, engine::step(history_, node, settings_));
  keeper_.set_own(history_.memory.roster);
}

void Machine::pass(Instant now) {
  sample(now);
  judge(now);
  outbox_.add_summary(latest_, uptime(now));
}

void Machine::log(const std::string& message, Instant now) {
  const std::string line = fmt::format("[{:.6f}] {}", uptime(now), message);
  formats::Gatherer gathered("simulated kernel log");
  formats::KernelLog parser(Event::Boot::current);
  parser.feed({.text = line}, formats::parse_carrier_fully(line), gathered);
  parser.finish(gathered);
  for (Observation& part : gathered.parts) {
    for (Event& event : part.events) event.heard = uptime(now);
    keeper_.add_logged(std::move(part), uptime(now), settings_);
  }
}

void Machine::inject(const Injection& injection, Instant now) {
  using enum FaultKind::Scope;
  const FaultKind& kind = *injection.kind;
  if (kind.scope == clock) clock_error_ -= 86400;
  if (kind.scope == gpu && std::ranges::count(faults_.at(injection.gpu), &kind) == 0)
    faults_.at(injection.gpu).push_back(&kind);
  if (kind.scope == repair) {
    faults_ = {};
    keeper_ = engine::Bookkeeper();
    boot_ = new_boot();
    clock_error_ = 0;
    sample(now);
  }
  if (injection.xid != 0) {
    const std::string address = to_string(*bench_.healthy.gpus[injection.gpu].id.pci);
    log(fmt::format("NVRM: Xid (PCI:{}): {}, {}", address.substr(0, address.find('.')), injection.xid, kind.detail),
        now);
  }
  judge(now);
}

HubReport Machine::compose(Instant now) {
  const Observation& node = observe(now);
  return outbox_.compose(node, history_, node.uptime, node.time);
}

}  // namespace gpuvigil::sim
