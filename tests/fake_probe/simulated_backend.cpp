#include <cstdlib>

#include "model/text.hpp"
#include "os/clock.hpp"
#include "simulated_gpu.hpp"

namespace fake {
namespace {

unsigned number_of(std::optional<unsigned> gpu, std::string_view key, unsigned otherwise) {
  const auto scenario = Scenario::current(true);
  const std::vector<Number>& values = scenario->numbers(gpu, key);
  return values.empty() ? otherwise : static_cast<unsigned>(values[0].base);
}

// By its index, or by the fake NVML's UUID, which holds the card. That of a MIG instance ends in two hex digits: the
// GPU's resets, and the instance's index.
std::unique_ptr<SimulatedGpu> find_gpu(Machine& machine, std::string_view name) {
  const bool mig = name.starts_with("MIG-fa4e00");
  const bool uuid = name.size() == 40 && (mig || name.starts_with("GPU-fa4e00"));
  const auto byte_at = [&](std::size_t at) { return gpuvigil::to_integer<unsigned>(name.substr(at, 2), 16); };
  const auto scenario = Scenario::current(true);
  for (unsigned gpu = 0; gpu < number_of({}, "gpus", 0); ++gpu) {
    if (uuid ? byte_at(10) != number_of(gpu, "card", gpu) : name != std::to_string(gpu)) continue;
    if (!mig) return std::make_unique<SimulatedGpu>(machine, gpu, std::nullopt);
    const std::vector<Number>& ids = scenario->numbers(gpu, "mig_instance_ids");
    if (const auto instance = byte_at(38); instance && *instance % 16 < ids.size())
      return std::make_unique<SimulatedGpu>(machine, gpu, static_cast<unsigned>(ids[*instance % 16].base));
  }
  throw Failure("no-device", "the scenario has no GPU " + std::string(name));
}

class SimulatedBackend : public Backend {
 public:
  SimulatedBackend() {
    if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
      for (const std::string_view name : gpuvigil::split(visible, ','))
        machine_.gpus.push_back(find_gpu(machine_, name));
    } else {
      for (unsigned gpu = 0; gpu < number_of({}, "gpus", 0); ++gpu)
        machine_.gpus.push_back(find_gpu(machine_, std::to_string(gpu)));
    }
    if (machine_.gpus.empty()) throw Failure("no-device", "FAKE_NVML_SCENARIO names no scenario with GPUs");
    for (const auto& gpu : machine_.gpus) gpu->begin("start");
  }

  Facts facts() const override {
    return {.name = "simulated",
            .runtime = 12090,
            .driver = static_cast<int>(number_of({}, "cuda", 12040)),
            .devices = static_cast<unsigned>(machine_.gpus.size()),
            .longest_batch = 2,
            .largest_transfer = 16U << 10U};
  }

  Device& device(unsigned index, std::string_view request) override {
    machine_.request = request;
    machine_.gpus[index]->begin(request);
    return *machine_.gpus[index];
  }

  bool connect(unsigned from, unsigned to, bool direct) override {
    device(from, "copy");
    device(to, "copy");
    machine_.direct = direct;
    const SimulatedGpu& one = *machine_.gpus[from];
    const SimulatedGpu& other = *machine_.gpus[to];
    return direct && one.reaches(other) && other.reaches(one);
  }

  // Except under stress, time leaps whenever it is asked for.
  double now() override {
    if (machine_.request != "stress") leaps_ += 0.05;
    return gpuvigil::os::Clock::real_uptime() + leaps_;
  }

 private:
  Machine machine_;
  double leaps_ = 0;
};

}  // namespace
}  // namespace fake

std::unique_ptr<gpuvigil::probe::Backend> gpuvigil::probe::open_backend() {
  return std::make_unique<fake::SimulatedBackend>();
}
