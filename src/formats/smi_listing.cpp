// nvidia-smi -L, nvlink -s and nvlink -e, which all list their lines under "GPU 0: model (UUID: ...)".
#include <re2/re2.h>

#include "formats/gpu_builder.hpp"
#include "formats/values.hpp"
#include "model/text.hpp"

namespace gpuvigil::formats {
namespace {

// The counter that a line of nvlink -e feeds. NVLink 5 has names of its own for the same kinds of error.
std::optional<double> NvLink::* counter_named(const std::string& name) {
  if (name == "replay errors") return &NvLink::replay_errors;
  if (name == "recovery errors" || name == "link recovery failed events") return &NvLink::recovery_errors;
  if ((name.contains("crc") && name.ends_with("errors")) || name == "symbol errors") return &NvLink::crc_errors;
  return nullptr;
}

class ListingParser final : public Parser {
 public:
  bool feed(const Line& line, Output& out) override {
    if (line.text.starts_with("GPU ")) return read_gpu(line, out);
    if (builder_.empty()) return false;
    if (line.text.starts_with("Link ")) return read_link(line, out);
    if (line.text.starts_with("MIG ")) return read_instance(line.text);
    if (line.text.starts_with("NVML: ") && lower(line.text).contains("all links are inactive")) {
      return builder_.set(Field::nvlinks_active, "0", out.evidence(line));
    }
    if (line.text.contains("not supported for Devices in MIG mode")) {
      builder_.set(Field::mig_mode, "Enabled", out.evidence(line));
      return builder_.set(Field::nvlinks_active, "N/A", out.evidence(line));
    }
    return false;
  }

  void finish(Output& out) override {
    end_gpu(out);
    flush_sample(sample_, Format::listing, out);
  }

 private:
  bool read_gpu(const Line& line, Output& out) {
    static const RE2 shape(R"(GPU (\d+): (.*?)\s*\(UUID: ?([^)]*)\)`?)", RE2::Latin1);
    unsigned index = 0;
    std::string model;
    std::string uuid;
    if (!RE2::FullMatch(line.text, shape, &index, &model, &uuid)) {
      if (line.cut && !builder_.empty()) out.warn(line.number, "the list of GPUs breaks off in this line");
      return false;
    }
    end_gpu(out);
    builder_.gpu.id.index = index;
    builder_.set_label(Label::model, model);
    builder_.set_label(Label::uuid, uuid);
    return true;
  }

  bool read_instance(std::string_view text) {
    static const RE2 shape(R"(MIG\s+(\S+)\s+Device\s+(\d+):\s*\(UUID: ?([^)]*)\))", RE2::Latin1);
    MigInstance instance;
    unsigned index = 0;
    std::string uuid;
    if (!RE2::FullMatch(text, shape, &instance.profile, &index, &uuid)) return false;
    instance.index = index;
    instance.uuid = parse_uuid(uuid);
    builder_.gpu.mig_instances.push_back(std::move(instance));
    return true;
  }

  bool read_link(const Line& line, Output& out) {
    const auto parts = split(line.text.substr(5), ':');
    const auto number = to_integer<uint8_t>(parts[0]);
    if (!number || parts.size() < 2) return false;
    NvLink link = builder_.gpu.nvlinks.contains(*number) ? builder_.gpu.nvlinks[*number] : NvLink{};
    if (parts.size() == 2 && parts[1].ends_with("GB/s")) {
      link.gigabytes_per_second = to_double(trim(parts[1].substr(0, parts[1].size() - 4)));
      link.active = link.gigabytes_per_second != 0;
    } else if (parts.size() == 2 && parts[1].starts_with('<') && parts[1].ends_with('>')) {
      link.active = !equal_ignoring_case(parts[1], "<inactive>");  // A sleeping link is up.
    } else if (const auto counter = parts.size() == 3 ? counter_named(lower(parts[1])) : nullptr) {
      const auto count = parse_quantity(parts[2], "");
      if (!count) return true;
      link.*counter = (link.*counter).value_or(0) + *count;
    } else {
      if (line.cut) out.warn(line.number, "the list of links breaks off in this line");
      return true;
    }
    link.evidence = out.evidence(line);
    builder_.gpu.nvlinks[*number] = std::move(link);
    return true;
  }

  void end_gpu(Output& out) {
    if (!builder_.empty()) add_to_sample(sample_, builder_.build(), Format::listing, out);
  }

  Observation sample_;
  GpuBuilder builder_;
};

}  // namespace

std::unique_ptr<Parser> make_listing_parser() { return std::make_unique<ListingParser>(); }

}  // namespace gpuvigil::formats
