#include "host/reconcile.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "formats/driver_files.hpp"
#include "host/pci_bus.hpp"
#include "model/text.hpp"
#include "os/child.hpp"

namespace gpuvigil::host {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// A GPU on the bus that NVML gave no address for.
struct Stranger {
  const BusGpu* bus;
  formats::GpuInformation information;
};

// The driver takes its locks to fill these files, so with a hung GPU the read may never return.
void read_information(std::vector<Stranger>& strangers, const fs::path& root) {
  auto child = os::Child::start([&](int pipe) {
    for (const Stranger& stranger : strangers) {
      const fs::path file = root / "proc/driver/nvidia/gpus" / to_string(stranger.bus->address) / "information";
      os::write_all(pipe, os::read_file(file).value_or("") + '\0');
    }
  });
  if (!child) return;
  const auto deadline = std::chrono::steady_clock::now() + 300ms;
  while (!child->ended() && std::chrono::steady_clock::now() < deadline)
    os::Child::wait_for_any(std::array{&*child}, 20ms);
  const auto texts = split(child->output(), '\0');
  for (size_t i = 0; i < std::min(texts.size(), strangers.size()); ++i)
    strangers[i].information = formats::parse_gpu_information(texts[i]);
}

bool in_container(const fs::path& root) {
  const auto exists = [&](const char* marker) { return access((root / marker).c_str(), F_OK) == 0; };
  const auto set = [](const char* variable) { return std::getenv(variable) != nullptr; };
  return std::ranges::any_of(std::array{".dockerenv", "run/.containerenv", ".singularity.d", "run/systemd/container"},
                             exists) ||
         (root == "/" && std::ranges::any_of(std::array{"KUBERNETES_SERVICE_HOST", "container", "ENROOT_PID"}, set));
}

// Why NVML is right not to list it. Empty if it should have.
std::string excuse_for(const Stranger& stranger, const fs::path& root) {
  const std::string& driver = stranger.bus->driver;
  if (driver.contains("vfio") || driver == "pci-stub" || driver == "pciback")
    return "is passed through to a virtual machine";
  if (!driver.empty() && driver != "nvidia") return fmt::format("is bound to the {} driver", driver);
  if (stranger.information.excluded) return "is excluded in the driver's settings";
  const auto minor = stranger.information.gpu.minor_number;
  // access() asks the device cgroup too, and unlike open() it does not enter the driver.
  const int error = !minor                                                                           ? ENOENT
                    : access((root / fmt::format("dev/nvidia{}", *minor)).c_str(), R_OK | W_OK) == 0 ? 0
                                                                                                     : errno;
  if (error == EPERM || error == EACCES) return "is hidden from this process by its cgroup or the device's permissions";
  return error != 0 && !driver.empty() && in_container(root) ? "is hidden from this container" : "";
}

// NVML numbers GPUs in the order of their addresses, so a GPU that it could not open lies between its neighbours.
void name_unopened_gpus(Observation& node, std::vector<Stranger>& strangers, const fs::path& root) {
  for (auto gpu = node.gpus.begin(); gpu != node.gpus.end(); ++gpu) {
    if (gpu->id.pci) continue;
    const auto next = std::find_if(gpu, node.gpus.end(), [](const Gpu& other) { return other.id.pci.has_value(); });
    const bool denied = gpu->outage && gpu->outage->kind == Outage::Kind::no_permission;
    const auto fits = [&](const Stranger& stranger) {
      const PciAddress address = stranger.bus->address;
      return stranger.bus->driver == "nvidia" && (denied || excuse_for(stranger, root).empty()) &&
             (gpu == node.gpus.begin() || std::prev(gpu)->id.pci < address) &&
             (next == node.gpus.end() || address < next->id.pci);
    };
    if (std::ranges::count_if(strangers, fits) != next - gpu) continue;
    const auto match = std::ranges::find_if(strangers, fits);
    match->information.gpu.id.pci = match->bus->address;
    merge(*gpu, std::move(match->information.gpu));
    strangers.erase(match);
  }
}

void add_stranger(Observation& node, Stranger stranger, const fs::path& root) {
  const BusGpu& bus = *stranger.bus;
  if (const std::string excuse = excuse_for(stranger, root); !excuse.empty()) {
    node.gaps.push_back({"gpu-lost", fmt::format("GPU {} {}", to_string(bus.address), excuse)});
    return;
  }
  Gpu gpu = std::move(stranger.information.gpu);
  gpu.id.pci = bus.address;
  if (!answers_on_bus(bus)) {
    gpu.outage = Outage{Outage::Kind::off_bus,
                        {.source = (bus.folder / "config").string(), .text = "the vendor id reads as ffff"}};
  } else if (!node.driver_problem) {
    const std::string bound = bus.driver.empty() ? "no driver is bound to it" : "it is bound to the nvidia driver";
    gpu.outage = Outage{Outage::Kind::not_in_driver,
                        {.source = bus.folder.string(), .text = "an NVIDIA GPU that NVML does not list; " + bound}};
  }
  node.gpus.push_back(std::move(gpu));
}

// A container that lost its devices in a reload of systemd gets this error for every GPU, all of them healthy.
void excuse_cut_off_container(Observation& node, const fs::path& root) {
  const auto unopened = [](const Gpu& gpu) { return gpu.outage && gpu.outage->kind == Outage::Kind::no_handle; };
  if (!node.gpus.empty() && std::ranges::all_of(node.gpus, unopened) && in_container(root)) {
    for (Gpu& gpu : node.gpus) {
      if (gpu.outage) gpu.outage->kind = Outage::Kind::no_permission;
    }
  }
}

}  // namespace

void reconcile_with_bus(Observation& node, const fs::path& root, const std::set<PciAddress>& ignored,
                        InformationCache& cache) {
  excuse_cut_off_container(node, root);
  const auto bus = scan_bus(root);
  if (!bus) {
    node.gaps.push_back(
        {"gpu-lost", fmt::format("the PCI devices in sysfs cannot be listed ({})", lower(bus.error().message))});
    return;
  }
  node.gpus_on_bus = static_cast<unsigned>(bus->size());
  std::vector<Stranger> strangers;
  for (const BusGpu& gpu : *bus) {
    if (node.find({.pci = gpu.address}) == nullptr && !ignored.contains(gpu.address)) strangers.push_back({&gpu});
  }
  const auto key_of = [](const Stranger& stranger) { return std::pair(stranger.bus->address, stranger.bus->driver); };
  if (!std::ranges::all_of(strangers, [&](const Stranger& stranger) { return cache.contains(key_of(stranger)); }))
    read_information(strangers, root);
  for (Stranger& stranger : strangers)
    stranger.information = cache.try_emplace(key_of(stranger), stranger.information).first->second;
  name_unopened_gpus(node, strangers, root);
  // With a GPU still unnamed, one of the strangers is that GPU, and listing them would count it twice.
  const bool unnamed = std::ranges::any_of(node.gpus, [](const Gpu& gpu) { return !gpu.id.pci; });
  for (Stranger& stranger : strangers) {
    if (unnamed && excuse_for(stranger, root).empty()) {
      node.gaps.push_back({"gpu-lost", fmt::format("GPU {} is on the bus, and cannot be matched to an index",
                                                   to_string(stranger.bus->address))});
    } else {
      add_stranger(node, std::move(stranger), root);
    }
  }
  for (const BusGpu& gpu : *bus) {
    if (Gpu* known = node.find({.pci = gpu.address})) merge(*known, gpu.details);
  }
}

}  // namespace gpuvigil::host
