#include "cli/exporter_flags.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "model/text.hpp"
#include "prometheus/counters.hpp"

namespace gpuvigil::cli {
namespace {

using enum ExporterFlag::Support;
using Flag = ExporterFlag;

constexpr std::string_view no_pod_details = "pods are labelled by name, namespace and container alone";
constexpr std::string_view no_effect = "it has no effect";

// A variable's leading ~ stands for DCGM_EXPORTER_.
constexpr std::array flags{
    Flag{'f', "collectors", "~COLLECTORS", "FILE",
         "dcgm-exporter's counters CSV. Without one, its defaults and more are served"},
    Flag{'a', "address", "~LISTEN", "ADDRESS", "Where to listen (:9400)"},
    Flag{'c', "collect-interval", "~INTERVAL", "MS", "Milliseconds between samples (1000)"},
    Flag{'k', "kubernetes", "~KUBERNETES", "", "Label the DCGM series with pod, namespace and container"},
    Flag{'d', "devices", "~DEVICES_STR", "LIST", "Which have DCGM series: f, g, i, or a list such as g:0,2-4 (f)"},
    Flag{'n', "no-hostname", "~NO_HOSTNAME", "", "Leave the host label out"},
    Flag{0, "hostname-label", "GPUVIGIL_HOSTNAME_LABEL", "NAME",
         "Hostname, as up to dcgm-exporter 4.8.2, or hostname (Hostname)"},
    Flag{'o', "use-old-namespace", "~USE_OLD_NAMESPACE", "",
         "Use the labels of 1.x: uuid, pod_name, pod_namespace, container_name"},
    Flag{0, "replace-blanks-in-model-name", "~REPLACE_BLANKS_IN_MODEL_NAME", "",
         "Write dashes for the spaces in modelName"},
    Flag{'x', "xid-count-window-size", "~XID_COUNT_WINDOW_SIZE", "MS",
         "The window of DCGM_EXP_XID_ERRORS_COUNT (300000)"},
    Flag{0, "clock-events-count-window-size", "~CLOCK_EVENTS_COUNT_WINDOW_SIZE", "MS",
         "The window of DCGM_EXP_CLOCK_EVENTS_COUNT (300000)"},
    Flag{0, "hpc-job-mapping-dir", "DCGM_HPC_JOB_MAPPING_DIR", "DIR",
         "Label the DCGM series with hpc_job, from a prolog's files"},
    Flag{0, "hpc-job-label", "GPUVIGIL_HPC_JOB_LABEL", "",
         "Label the DCGM series with hpc_job, from the Slurm jobs that the agent finds"},
    Flag{0, "pod-resources-kubelet-socket", "DCGM_POD_RESOURCES_KUBELET_SOCKET", "PATH",
         "The kubelet's socket, if it is not in the usual place"},
    Flag{0, "kubernetes-virtual-gpus", "KUBERNETES_VIRTUAL_GPUS", "",
         "Repeat a shared GPU's DCGM series for each of its pods"},
    Flag{0, "kubernetes-gpu-id-type", "~KUBERNETES_GPU_ID_TYPE", "TYPE",
         "Accepted. UUIDs and device names are both understood"},
    Flag{0, "nvidia-resource-names", "NVIDIA_RESOURCE_NAMES", "LIST",
         "Kubernetes resources that are GPUs, beside nvidia.com's"},
    Flag{0, "merge-from", "GPUVIGIL_MERGE_FROM", "URL",
         "Take the profiling fields that NVML lacks from this dcgm-exporter"},

    Flag{0, "web-config-file", "~WEB_CONFIG_FILE", "FILE",
         "the agent would serve without the TLS or passwords that it asks for. Put a proxy in front, and use -a "
         "127.0.0.1:9400",
         refused},
    Flag{0, "web-systemd-socket", "~SYSTEMD_SOCKET", "", "the agent opens its own socket. Use -a", refused},
    Flag{'m', "configmap-data", "~CONFIGMAP_DATA", "NAME",
         "the agent would serve other counters. Mount the ConfigMap, and name its file with -f", refused, "none"},
    Flag{0, "fake-gpus", "~USE_FAKE_GPUS", "", "the agent reads real GPUs alone", refused},
    Flag{'r', "remote-hostengine-info", "DCGM_REMOTE_HOSTENGINE_INFO", "ADDRESS",
         "the agent reads this machine's GPUs, and uses no host engine", ignored},
    Flag{'s', "switch-devices", "~OTHER_DEVICES_STR", "LIST", "NVSwitches have no series", ignored, "f"},
    Flag{'p', "cpu-devices", "~CPU_DEVICES_STR", "LIST", "CPUs have no series", ignored, "f"},
    Flag{0, "kubernetes-enable-pod-labels", "~KUBERNETES_ENABLE_POD_LABELS", "", no_pod_details, ignored},
    Flag{0, "kubernetes-enable-pod-uid", "~KUBERNETES_ENABLE_POD_UID", "", no_pod_details, ignored},
    Flag{0, "kubernetes-pod-label-allowlist-regex", "~KUBERNETES_POD_LABEL_ALLOWLIST_REGEX", "REGEX", no_pod_details,
         ignored},
    Flag{0, "kubernetes-enable-dra", "KUBERNETES_ENABLE_DRA", "",
         "pods that claim whole GPUs are found, but there are no dra_ labels", ignored},
    Flag{0, "log-format", "~LOG_FORMAT", "FORMAT", "the log is plain text", ignored, "text"},
    Flag{0, "debug", "~DEBUG", "", no_effect, ignored},
    Flag{0, "enable-pprof", "~ENABLE_PPROF", "", no_effect, ignored},
    Flag{0, "enable-dcgm-log", "~ENABLE_DCGM_LOG", "", no_effect, ignored},
    Flag{0, "dcgm-log-level", "~DCGM_LOG_LEVEL", "LEVEL", no_effect, ignored, "NONE"},
    Flag{0, "disable-startup-validate", "DISABLE_STARTUP_VALIDATE", "", no_effect, ignored},
    Flag{0, "enable-gpu-bind-unbind-watch", "~ENABLE_GPU_BIND_UNBIND_WATCH", "",
         "the agent always follows GPUs that come and go", ignored},
    Flag{0, "gpu-bind-unbind-poll-interval", "~GPU_BIND_UNBIND_POLL_INTERVAL", "TIME", no_effect, ignored},
    Flag{0, "dump-enabled", "~DUMP_ENABLED", "", "use gpuvigil record", ignored},
    Flag{0, "dump-directory", "~DUMP_DIRECTORY", "DIR", no_effect, ignored},
    Flag{0, "dump-retention", "~DUMP_RETENTION", "HOURS", no_effect, ignored},
    Flag{0, "dump-compression", "~DUMP_COMPRESSION", "", no_effect, ignored},
};

// Reads the values, and keeps the first fault.
class Values {
 public:
  explicit Values(const std::map<std::string_view, std::string>& given) : given_(given) {}

