// What the kernel, schedulers and other programs tell an agent or a hub. Each stand-in is made here.
#include <sys/socket.h>

#include <algorithm>
#include <thread>

#include "../probe/device.hpp"
#include "../probe/protocol.hpp"
#include "actions/dcgm.hpp"
#include "actions/holders.hpp"
#include "actions/probe.hpp"
#include "actions/smi_reset.hpp"
#include "agent/step_stream.hpp"
#include "formats/driver_files.hpp"
#include "fuzz/invariants.hpp"
#include "fuzz/samples.hpp"
#include "host/kmsg.hpp"
#include "host/log_follower.hpp"
#include "host/pci_bus.hpp"
#include "host/pci_tree.hpp"
#include "host/ports.hpp"
#include "host/ranks.hpp"
#include "host/server.hpp"
#include "hub/scraped_node.hpp"
#include "kubernetes/marks.hpp"
#include "kubernetes/objects.hpp"
#include "kubernetes/pod_resources.hpp"
#include "kubernetes/pod_resources.pb.h"
#include "kubernetes/watcher.hpp"
#include "model/text.hpp"
#include "net/grpc.hpp"
#include "net/http_server.hpp"
#include "net/unix_socket.hpp"
#include "prometheus/compare.hpp"
#include "prometheus/dcgm_entities.hpp"
#include "prometheus/merge.hpp"
#include "slurm/cluster.hpp"
#include "slurm/job_record.hpp"
#include "slurm/jobs.hpp"
#include "telemetry/promql.hpp"
#include "uplink/link.hpp"
#include "wire/uplink.hpp"

