// Xid events. Each code that is added to a GPU's `xids` after it was registered is one event.
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <filesystem>

#include "call.hpp"

using namespace fake;

struct gpuvigil::nvml::OpaqueEventSet {
  int changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  std::mutex mutex;
  std::map<unsigned, size_t> delivered;  // By GPU.

  bool take(EventData& event) {
    const auto scenario = Scenario::current(true);
    const std::scoped_lock lock(mutex);
    for (auto& [gpu, count] : delivered) {
      const std::vector<Number>& codes = scenario->numbers(gpu, "xids");
      count = std::min(count, codes.size());
      if (count == codes.size()) continue;
      event = {handle_of(gpu), event_xid, static_cast<unsigned long long>(codes[count++].base), ~0U, ~0U};
      return true;
    }
    return false;
  }
};

NVML nvmlEventSetCreate(EventSet* set) {
  if (const Code fault = Call(__func__, nullptr).fault; fault != success) return fault;
  *set = new OpaqueEventSet;
  const auto folder = std::filesystem::absolute(Scenario::path()).parent_path();
  inotify_add_watch((*set)->changes, folder.c_str(), IN_CLOSE_WRITE | IN_MOVED_TO);
  return success;
}

NVML nvmlDeviceRegisterEvents(Device device, unsigned long long types, EventSet set) {
  const Call call(__func__, device);
  if (call.fault != success) return call.fault;
  const std::scoped_lock lock(set->mutex);
  if ((types & event_xid) != 0) set->delivered[*call.gpu] = call.numbers("xids").size();
  return success;
}

NVML nvmlEventSetWait_v2(EventSet set, EventData* event, unsigned milliseconds) {
  while (!set->take(*event)) {
    pollfd waiting{.fd = set->changes, .events = POLLIN};
    std::array<char, 4096> notices{};
    if (poll(&waiting, 1, static_cast<int>(milliseconds)) <= 0 ||
        read(set->changes, notices.data(), notices.size()) <= 0)
      return error_timeout;
  }
  return success;
}
