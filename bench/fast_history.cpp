// Days of simulated GPUs' summaries, up to now, written to the hub's history as fast as it takes them.
// usage: fast_history GPUS DAYS DATA_DIR [REMOTE_WRITE_URL]
#include <fmt/core.h>

#include <cstdlib>

#include "cli/commands.hpp"
#include "os/clock.hpp"
#include "sim/sensors.hpp"
#include "telemetry/samples.hpp"

namespace {

using namespace gpuvigil;

struct SimulatedGpu {
  unsigned node;
  sim::Sensors sensors;
  std::shared_ptr<telemetry::Archive::Track> track;
};

void write(net::Loop& loop, telemetry::Archive& archive, unsigned count, int64_t days) {
  std::vector<SimulatedGpu> gpus;
  for (unsigned number = 0; number < count; ++number) {
    const unsigned node = number / sim::gpus_in_a_node;
    const unsigned index = number % sim::gpus_in_a_node;
    const std::string uuid = fmt::format("GPU-51a10000-0000-4000-8000-{:012x}", number);
    gpus.push_back({node, {node, index}, archive.track({uuid, "default", fmt::format("sim-{}", node), index, true})});
  }
  const int64_t end = static_cast<int64_t>(os::Clock().unix_time()) / telemetry::hour * telemetry::hour;
  const int64_t start = end - days * telemetry::day;
  for (int64_t time = start; time < end; time += telemetry::raw_step) {
    for (SimulatedGpu& gpu : gpus) {
      const auto job = sim::job_on({1, gpu.node, count / sim::gpus_in_a_node, static_cast<double>(time - start)}, {});
      archive.add(*gpu.track, time, gpu.sensors.sample(sim::gpu_kinds().front(), job, {}, 1, false));
    }
    // Blocks end here anyway, so waiting for them cuts none short.
    if ((time + telemetry::raw_step) % telemetry::five_minutes != 0) continue;
    archive.tend(static_cast<double>(time));
    archive.flush([&] { loop.stop(); });
    loop.run();
  }
  const telemetry::Figures figures = archive.figures();
  fmt::print("{} {} {}\n", figures.values_written, figures.remote_values_sent,
             figures.values_dropped + figures.remote_values_dropped);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4 && argc != 5) return cli::give_up({"usage: fast_history GPUS DAYS DATA_DIR [REMOTE_WRITE_URL]"});
  telemetry::Settings settings{.keep_local = true};
  if (argc == 5) {
    const auto url = net::parse_url(argv[4], "/");
    if (!url) return cli::give_up(url.error());
    settings.remote_write = *url;
  }
  net::Loop loop;
  const auto archive = telemetry::Archive::open(loop, argv[3], settings);
  if (!archive) return cli::give_up(archive.error());
  write(loop, **archive, std::strtoul(argv[1], nullptr, 10), std::strtol(argv[2], nullptr, 10));
}