namespace gpuvigil::fuzz {
namespace {

void attribute(const scheduler::NodeView& view) {
  Observation node = sample_node();
  scheduler::attribute(view, node);
}

bool slurm_cluster(std::string_view text) {
  const Texts parts = parts_of(text, 3);
  (void)slurm::parse_job_record(parts[2], "7", "n1");
  const auto cluster = slurm::parse_cluster({"|", parts[0], parts[1], parts[2]});
  if (cluster && !cluster->empty()) attribute(cluster->begin()->second.view);
  return cluster.has_value();
}

bool api_objects(std::string_view text) {
  using namespace kubernetes;
  const Texts parts = parts_of(text, 2);
  const json::value node = parse_json(parts[0]);
  const json::value pod = parse_json(parts[1]);
  const auto read = parse_pod(pod, {"job"});
  attribute(view_of(parse_node(node), read ? std::vector{&*read} : std::vector<const ApiPod*>()));
  standing_of(node);
  cordon(node, "gpuvigil: Xid 79");
  set_condition(node, "gpuvigil: Xid 79", 1'770'000'000);
  for (const auto patch : {remove_condition, remove_marks, pause_holders, pause_claims_driver, restore_holders})
    patch(node);
  is_paused(pod, node);
  why_not_back(node, 8);
  explain(403, node, "rights");
  return read.has_value();
}

// A server in this process gives a list, and then a watch.
bool api_watch(std::string_view text) {
  const Texts answers = parts_of(text, 2);
  net::Loop loop;
  net::Listener listener = net::listen_tcp("127.0.0.1:0").value();
  size_t asked = 0;
  const net::HttpServer server(loop, std::move(listener.socket), [&](const net::Request& /*request*/) {
    if (asked == answers.size()) loop.stop();
    return net::text_response(200, answers[asked++ % answers.size()]);
  });
  bool changed = false;
  const os::Clock clock;
  const kubernetes::Watcher watcher(loop, clock, {net::parse_url(listener.address, "/").value()}, "nodes", "",
                                    {[] {}, kubernetes::parse_node, [] {}, [&](const auto&, bool) { changed = true; }});
  const auto patience = loop.after(text.contains("retryAfter") ? 0.02 : 5, [&] { loop.stop(); });
  loop.run();
  return changed;
}

bool kubelet(std::string_view bytes) {
  return kubernetes::match_pods(std::string(bytes), {}, sample_node().gpus).problem.empty();
}

Texts kubelet_answers() {
  kubernetes::pb::Pods pods;
  auto& pod = *pods.add_pods();
  pod.set_name("train");
  pod.set_name_space("ml");
  auto& container = *pod.add_containers();
  auto& devices = *container.add_devices();
  devices.set_resource("nvidia.com/gpu");
  for (const std::string& id : Texts{sample_node().gpus[0].id.uuid + "::2", "nvidia1/gi1"}) devices.add_ids(id);
  auto& claimed = *container.add_claims()->add_devices();
  claimed.set_driver("gpu.nvidia.com");
  claimed.set_name("gpu-1");
  return {pods.SerializeAsString()};
}

bool promql(std::string_view text) {
  const auto rolled = telemetry::parse_answer(text, {0, 6000, 300});
  const auto raw = telemetry::parse_answer(text, {0, 6000});
  for (const auto& samples : {rolled, raw})
    telemetry::series_of(samples.value_or(telemetry::Samples()), {"", 0, 6000, 600});
  return raw && !raw->empty();
}

bool scrape(std::string_view text) {
  static const std::string usual = fixtures({"exporter.prom"})().front();
  if (const auto compared = prometheus::compare_scrapes(text, usual)) {
    require_json(as_json(*compared));
    require_printable(as_text(*compared, false));
  }
  (void)prometheus::profiling_fields_in(text);
  hub::ScrapedNode node({}, "");
  if (!node.take(text, "exporter", {}, 10, 1'770'000'000, nullptr)) return false;
  const auto sent = wire::decode_report(wire::encode(node.report));
  require(sent.has_value(), "a scrape makes a report that a hub takes", sent ? "" : sent.error().message);
  return true;
}

bool http_answer(std::string_view text) {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "a socket can be made");
  const os::Fd server(ends[0]);
  os::write_all(server.get(), text);
  shutdown(server.get(), SHUT_WR);
  const auto answer = net::http_ask(os::Fd(ends[1]), "GET", "/", "", 5);
  uplink::failure_text(answer);
  return answer.has_value();
}

// The bytes are all that the server sends.
bool grpc_answer(std::string_view bytes) {
  const auto path = scratch() / "grpc";
  const os::Fd listener = net::listen_unix(path).value();
  const std::jthread server([&] {
    const os::Fd line(accept(listener.get(), nullptr, nullptr));
    os::write_all(line.get(), bytes);
    shutdown(line.get(), SHUT_WR);
    for (std::array<char, 4096> heard{}; recv(line.get(), heard.data(), heard.size(), 0) > 0;) {
    }
  });
  return net::call_grpc(path, "/v1.PodResourcesLister/List", 5).has_value();
}

bool kernel_log(std::string_view text) {
  const std::string path = write_file("kmsg", text);
  LogCursor cursor;
  const auto follower = host::LogFollower::open({path, false, "n1", WallTime{}}, cursor).value();
  while (follower->read(100).more) {
  }
  return !host::read_kmsg(path).events.empty();
}

// The parts are the files, in this order.
void write_root(std::string_view text, const Texts& files) {
  Texts parts = parts_of(text, files.size());
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].ends_with("environ") || files[i].ends_with("cmdline")) std::ranges::replace(parts[i], '\n', '\0');
    write_file("root/" + files[i], parts[i]);
  }
}

bool processes(std::string_view text) {
  write_root(text, {"proc/7/status", "proc/7/cgroup", "proc/7/environ", "proc/6/status", "proc/6/cmdline",
                    "sys/devices/system/node/node0/cpulist", "jobs/0"});
  const auto root = scratch() / "root";
  std::vector<Gpu> gpus = sample_node().gpus;
  host::ProcessTable table(root);
  table.refresh();
  table.describe(gpus[0].processes[0]);
  host::place_processes(gpus, root);
  actions::working_on(root, {gpus.data()});
  (void)prometheus::read_job_mapping(root / "jobs");
  return !slurm::JobTracker(root).look(table, gpus).holdings.empty();
}

bool sysfs(std::string_view text) {
  const std::string gpu = "sys/bus/pci/devices/0000:1a:00.0/";
  const std::string port = "sys/class/infiniband/mlx5_0/ports/1/";
  write_root(text, {gpu + "vendor", gpu + "class", gpu + "numa_node", gpu + "aer_dev_fatal", port + "state",
                    port + "rate", port + "counters/link_downed", "proc/cpuinfo", "proc/meminfo",
                    "sys/class/dmi/id/sys_vendor", "sys/class/dmi/id/product_name"});
  const auto root = scratch() / "root";
  formats::parse_gpu_information(text);
  formats::version_in_banner(text);
  return host::read_server(root).memory_mib && !host::read_ports(root).empty() && !host::scan_bus(root).value().empty();
}

// The parts are where the links of a GPU, an adapter's function and that adapter lead.
bool sysfs_links(std::string_view text) {
  const Texts targets = parts_of(text, 3);
  const auto root = scratch() / "linked";
  const std::array links{"sys/bus/pci/devices/0000:1a:00.0", "sys/bus/pci/devices/0000:1b:00.0",
                         "sys/class/infiniband/mlx5_0/device"};
  for (size_t i = 0; i < links.size(); ++i) {
    std::error_code unfit;
    create_directories((root / links[i]).parent_path());
    remove(root / links[i]);
    create_symlink(std::filesystem::path(trim(targets[i])), root / links[i], unfit);
  }
  const std::string card = "linked/sys/devices/pci0000:00/0000:00:01.0/0000:1a:00.0/";
  write_file(card + "vendor", "0x10de");
  write_file(card + "class", "0x030200");
  (void)host::scan_bus(root);
  TopologyDevice gpu{.id = {.pci = parse_pci("0000:1a:00.0")}};
  host::place_on_bus(gpu, root);
  const auto nics = host::read_nics(root);
  return !nics.empty() && host::pcie_path(gpu, nics.front());
}

bool timings(std::string_view text) {
  const auto steps_in = [&](size_t cut) {
    prometheus::TimingFigures counts;
    agent::StepStream stream(counts);
    stream.add(text.substr(0, cut));
    stream.add(text.substr(cut));
    return stream.take();
  };
  require(steps_in(0) == steps_in(text.size() / 2), "it does not matter where the stream is cut");
  return steps_in(0).has_value();
}

bool probe_request(std::string_view text) try {
  const probe::Request request(text);
  request.number("seconds", 0, 600, 1);
  require(request.numa_nodes(2).size() == 2, "each device has a NUMA node or none", text);
  for (const auto& [from, to] : request.transfers(2))
    require(from != to && from < 2U && to < 2U, "a transfer is between two places that exist", text);
  return true;
} catch (const probe::Failure&) {
  return false;
}

bool probe_answer(std::string_view text) {
  stand_in("probe", text);
  return actions::Probe({scratch() / "bin/probe"}, {"GPU-0"}).ask("memory device=0", 1).done();
}

bool dcgmi(std::string_view text) {
  const Texts parts = parts_of(text, 2);
  stand_in("dcgmi", parts[0], 0, "discovery", parts[1]);
  return actions::dcgm_tests({sample_node().gpus[0].id}, 1, 5, {}).at(0).result == Outcome::pass;
}

bool failed_reset(std::string_view text) {
  stand_in("nvidia-smi", text, 3);
  actions::Change change{.gpus = {{sample_node().gpus[0].id}}};
  require(!actions::run_reset_command({}, change, false) && change.ended(), "a failed reset ends the change");
  return change.gpus[0].was_reset;
}

}  // namespace

Target sources_target() {
  return {"slurm kubernetes host formats telemetry actions",
          {{"slurm", slurm_cluster},
           {"kubernetes", api_objects},
           {"kubernetes/watch", api_watch},
           {"kubelet", kubelet, kubelet_answers, true},
           {"promql", promql},
           {"scrape", scrape, fixtures({"exporter.prom"})},
           {"http-answer", http_answer},
           {"kubelet/grpc", grpc_answer},
           {"kmsg", kernel_log, fixtures({"dmesg.txt"})},
           {"proc", processes},
           {"sysfs", sysfs},
           {"sysfs/links", sysfs_links},
           {"timings", timings},
           {"probe/request", probe_request},
           {"probe/answer", probe_answer},
           {"dcgmi", dcgmi},
           {"reset", failed_reset}}};
}

}  // namespace gpuvigil::fuzz
