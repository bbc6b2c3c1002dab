#include "formats/kernel_log.hpp"

#include <algorithm>
#include <utility>

#include "formats/driver_files.hpp"
#include "formats/gpu_builder.hpp"
#include "model/text.hpp"

namespace gpuvigil::formats {
namespace {

constexpr size_t most_distinct_events = 2048;
constexpr size_t lines_of_evidence = 3;

}  // namespace

bool KernelLog::feed(const Line& line, const LogLine& log, Output& out) {
  if (line.text == "-- Reboot --" || (line.text.starts_with("-- Boot ") && line.text.ends_with(" --"))) {
    apply(boots_.separator(), std::nullopt);
    return true;
  }
  const bool carried = log.carrier != LogLine::Carrier::none;
  const bool from_kernel = (carried || log.message.starts_with("NVRM: ")) && !log.user_space;
  // sudo logs the command, and with it the text that someone searched for.
  if (log.user_space && log.message.contains("COMMAND=")) return true;
  const Moment now = moment_of(log, line.number);
  const auto change = from_kernel ? boots_.observe(log, now) : BootTracker::Change::none;
  apply(change, now.wall);

  bool recognised = false;
  if (auto event = parse_event(log.message)) {
    event->key.user_space = log.user_space;
    if (event->ends_at_code && line.cut)
      out.warn(line.number, "the log breaks off in this line, perhaps inside the Xid's number");
    record(*event, line, log, now, out);
    recognised = true;
  } else if (const auto message = after(log.message, "NVRM: ")) {
    recognised = read_driver_line(*message, line, log, now, out);
  }
  node_.has_kernel_log |= from_kernel || recognised || log.carrier == LogLine::Carrier::dmesg;
  return carried || from_kernel || recognised;
}

bool KernelLog::read_driver_line(std::string_view message, const Line& line, const LogLine& log, const Moment& now,
                                 Output& out) {
  if (message.starts_with("loading NVIDIA")) {
    if (boot_ != Event::Boot::earlier) node_.driver = version_in_banner(message);
    // In a log known to be this boot's, the first load dates the boot for the logs that are not.
    if (boot_ == Event::Boot::current && !node_.last_boot) node_.last_boot = now.wall;
    return true;
  }
  if (const auto rest = after(message, "GPU at PCI:"); rest && message.starts_with("GPU at")) {
    last_named_ = leading_pci(*rest);
    const std::string uuid = line.cut ? "" : parse_uuid(trim(after(*rest, ": ").value_or("")));
    if (last_named_) name_gpu({.id = {.uuid = uuid, .pci = last_named_}});
    return last_named_.has_value();
  }
  if (const auto serial = after(message, "GPU Board Serial Number:"); serial && last_named_) {
    GpuBuilder builder;
    builder.gpu.id.pci = last_named_;
    builder.set_label(Label::serial, trim(*serial));
    name_gpu(builder.build());
    return true;
  }
  // At probe the driver spreads one sentence over three lines, and only the first has the address.
  if (const auto rest = after(message, "The NVIDIA GPU ")) last_named_ = leading_pci(*rest);
  if (line.cut && message.starts_with("Xid")) out.warn(line.number, "the log breaks off in this line, inside an Xid");
  if (!message.contains("fallen off the bus") || (!last_named_ && !log.message.starts_with("NVRM: "))) return false;
  record({.key = {.kind = EventKind::off_bus, .pci = last_named_, .user_space = log.user_space}}, line, log, now, out);
  return true;
}

void KernelLog::name_gpu(Gpu gpu) {
  if (boot_ != Event::Boot::earlier && node_.gpus.size() < most_gpus_per_node) merge(node_, std::move(gpu));
}

void KernelLog::record(const EventLine& event, const Line& line, const LogLine& log, const Moment& now, Output& out) {
  Events& events = boot_ == Event::Boot::earlier ? earlier_ : latest_;
  auto known = events.find(event.key);
  if (known == events.end()) {
    if (events.size() >= most_distinct_events) {
      if (!std::exchange(overflowed_, true))
        out.refuse(line.number, "the log has more than 2048 different GPU events in one boot");
      return;
    }
    known =
        events
            .emplace(
                event.key,
                Event{.key = event.key, .gpu = {.pci = event.key.pci}, .boot_began = boots_.boot_began(), .first = now})
            .first;
  }
  Event& sum = known->second;
  sum.boot = boot_ == Event::Boot::latest && log.carrier == LogLine::Carrier::dmesg ? Event::Boot::current : boot_;
  ++sum.count;
  if (!sum.last.wall || !now.wall || seconds_between(*sum.last.wall, *now.wall) >= 0) sum.last = now;
  if (sum.evidence.size() < lines_of_evidence) {
    sum.evidence.push_back(out.evidence(line));
    sum.evidence.back().time = !log.wall.empty() ? excerpt(log.wall)
                               : now.uptime      ? std::to_string(*now.uptime) + " s after boot"
                                                 : "";
  }
  const bool has_room = sum.processes.size() < most_listed_processes;
  // A line that names only a MIG instance still says whose fault it is.
  if (!event.pid && event.gpu_instance)
    note_process(sum.processes, {.name = "a process in MIG instance " + std::to_string(*event.gpu_instance),
                                 .gpu_instance = event.gpu_instance});
  if (event.pid && has_room && std::ranges::find(sum.processes, event.pid, &Process::pid) == sum.processes.end()) {
    note_process(sum.processes,
                 {.pid = event.pid, .name = excerpt(event.process_name), .gpu_instance = event.gpu_instance});
  }
}

void KernelLog::apply(BootTracker::Change change, const std::optional<WallTime>& when) {
  using enum BootTracker::Change;
  if (change == went_back) boot_ = Event::Boot::earlier;
  if (change == perhaps_rebooted && boot_ == Event::Boot::latest) {
    for (auto& [key, event] : latest_) event.boot = Event::Boot::doubtful;
  }
  if (change != rebooted) return;
  if (when && boot_ != Event::Boot::earlier && (!node_.last_boot || seconds_between(*node_.last_boot, *when) > 0))
    node_.last_boot = when;
  // Rotated files are often joined newest first, and a boot ends nothing that happened after it.
  for (auto& [key, event] : std::exchange(latest_, {})) {
    if (when && event.last.wall && seconds_between(*event.last.wall, *when) < 0) {
      latest_.emplace(key, std::move(event));
    } else {
      add_to_history(std::move(event));
    }
  }
}

void KernelLog::add_to_history(Event event) {
  event.boot = Event::Boot::earlier;
  const auto before = earlier_.find(event.key);
  if (before == earlier_.end()) {
    if (earlier_.size() < most_distinct_events) earlier_.emplace(event.key, event);
    return;
  }
  event.count += before->second.count;
  event.boots += before->second.boots;
  before->second = std::move(event);
}

bool KernelLog::nearly_full() const { return latest_.size() + 1 >= most_distinct_events; }

void KernelLog::finish(Output& out) {
  if (!node_.has_kernel_log) return;

  // An earlier boot's log says nothing of this boot.
  node_.has_kernel_log = boot_ != Event::Boot::earlier || !latest_.empty();
  for (Events* events : {&latest_, &earlier_}) {
    for (auto& [key, event] : std::exchange(*events, {})) node_.events.push_back(std::move(event));
  }
  out.emit(Format::kernel_log, std::exchange(node_, {}));
}

}  // namespace gpuvigil::formats
