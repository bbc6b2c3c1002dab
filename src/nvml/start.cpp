#include "nvml/start.hpp"

#include <algorithm>

namespace gpuvigil::nvml {
namespace {

constexpr unsigned most_gpus = 256;

DriverProblem driver_problem(const char* function, Code code) {
  using enum DriverProblem::Kind;
  DriverProblem problem{failed, nvml_evidence(describe(function, code))};
  if (code == error_driver_not_loaded) problem.kind = not_loaded;
  if (code == error_library_not_found) problem.kind = no_library;
  if (code == error_version_mismatch) problem.kind = mismatch;
  if (code == error_gpu_is_lost || code == error_reset_required || code == error_insufficient_power)
    problem.kind = gpu_failed;
  if (missing_for(code) == Missing::no_permission) problem.kind = no_permission;
  return problem;
}

}  // namespace

wire::Started start(const Result<Library>& api) {
  if (!api) return {.problem = DriverProblem{DriverProblem::Kind::no_library, nvml_evidence(api.error().message)}};
  if (const Code code = api->nvmlInit_v2(); code != success)
    return {.problem = driver_problem(api->nvmlInit_v2.name, code)};
  return describe_driver(*api);
}

wire::Started describe_driver(const Library& api) {
  wire::Started started;
  std::array<char, text_size + 1> version{};
  if (api.nvmlSystemGetDriverVersion(version.data(), text_size) == success) started.driver = version.data();
  if (const Code code = api.nvmlDeviceGetCount_v2(&started.gpu_count); code != success) {
    return {.driver = started.driver, .problem = driver_problem(api.nvmlDeviceGetCount_v2.name, code)};
  }
  started.gpu_count = std::min(started.gpu_count, most_gpus);
  return started;
}

}  // namespace gpuvigil::nvml