  std::optional<Error> error;

  std::string text(std::string_view name) const {
    if (const auto found = given_.find(name); found != given_.end()) return found->second;
    const char* value = std::getenv(variable_of(name).c_str());
    return value != nullptr ? value : "";
  }

  // As the user wrote it: the flag, or the variable.
  std::string origin(std::string_view name) const {
    return given_.contains(name) ? fmt::format("--{}", name) : variable_of(name);
  }

  void reject(std::string_view name, std::string_view why) {
    if (!error) error = Error{fmt::format("{} \"{}\": {}", origin(name), text(name), why)};
  }

  bool is_on(std::string_view name) {
    const std::string value = lower(text(name));
    const bool on = value == "true" || value == "1" || value == "t";
    if (!on && !value.empty() && value != "false" && value != "0" && value != "f")
      reject(name, "it must be true or false");
    return on;
  }

  double seconds(std::string_view name, double usual) {
    if (text(name).empty()) return usual;
    const auto milliseconds = to_integer<unsigned>(trim(text(name))).value_or(0);
    if (milliseconds < 10 || milliseconds > 86'400'000)
      reject(name, "it must be milliseconds from 10 to 86400000, with no unit");
    return milliseconds / 1000.0;
  }

 private:
  static std::string variable_of(std::string_view name) {
    const std::string_view variable = std::ranges::find(flags, name, &Flag::name)->variable;
    return variable.starts_with('~') ? fmt::format("DCGM_EXPORTER_{}", variable.substr(1)) : std::string(variable);
  }

