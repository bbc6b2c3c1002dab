#include "slurm/gres_order.hpp"

#include <algorithm>
#include <cstdlib>

#include "model/text.hpp"
#include "os/files.hpp"
#include "slurm/hostlist.hpp"

namespace gpuvigil::slurm {
namespace {

struct GresConf {
  std::string detection;
  std::vector<unsigned> minors;
};

GresConf parse(std::string_view text, std::string_view node) {
  GresConf conf;
  bool own_detection = false;
  for (std::string_view line : split(text, '\n')) {
    line = line.substr(0, line.find('#'));
    const auto nodes = value_of(line, "NodeName=");
    if (nodes && std::ranges::count(expand_hostlist(*nodes), node) == 0) continue;
    if (const auto detection = value_of(line, "AutoDetect="); detection && (nodes || !own_detection)) {
      conf.detection = lower(*detection);
      own_detection = nodes.has_value();
    }
    if (lower(value_of(line, "Name=").value_or("")) != "gpu") continue;
    for (const std::string& file : expand_hostlist(value_of(line, "File=").value_or(""))) {
      if (const auto minor = to_integer<unsigned>(file.substr(file.find_last_not_of("0123456789") + 1)))
        conf.minors.push_back(*minor);
    }
  }
  return conf;
}

}  // namespace

std::string read_gres_conf(const std::filesystem::path& root) {
  std::vector<std::filesystem::path> folders{root / "etc/slurm", root / "run/slurm/conf", root / "etc/slurm-llnl",
                                             root / "usr/local/etc"};
  if (const char* named = std::getenv("SLURM_CONF")) folders = {std::filesystem::path(named).parent_path()};
  for (const auto& folder : folders) {
    if (auto text = os::read_file(folder / "gres.conf", size_t{1} << 20U)) return std::move(*text);
  }
  return "";
}

std::optional<std::vector<GresSlot>> gres_order(std::string_view gres_conf, std::string_view node,
                                                const std::vector<Gpu>& gpus) {
  const GresConf conf = parse(gres_conf, node);
  std::vector<const Gpu*> order;
  for (const Gpu& gpu : gpus) {
    if (gpu.id.index && (conf.minors.empty() || std::ranges::count(conf.minors, gpu.minor_number) > 0))
      order.push_back(&gpu);
  }
  if (conf.detection == "nvidia") {
    std::ranges::stable_sort(order, {}, &Gpu::minor_number);
  } else if (conf.detection != "nvml" && !conf.minors.empty()) {
    order.clear();
    for (const unsigned minor : conf.minors) {
      const auto gpu = std::ranges::find(gpus, minor, &Gpu::minor_number);
      order.push_back(gpu == gpus.end() ? nullptr : &*gpu);
    }
  } else if (conf.detection != "nvml" && !std::ranges::is_sorted(order, {}, &Gpu::minor_number)) {
    return std::nullopt;
  }
  std::vector<GresSlot> slots;
  for (const Gpu* gpu : order) {
    if (gpu == nullptr || gpu->mig_instances.empty()) {
      slots.push_back({gpu});
      continue;
    }
    for (const MigInstance& instance : gpu->mig_instances) slots.push_back({gpu, instance.gpu_instance});
  }
  return slots;
}

}  // namespace gpuvigil::slurm
