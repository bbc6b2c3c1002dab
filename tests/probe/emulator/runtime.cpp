// CUDA's runtime, as far as the probe uses it: three small GPUs, of which the first two are peers. All work is done at
// once. The environment sets the scene:
//   EMULATED_CAPABILITY   90 for 9.0
//   EMULATED_FAILURE      A function's name, or direct_copy for a copy between peers, a space, and the error it returns
//   EMULATED_FLIP         The word that has a bit flipped before each check or comparison
#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <cstdlib>
#include <map>
#include <set>
#include <string_view>

#include "cuda/kernels.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "processor.hpp"

using emulator::require;
using namespace gpuvigil::probe;

struct CUstream_st {
  int device;
};

struct CUevent_st {
  int device;
  double time = 0;
};

namespace {

constexpr int devices = 3;
constexpr int host = -1;
constexpr std::size_t memory_bytes = 8U << 20U;

struct Allocation {
  int device;
  std::size_t bytes;
};

int current = 0;
std::map<const char*, Allocation> allocations;
std::map<std::pair<int, const void*>, unsigned> shared_limits;
std::set<std::pair<int, int>> peers;

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

int capability() { return gpuvigil::to_integer<int>(setting("EMULATED_CAPABILITY")).value_or(90); }

cudaError_t outcome(std::string_view function) {
  const auto parts = gpuvigil::words(setting("EMULATED_FAILURE"));
  return parts.size() == 2 && parts[0] == function ? static_cast<cudaError_t>(*gpuvigil::to_integer<int>(parts[1]))
                                                   : cudaSuccess;
}

std::size_t free_bytes() {
  std::size_t free = memory_bytes;
  for (const auto& [start, allocation] : allocations) free -= allocation.device == current ? allocation.bytes : 0;
  return free;
}

int owner(const void* pointer, std::size_t bytes) {
  const auto* start = static_cast<const char*>(pointer);
  auto found = allocations.upper_bound(start);
  require(found != allocations.begin(), "memory is allocated or pinned");
  --found;
  require(start + bytes <= found->first + found->second.bytes, "memory is used within its size");
  return found->second.device;
}

void require_own(const void* pointer, std::size_t bytes) {
  require(pointer == nullptr || owner(pointer, bytes) == current, "a kernel uses its own device's memory");
}

void require_current(cudaStream_t stream) { require(stream->device == current, "a stream's device is current"); }

template <typename Argument>
bool is(const void* function, const Kernel<Argument>& kernel) {
  return function == reinterpret_cast<const void*>(kernel.function);
}

std::function<void()> bound(const void* function, const void* argument) {
  for (const auto* kernel : {&plain_kernel, &wmma_kernel, &wgmma_kernel}) {
    if (!is(function, *kernel)) continue;
    const auto product = *static_cast<const Product*>(argument);
    const auto [rows, columns, depth] = product.shape;
    require_own(product.a, std::size_t{2} * rows * depth);
    require_own(product.b, std::size_t{2} * columns * depth);
    require_own(product.c, sizeof(float) * rows * columns);
    return [=] { kernel->function(product); };
  }
  const auto sweep = *static_cast<const Sweep*>(argument);
  require_own(sweep.to, sweep.words * sizeof(Word));
  require_own(sweep.from, sweep.words * sizeof(Word));
  if (const auto flip = gpuvigil::to_integer<std::size_t>(setting("EMULATED_FLIP")); flip && *flip < sweep.words) {
    if (is(function, check_kernel)) const_cast<Word*>(sweep.from)[*flip] ^= Word{1} << 40U;
    if (is(function, compare_kernel)) sweep.to[*flip] ^= Word{1} << 40U;
  }
  return [=] { reinterpret_cast<void (*)(Sweep)>(const_cast<void*>(function))(sweep); };
}

}  // namespace

const char* cudaGetErrorString(cudaError_t) { return "an emulated error"; }
const char* cudaGetErrorName(cudaError_t) { return "emulated"; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = 12040;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = devices;
  return outcome(__func__);
}

