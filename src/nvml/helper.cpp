#include "nvml/helper.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "nvml/device.hpp"
#include "os/files.hpp"
#include "wire/helper.hpp"

namespace gpuvigil::nvml {
namespace {

constexpr unsigned most_gpus = 256;

DriverProblem driver_problem(const char* function, Code code) {
  using enum DriverProblem::Kind;
  DriverProblem problem{failed, {.text = describe(function, code)}};
  if (code == error_driver_not_loaded) problem.kind = not_loaded;
  if (code == error_library_not_found) problem.kind = no_library;
  if (code == error_version_mismatch) problem.kind = mismatch;
  if (code == error_gpu_is_lost || code == error_reset_required || code == error_insufficient_power)
    problem.kind = gpu_failed;
  if (missing_for(code) == Missing::no_permission) problem.kind = no_permission;
  return problem;
}

wire::Started start(const Library& api) {
  if (const Code code = api.nvmlInit_v2(); code != success)
    return {.problem = driver_problem(api.nvmlInit_v2.name, code)};
  wire::Started started;
  std::array<char, text_size + 1> version{};
  if (api.nvmlSystemGetDriverVersion(version.data(), text_size) == success) started.driver = version.data();
  if (const Code code = api.nvmlDeviceGetCount_v2(&started.gpu_count); code != success) {
    return {.driver = started.driver, .problem = driver_problem(api.nvmlDeviceGetCount_v2.name, code)};
  }
  started.gpu_count = std::min(started.gpu_count, most_gpus);
  return started;
}

Outage::Kind outage_for(Code code) {
  using enum Outage::Kind;
  if (code == error_gpu_is_lost) return lost;
  if (code == error_reset_required) return needs_reset;
  if (code == error_insufficient_power) return unpowered;
  return missing_for(code) == Missing::no_permission ? no_permission : no_handle;
}

class Helper {
 public:
  Helper(int pipe, const Library& api) : pipe_(pipe), api_(api) {}

  void add(unsigned index, const std::optional<Isolation>& isolation) {
    Worker& worker = workers_.emplace_back();
    worker.index = index;
    if (isolation) {
      worker.tracker.allows = [this, &worker, &isolation](const char* function) {
        send(worker, {}, false);
        return !isolation->left_out.contains(function);
      };
    }
    worker.thread = std::jthread([this, &worker] { read_gpu(worker); });
  }

  void report_until_done() {
    std::unique_lock lock(mutex_);
    const auto done = [this] { return std::ranges::all_of(workers_, &Worker::finished); };
    while (!changed_.wait_for(lock, std::chrono::milliseconds(100), done)) {
      for (const Worker& worker : workers_) {
        if (!worker.finished) write(worker, {});
      }
    }
  }

 private:
  struct Worker {
    unsigned index = 0;
    CallTracker tracker;
    bool finished = false;
    std::jthread thread;
  };

  void read_gpu(Worker& worker) {
    DeviceReader reader(api_, worker.tracker);
    const Code code = reader.call(api_.nvmlDeviceGetHandleByIndex_v2, worker.index, &reader.device);
    if (code != success) return send(worker, {.outage = Outage{outage_for(code), reader.evidence(code)}}, true);
    // Each part is sent as it is read, so a later hang loses none of it. The InfoROM is slow, and comes last.
    for (const auto read :
         {read_identity, read_sensors, read_memory_health, read_links, read_workloads, read_inforom}) {
      read(reader);
      derive_readings(reader.gpu);
      send(worker, std::exchange(reader.gpu, {}), read == read_inforom);
    }
  }

  void send(Worker& worker, Gpu gpu, bool finished) {
    const std::scoped_lock lock(mutex_);
    worker.finished = finished;
    write(worker, std::move(gpu));
    if (finished) changed_.notify_one();
  }

  void write(const Worker& worker, Gpu gpu) const {
    os::write_all(pipe_, wire::encode(wire::Progress{worker.index, worker.tracker.calls, worker.tracker.current.load(),
                                                     worker.finished, std::move(gpu)}));
  }

  int pipe_;
  const Library& api_;
  std::mutex mutex_;  // Guards the pipe and each `finished`.
  std::condition_variable changed_;
  std::deque<Worker> workers_;
};

}  // namespace

void run_helper(int pipe, const std::optional<Isolation>& isolation) {
  const auto api = Library::load();
  const wire::Started started =
      api ? start(*api)
          : wire::Started{.problem = DriverProblem{DriverProblem::Kind::no_library, {.text = api.error().message}}};
  os::write_all(pipe, wire::encode(started));
  if (started.problem) return;
  Helper helper(pipe, *api);
  for (unsigned index = 0; index < started.gpu_count; ++index) {
    if (!isolation || isolation->gpu == index) helper.add(index, isolation);
  }
  helper.report_until_done();
}

}  // namespace gpuvigil::nvml