  const std::map<std::string_view, std::string>& given_;
};

void read_labelling(Values& values, prometheus::Labelling& labelling) {
  if (const std::string text = values.text("devices"); !text.empty()) {
    const auto devices = prometheus::parse_devices(text);
    if (devices) labelling.devices = *devices;
    if (!devices) values.reject("devices", devices.error().message);
  }
  if (const std::string name = values.text("hostname-label"); !name.empty()) labelling.host_label = name;
  if (labelling.host_label != "Hostname" && labelling.host_label != "hostname")
    values.reject("hostname-label", "it must be Hostname or hostname");
  if (values.is_on("no-hostname")) labelling.host_label.clear();
  labelling.old_namespace = values.is_on("use-old-namespace");
  labelling.dashes_in_model = values.is_on("replace-blanks-in-model-name");
  labelling.pods = values.is_on("kubernetes");
  labelling.each_sharing_pod = values.is_on("kubernetes-virtual-gpus");
  labelling.slurm_jobs = values.is_on("hpc-job-label");
}

void read_watching(Values& values, agent::WatchOptions& watch) {
  watch.interval = values.seconds("collect-interval", 1);
  watch.job_mapping_dir = values.text("hpc-job-mapping-dir");
  if (const std::string socket = values.text("pod-resources-kubelet-socket"); !socket.empty())
    watch.kubelet.socket = socket.starts_with("unix://") ? socket.substr(7) : socket;
  watch.kubelet.expected = values.is_on("kubernetes");
  const std::string resources = values.text("nvidia-resource-names");
  for (const std::string_view name : split(resources, ',')) watch.kubelet.resources.emplace_back(name);
  if (const std::string text = values.text("merge-from"); !text.empty()) {
    const auto url = net::parse_url(text, "/metrics");
    if (url) watch.merge_from = *url;
    if (!url) values.reject("merge-from", url.error().message);
  }
}

}  // namespace

std::span<const ExporterFlag> exporter_flags() { return flags; }

std::string usual_form(const std::string& argument) {
  if (argument.starts_with("--rbmn")) return usual_form(argument.substr(1));
  if (!argument.starts_with('-') || argument.starts_with("--")) return argument;
  const size_t end = std::min(argument.find('='), argument.size());
  const std::string_view name = std::string_view(argument).substr(1, end - 1);
  for (const Flag& flag : flags) {
    if (name == flag.name || (name.size() == 1 && name[0] == flag.letter) ||
        (name == "rbmn" && flag.name.starts_with("replace-")))
      return fmt::format("--{}{}", flag.name, argument.substr(end));
  }
  return argument;
}

Result<void> apply_exporter_flags(const std::map<std::string_view, std::string>& given, agent::AgentOptions& options,
                                  const agent::Say& warn) {
  Values values(given);
  for (const Flag& flag : flags) {
    if (flag.support == yes) continue;
    const std::string value = values.text(flag.name);
    if (flag.value.empty() ? !values.is_on(flag.name) : value.empty() || value == flag.neutral) continue;
    const std::string message = fmt::format("{} is not supported: {}", values.origin(flag.name), flag.help);
    if (flag.support == refused) return fail(message);
    warn(message);
  }
  read_labelling(values, options.labelling);
  read_watching(values, options.watch);
  options.xid_window = values.seconds("xid-count-window-size", options.xid_window);
  options.clock_window = values.seconds("clock-events-count-window-size", options.clock_window);
  if (const std::string address = values.text("address"); !address.empty()) options.address = address;
  options.counters_path = values.text("collectors");
  const std::string usual_file = options.watch.host_root / prometheus::usual_counters_file;
  if (options.counters_path.empty() && access(usual_file.c_str(), F_OK) == 0) {
    options.counters_path = usual_file;
    warn(fmt::format("the counters are those of {}, as dcgm-exporter's would be", usual_file));
  }
  if (values.error) return std::unexpected(*values.error);
  return {};
}

}  // namespace gpuvigil::cli