cudaError_t cudaSetDevice(int device) {
  current = device;
  return outcome(__func__);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* gpu, int device) {
  *gpu = {.name = "Emulated"};
  memset(&gpu->uuid, 0xa0 + device, sizeof gpu->uuid);
  gpu->major = capability() / 10;
  gpu->minor = capability() % 10;
  gpu->multiProcessorCount = 1;
  gpu->totalGlobalMem = memory_bytes;
  gpu->l2CacheSize = 4096;
  gpu->memoryBusWidth = 5120;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* kilohertz, cudaDeviceAttr clock, int) {
  *kilohertz = clock == cudaDevAttrMemoryClockRate ? 2'619'000 : 2'000'000;
  return outcome(__func__);
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = free_bytes();
  *total = memory_bytes;
  return cudaSuccess;
}

// It ends at a page that must not be touched.
cudaError_t cudaMalloc(void** pointer, std::size_t bytes) {
  if (bytes > free_bytes()) return cudaErrorMemoryAllocation;
  constexpr std::size_t page = 64U << 10U;
  const std::size_t rounded = (bytes + page - 1) / page * page;
  auto* pages = static_cast<char*>(mmap(nullptr, rounded + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages, rounded, PROT_READ | PROT_WRITE);
  *pointer = memset(pages + rounded - bytes, 0x55, bytes);
  allocations[pages + rounded - bytes] = {current, bytes};
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  require(allocations.erase(static_cast<char*>(pointer)) == 1, "memory is freed once");
  return cudaSuccess;
}

cudaError_t cudaHostRegister(void* pointer, std::size_t bytes, unsigned) {
  allocations[static_cast<char*>(pointer)] = {host, bytes};
  return outcome(__func__);
}

cudaError_t cudaHostUnregister(void* pointer) { return cudaFree(pointer); }

cudaError_t cudaMemsetAsync(void* pointer, int value, std::size_t bytes, cudaStream_t stream) {
  require_current(stream);
  require_own(pointer, bytes);
  memset(pointer, value, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  require_current(stream);
  const int sender = owner(from, bytes);
  const int receiver = kind == cudaMemcpyDeviceToHost ? host : owner(to, bytes);
  require(sender == current || receiver == current, "a copy is on a stream of one of its ends");
  memcpy(to, from, bytes);
  return outcome(peers.contains({sender, receiver}) ? "direct_copy" : __func__);
}

cudaError_t cudaDeviceCanAccessPeer(int* possible, int device, int peer) {
  *possible = device + peer == 1 ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned) {
  require(current + peer == 1 && peers.emplace(current, peer).second, "peer access is enabled once, where it can be");
  return outcome(__func__);
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  require(peers.erase({current, peer}) == 1, "only enabled peer access is disabled");
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  *stream = new CUstream_st{current};
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st{current};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  require(event->device == stream->device, "an event and its stream have one device");
  event->time = gpuvigil::os::Clock::real_uptime();
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  require(start->time != 0 && end->time >= start->time, "both events were recorded, in order");
  *milliseconds = static_cast<float>(1e3 * (end->time - start->time));
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t) { return outcome(__func__); }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return outcome(__func__); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return outcome(__func__); }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, const void*) { return outcome(__func__); }

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value > (capability() == 90 ? 227 : 64) * 1024) return cudaErrorInvalidValue;
  shared_limits[{current, function}] = value;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, std::size_t shared_bytes,
                             cudaStream_t stream) {
  require_current(stream);
  require(block.x == block_threads && grid.x * grid.y != 0, "a launch has blocks of the kernel's size");
  require(shared_bytes <= std::max(48U << 10U, shared_limits[{current, function}]), "more than 48 KiB is asked for");
  emulator::run_grid(grid.x, grid.y, shared_bytes, bound(function, arguments[0]));
  return outcome(__func__);
}
