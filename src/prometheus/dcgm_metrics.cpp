#include "prometheus/dcgm_metrics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "model/xids.hpp"
#include "prometheus/dcgm_health.hpp"
#include "prometheus/exposition.hpp"

namespace gpuvigil::prometheus {
namespace {

using Kind = DcgmSource::Kind;

std::optional<double> reading_of(const Entity& entity, Field field) {
  const MigInstance* instance = entity.instance;
  if (instance == nullptr) return entity.gpu->value(field);
  if (info(field).gpm != 0) {
    const auto found = instance->activity.find(field);
    return found == instance->activity.end() ? std::nullopt : std::optional(found->second);
  }
  if (info(field).unit != "MiB") return entity.gpu->value(field);
  if (!instance->memory_used_mib || !instance->memory_total_mib) return std::nullopt;
  if (field == Field::memory_used_mib) return instance->memory_used_mib;
  if (field == Field::memory_total_mib) return instance->memory_total_mib;
  return field == Field::memory_free_mib ? *instance->memory_total_mib - *instance->memory_used_mib : 0;
}

// Of lines that came together, the last is the one that dcgm-exporter shows; it is often a mere Xid 45 or 154, which
// hides the fault. So the code of the GPU's worst finding goes first.
unsigned last_xid(const Gpu& gpu, const Snapshot& now) {
  for (const Finding& finding : now.history.open) {
    if (finding.rule == "xid" && finding.gpu == gpu.id)
      return static_cast<unsigned>(std::strtoul(finding.code.c_str(), nullptr, 10));
  }
  return 0;
}

bool has_decimals(const DcgmSource& source) {
  return source.kind == Kind::used_ratio ||
         (source.kind == Kind::field &&
          (info(source.field).unit == "W" || info(source.field).name.ends_with("_ratio")));
}

std::optional<double> number_of(const DcgmSource& source, const Entity& entity, const Snapshot& now) {
  const Gpu& gpu = *entity.gpu;
  switch (source.kind) {
    case Kind::field: {
      const auto value = reading_of(entity, source.field);
      if (!value) return std::nullopt;
      const double scaled = *value * info(source.field).dcgm_scale;
      return has_decimals(source) ? scaled : std::round(scaled);
    }
    case Kind::used_ratio: {
      const auto used = reading_of(entity, Field::memory_used_mib);
      const double usable = used.value_or(0) + reading_of(entity, Field::memory_free_mib).value_or(0);
      return used && usable > 0 ? std::optional(*used / usable) : std::nullopt;
    }
    case Kind::last_xid: return last_xid(gpu, now);
    case Kind::gpu_count:
      return std::ranges::count_if(now.node.gpus, [](const Gpu& each) { return each.id.index.has_value(); });
    case Kind::index: return gpu.id.index;
    case Kind::minor_number: return gpu.minor_number;
    default: return std::nullopt;
  }
}

std::string text_of(const DcgmSource& source, const Entity& entity, const Snapshot& now) {
  switch (source.kind) {
    case Kind::driver: return now.node.driver;
    case Kind::model: return entity.gpu->model;
    case Kind::uuid: return entity.gpu->id.uuid;
    case Kind::pci: return bus_id(entity.gpu->id);
    case Kind::serial: return entity.gpu->serial;
    case Kind::vbios: return entity.gpu->vbios;
    default: break;
  }
  const auto number = number_of(source, entity, now);
  return number ? fmt::format("{:.{}f}", *number, has_decimals(source) ? 6 : 0) : "";
}

// The series of one counter on one entity.
class Writer {
 public:
  Writer(Family& family, const Entity& entity, const Snapshot& now)
      : family_(family), entity_(entity), gpu_(*entity.gpu), now_(now) {
    static const Tallies::OfGpu nothing;
    const auto found = gpu_.id.pci ? now.tallies.gpus.find(*gpu_.id.pci) : now.tallies.gpus.end();
    tally_ = found == now.tallies.gpus.end() ? &nothing : &found->second;
  }

  void write(const DcgmSource& source) {
    switch (source.kind) {
      case Kind::last_xid: return write_last_xid();
      case Kind::xid_count: return write_xid_count();
      case Kind::xid_total: return write_xid_total();
      case Kind::clock_count:
      case Kind::clock_total: return write_clock_events(source.kind == Kind::clock_count);
      case Kind::health: return write_health();
      case Kind::peers: return write_peers();
      default:
        if (const auto value = number_of(source, entity_, now_)) add("", *value, has_decimals(source));
    }
  }

