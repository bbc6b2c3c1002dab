#include "simulated_gpu.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

namespace fake {
namespace {

constexpr std::size_t memory_bytes = 4U << 20U;
constexpr std::size_t page_words = 512;

}  // namespace

SimulatedGpu* Machine::owner(const Word* address) const {
  for (const auto& gpu : gpus)
    if (gpu->owns(address)) return gpu.get();
  return nullptr;
}

SimulatedGpu::SimulatedGpu(Machine& machine, unsigned index, std::optional<unsigned> gpu_instance)
    : machine_(machine), index_(index), gpu_instance_(gpu_instance), cells_(memory_bytes / sizeof(Word)) {}

void SimulatedGpu::begin(std::string_view step) {
  scenario_ = Scenario::current(true);
  facts_ = {.nominal_gbps = gpu_instance_ ? 0.0 : 3350.0,
            .peak_tflops = number("probe_peak_tflops", 989),
            .kernels = {"fast", "plain"},
            .shape = {.rows = 24, .columns = 32, .depth = 64},
            .spare_share = 0.01,
            .block_bytes = 256U << 10U};
  fault_ = scenario_->text(index_, own("probe_fault")).value_or("");
  // By default it lies beyond what any request but `memory` uses.
  const auto cell = static_cast<std::size_t>(number("probe_fault_offset", 0x300000)) / sizeof(Word);
  stuck_ = fault_ == "stuck-bit" ? std::optional(cell) : std::nullopt;
  aliased_ = fault_ == "aliased-address" ? std::optional(cell / page_words) : std::nullopt;

  const auto event = scenario_->text(index_, own("probe_" + std::string(step)));
  if (!event) return;
  while (*event == "hang") pause();
  if (*event == "crash") {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGSEGV, SIG_DFL);
    std::raise(SIGSEGV);
  }
  std::string why = *event;
  if (step == "start" && why == "fault") why = "failed";
  if (step == "start" && why == "out-of-memory") why = "busy";
  throw Failure(why, "simulated: " + *event);
}

std::string SimulatedGpu::own(const std::string& key) const {
  const std::string of_instance = key + "_of_" + std::to_string(gpu_instance_.value_or(0));
  return gpu_instance_ && scenario_->text(index_, of_instance) ? of_instance : key;
}

double SimulatedGpu::number(const std::string& key, double otherwise, const SimulatedGpu* peer) const {
  const std::vector<Number>& values = scenario_->numbers(index_, own(key));
  const std::size_t which = peer != nullptr && values.size() > 1 ? peer->index_ : 0;
  return which < values.size() ? values[which].now() : otherwise;
}

bool SimulatedGpu::reaches(const SimulatedGpu& peer) const {
  return number("probe_p2p", number("p2p_status", 0, &peer) == 0 ? 1 : 0, &peer) != 0;
}

std::optional<Buffer> SimulatedGpu::allocate(std::size_t bytes) {
  const std::size_t words = bytes / sizeof(Word);
  const double share = std::min(number("probe_tested_share", 1), 1.0);
  if (static_cast<double>(used_ + words) > static_cast<double>(cells_.size()) * share) return std::nullopt;
  Word* const start = cells_.data() + used_;
  used_ += words;
  ++buffers_;
  const auto release = [this](Word*) {
    if (--buffers_ == 0) used_ = 0;
  };
  return Buffer{{start, release}, words};
}

Buffer SimulatedGpu::allocate_on_host(std::size_t bytes, std::optional<int> numa) {
  const std::size_t words = bytes / sizeof(Word);
  return {{new Word[words](), [](const Word* start) { delete[] start; }},
          words,
          numa.value_or(-1) >= 0 ? numa : std::nullopt};
}

std::unique_ptr<Queue> SimulatedGpu::queue(Share /*share*/) { return simulated_queue(machine_, *this); }

bool SimulatedGpu::owns(const Word* address) const {
  return !std::less()(address, cells_.data()) && std::less()(address, cells_.data() + cells_.size());
}

// An aliased page is the same cells as the page half the memory away, as if an address line were broken.
std::size_t SimulatedGpu::cell_of(const Word* address) const {
  const auto cell = static_cast<std::size_t>(address - cells_.data());
  return cell / page_words == aliased_ ? cell ^ (cells_.size() / 2) : cell;
}

Word SimulatedGpu::load(const Word* address) const {
  const std::size_t cell = cell_of(address);
  return cell == stuck_ ? cells_[cell] | Word{1} << 37U : cells_[cell];
}

void SimulatedGpu::store(const Word* address, Word word) { cells_[cell_of(address)] = word; }

}  // namespace fake
