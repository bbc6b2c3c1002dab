// A scrape of dcgm-exporter, in Prometheus's text format.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/exporter_workloads.hpp"
#include "formats/gpu_builder.hpp"
#include "formats/prometheus_text.hpp"
#include "formats/sample_time.hpp"
#include "formats/values.hpp"
#include "model/text.hpp"

namespace gpuvigil::formats {
namespace {

struct Host {
  std::string driver;
  std::vector<GpuBuilder> gpus;
  std::vector<Event> events;
};

class ExporterParser final : public Parser {
 public:
  bool feed(const Line& line, Output& out) override {
    if (!line.text.starts_with("DCGM_FI_") && !line.text.starts_with("DCGM_EXP_")) return false;
    const auto series = parse_series(line.text);
    if (!series || series->labels.empty() ||
        (line.cut && series->name.ends_with("_CLOCK") && too_short_for_a_clock(series->value))) {
      if (!hosts_.empty())
        out.warn(line.number, line.cut ? "the scrape breaks off in this line" : "cannot read this series");
      return false;
    }
    GpuBuilder named;
    named.set_label(Label::index, series->label({"gpu"}));
    named.set_label(Label::uuid, series->label({"UUID", "uuid"}));
    named.set_label(Label::pci, series->label({"pci_bus_id"}));
    // Switches, links and CPUs have series too.
    if (named.gpu.id.anonymous() || !series->label({"nvlink", "nvswitch"}).empty()) return true;
    const size_t hash = std::hash<std::string_view>{}(series->identity);
    if (seen_.contains(hash)) finish(out);
    seen_.insert(hash);

    Host& host = hosts_[excerpt(series->label({"Hostname", "hostname", "instance"}))];
    auto gpu =
        std::ranges::find_if(host.gpus, [&](const GpuBuilder& known) { return same_gpu(known.gpu.id, named.gpu.id); });
    if (gpu == host.gpus.end()) {
      if (host.gpus.size() > most_gpus_per_node) return true;
      gpu = host.gpus.insert(gpu, std::move(named));
    }
    read_labels(*series, host, *gpu);
    if (const auto time = unix_seconds(to_double(series->timestamp).value_or(0))) {
      gpu->gpu.sampled = std::max(gpu->gpu.sampled, *time);
      out.note_time_kind(TimeKind::utc);
    }
    read_value(*series,
               {out.source(), line.number,
                excerpt(fmt::format("{}{{gpu=\"{}\"}} {}", series->name, series->label({"gpu"}), series->value))},
               host, *gpu);
    return true;
  }

  void finish(Output& out) override {
    for (auto& [name, host] : hosts_) {
      Observation sample{.name = name, .driver = host.driver, .events = std::move(host.events)};
      for (GpuBuilder& builder : host.gpus) sample.gpus.push_back(with_memory_totals(builder.build()));
      out.emit(Format::exporter, std::move(sample));
    }
    *this = {};
  }

 private:
  static void read_labels(const Series& series, Host& host, GpuBuilder& builder) {
    builder.set_label(Label::model, series.label({"modelName"}));
    builder.set_label(Label::serial, series.label({"DCGM_FI_DEV_SERIAL"}));
    builder.set_label(Label::vbios, series.label({"DCGM_FI_DEV_VBIOS_VERSION"}));
    const std::string_view driver =
        parse_version(series.label({"DCGM_FI_DRIVER_VERSION", "DCGM_FI_SYSTEM_DRIVER_VERSION"}));
    if (!driver.empty()) host.driver = driver;
    note_workloads(series, builder.gpu);
  }

  static void read_value(const Series& series, const Evidence& evidence, Host& host, GpuBuilder& builder) {
    auto value = to_double(series.value);
    if (value && is_dcgm_blank(*value)) value.reset();
    if (series.name.contains("_XID_ERROR")) {
      const auto code = series.name.starts_with("DCGM_EXP_") ? to_double(series.label({"xid"})) : value;
      if (value > 0 && code > 0 && code < 1e6) add_xid(static_cast<unsigned>(*code), evidence, host, builder.gpu.id);
      return;
    }
    const Spelling* spelling =
        find_spelling(Format::exporter, series.name.substr(std::min(series.name.size(), sizeof "DCGM_FI")));
    MigInstance* instance = instance_of(series, evidence, builder);
    if (spelling == nullptr) return;
    if (value) *value /= info(spelling->field).dcgm_scale;
    // GPUs without the sensor report zero.
    if (spelling->field == Field::memory_temperature_celsius && value == 0) value.reset();
    if (instance != nullptr && info(spelling->field).unit == "MiB") {
      if (spelling->field == Field::memory_used_mib) instance->memory_used_mib = value;
    } else if (instance == nullptr || !series.name.contains("_PROF_")) {
      builder.set(*spelling, {.value = value, .missing = Missing::unsupported, .evidence = evidence});
    }
  }

  static MigInstance* instance_of(const Series& series, const Evidence& evidence, GpuBuilder& builder) {
    const auto id = to_integer<uint8_t>(series.label({"GPU_I_ID"}));
    if (!id) return nullptr;
    builder.set(Field::mig_mode, "Enabled", evidence);
    std::vector<MigInstance>& instances = builder.gpu.mig_instances;
    const auto known = std::ranges::find(instances, std::optional<unsigned>(id), &MigInstance::gpu_instance);
    if (known != instances.end()) return &*known;
    return &instances.emplace_back(
        MigInstance{.gpu_instance = id, .profile = excerpt(series.label({"GPU_I_PROFILE"}))});
  }

  static void add_xid(unsigned code, const Evidence& evidence, Host& host, const GpuId& gpu) {
    const EventKey key{.kind = EventKind::xid, .pci = gpu.pci, .code = code, .detail = true, .gauge = true};
    if (std::ranges::any_of(host.events, [&](const Event& event) { return event.key == key && event.gpu == gpu; }))
      return;
    host.events.push_back({.key = key, .gpu = gpu, .boot = Event::Boot::current, .count = 1, .evidence = {evidence}});
  }

  // The default counters have no total, and under MIG no figure for the whole GPU.
  static Gpu with_memory_totals(Gpu gpu) {
    const auto used = gpu.value(Field::memory_used_mib);
    const auto free = gpu.value(Field::memory_free_mib);
    const auto reserved = gpu.value(Field::memory_reserved_mib);
    if (used && free && reserved && !gpu.value(Field::memory_total_mib)) {
      gpu.readings[Field::memory_total_mib].value = *used + *free + *reserved;
    }
    for (const MigInstance& instance : gpu.mig_instances) {
      if (used || !instance.memory_used_mib) continue;
      auto& sum = gpu.readings[Field::memory_used_mib].value;
      sum = sum.value_or(0) + *instance.memory_used_mib;
    }
    return gpu;
  }

  std::map<std::string, Host> hosts_;
  std::set<size_t> seen_;  // A series that repeats begins the next scrape.
};

}  // namespace

std::unique_ptr<Parser> make_exporter_parser() { return std::make_unique<ExporterParser>(); }

}  // namespace gpuvigil::formats