 private:
  void add(const std::string& extra, double value, bool decimals = false) {
    written_ = true;
    for (const std::string& holder : entity_.holders)
      family_.add(entity_.labels, extra.empty() ? holder : extra + holder, value, decimals);
  }

  void add_counted(const std::string& extra, uint64_t count) {
    if (count > 0) add(extra, static_cast<double>(count));
  }

  static std::string window_label(double seconds) {
    return label_pair("window_size_in_ms", fmt::format("{:.0f}", seconds * 1000));
  }

  void write_last_xid() {
    const unsigned code = last_xid(gpu_, now_);
    const XidInfo* known = find_xid(code);
    add(label_pair("err_code", std::to_string(code)) + label_pair("err_msg", code == 0 ? "No Error"
                                                                             : known == nullptr
                                                                                 ? "Unknown Error"
                                                                                 : "GPU " + std::string(known->what)),
        code);
  }

  void write_xid_count() {
    const std::string window = window_label(now_.tallies.xid_seconds);
    for (const auto& [code, xids] : tally_->xids)
      add_counted(window + label_pair("xid", std::to_string(code)),
                  xids.sum(now_.node.uptime, now_.tallies.xid_seconds));
    if (!written_) add(window, 0);
  }

  void write_xid_total() {
    for (const XidCount& xids : now_.logbook.counts) {
      if (xids.pci == gpu_.id.pci) add_counted(label_pair("xid", std::to_string(xids.code)), xids.count);
    }
    if (!written_) add("", 0);
  }

  void write_clock_events(bool in_window) {
    const std::string window = in_window ? window_label(now_.tallies.clock_seconds) : "";
    for (size_t bit = 0; bit < clock_event_names.size(); ++bit) {
      const Tallies::ClockEvent& event = tally_->clock_events.at(bit);
      if (event.beginnings == 0) continue;
      add_counted(label_pair("clock_event", clock_event_names.at(bit)) + window,
                  in_window ? event.samples.sum(now_.node.uptime, now_.tallies.clock_seconds) : event.beginnings);
    }
    if (!written_ && gpu_.value(Field::clock_event_reasons)) add(window, 0);
  }

  // What could not be read has not passed.
  void write_health() {
    for (const HealthWatch& watch : health_watches(gpu_.id, now_.history.open)) {
      if (watch.result > 0 || (!gpu_.stale && !gpu_.outage))
        add(fmt::format(R"(,health_error_code="{}",health_watch="{}")", watch.error, watch.name), watch.result);
    }
  }

  void write_peers() {
    constexpr std::array names{
        "OK",     "ChipsetNotSupported", "GPUNotSupported", "TopologyNotSupported", "DisabledByRegKey", "NotSupported",
        "Unknown"};
    for (const Peer& peer : gpu_.stale ? std::vector<Peer>() : gpu_.peers) {
      add(fmt::format(R"(,link_status="{}",peer_gpu="{}")", names.at(std::min<size_t>(peer.status, names.size() - 1)),
                      peer.index),
          peer.status);
    }
  }

  Family& family_;
  const Entity& entity_;
  const Gpu& gpu_;
  const Snapshot& now_;
  const Tallies::OfGpu* tally_;
  bool written_ = false;
};

}  // namespace

void write_dcgm_metrics(std::string& out, const Snapshot& now, const std::vector<Counter>& counters,
                        const Labelling& labelling) {
  std::vector<Entity> entities = entities_of(now.node, labelling, now.job_mapping);
  for (Entity& entity : entities) {
    for (const Counter& counter : counters) {
      const std::string text = counter.type == "label" ? text_of(counter.source, entity, now) : "";
      if (!text.empty()) entity.labels += label_pair(counter.name, text);
    }
  }
  for (const Counter& counter : counters) {
    if (counter.type == "label") continue;
    Family family(out, counter.name, counter.type, counter.help);
    for (const Entity& entity : entities) Writer(family, entity, now).write(counter.source);
  }
}

}  // namespace gpuvigil::prometheus
