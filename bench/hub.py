"""The hub's figures under a simulated fleet. Each part prints its own, and says whether they meet their targets."""

import math
import statistics
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from agent import at_rest
from node import Node, running, xid_delays_ms
from servers import Hub, Server, VictoriaMetrics

LARGE, SMALL = 12_500, 1_250
BLOCK_SECONDS = 300
MOST_MS = 100
POOL = "default-h100-80gb-hbm3"


@dataclass
class Cost:
    cores: float
    mib: float

    def __str__(self) -> str:
        return f"{self.cores:.3f} cores, {self.mib:.0f} MiB"


def load(hub: Hub, nodes: int) -> None:
    """One node in a hundred has a critical fault, and as many have a warning."""
    names = [f"sim-{number:0{len(str(nodes))}}" for number in range(1, nodes + 1)]
    script = "".join(f"5s {name} {'thermal' if n % 2 else 'off-bus'} 3\n" for n, name in enumerate(names[::50]))
    start = time.monotonic()
    hub.simulate(nodes, script).until_logged("SIMULATED nodes with")
    print(f"{nodes} nodes joined and reported within {time.monotonic() - start:.0f} s", flush=True)


def costs(servers: list[Server]) -> list[Cost]:
    """CPU over the five minutes that follow a whole block of history, in which that block is written."""
    end = math.ceil(time.time() / BLOCK_SECONDS) * BLOCK_SECONDS + BLOCK_SECONDS
    time.sleep(end - time.time())
    before, start = [server.cpu_seconds() for server in servers], time.monotonic()
    time.sleep(BLOCK_SECONDS)
    seconds = time.monotonic() - start
    return [Cost((server.cpu_seconds() - cpu) / seconds, server.peak_mib()) for server, cpu in zip(servers, before)]


def kept_up(hub: Hub, nodes: int) -> bool:
    """A hub that is cheap because it lost nodes or values meets nothing."""
    fleet, own = hub.get("/fleet"), hub.get("/hub")
    history = own["history"]
    silent = hub.get("/findings?rule=node-silent&state=all")["findings"]
    silences = len(silent)
    if silent:
        print(f"  Nodes went silent from {silent[-1]['opened']} to {silent[0]['opened']}. The simulator said:\n"
              + (hub.folder / "sim.log").read_text())
    dropped = history["values_dropped"] + history["remote_values_dropped"]
    print(f"  {fleet['nodes']} nodes, {fleet['gpus']} GPUs, {sum(fleet['findings'].values())} findings, {silences} "
          f"silences; {history['values_written']} values written at "
          f"{history['bytes'] / history['values_written']:.2f} bytes each, {dropped} dropped", *own["problems"])
    return (fleet["nodes"], fleet["gpus"], silences, dropped, own["problems"]) == (nodes, 8 * nodes, 0, 0, [])


def p99(milliseconds: list[float]) -> float:
    return sorted(milliseconds)[math.ceil(0.99 * len(milliseconds)) - 1]


def queries(hub: Hub) -> bool:
    gpu = hub.get("/gpus?node=sim-06001&limit=1")["gpus"][0]["uuid"]
    largest = max(hub.get("/workloads?limit=1000")["workloads"], key=lambda each: int(each["gpu_count"]))
    job, workload = largest["job"], f"/workloads/{largest['id']}"
    paths = ["/fleet", "/nodes", "/nodes?limit=1000", "/nodes?status=critical,warning,unknown",
             "/nodes?node=sim-%5B06001-06512%5D", "/nodes/default/sim-06001", "/gpus", "/gpus?limit=1000",
             "/gpus?status=critical", "/gpus?model=h100", f"/gpus?job={job}", f"/gpus/{gpu}", "/workloads",
             "/workloads?account=physics", "/findings", "/findings?state=all&limit=1000", f"/history?gpu={gpu}",
             "/map?field=power_watts", "/search?q=sim-0600", "/pools", f"/pools/{POOL}/nodes",
             f"/pools/{POOL}/slots?sort=-power_watts", f"/jobs?name={job}", f"{workload}/speed", f"{workload}/heat",
             "/stragglers"]
    times: dict[str, list[float]] = {path: [] for path in paths}
    with hub.connected() as connection:
        for path in paths * 200:
            start = time.monotonic()
            hub.ask(connection, path).read()
            times[path].append((time.monotonic() - start) * 1000)
            time.sleep(0.005)
    for path, each in times.items():
        print(f"  {path}: median {statistics.median(each):.1f} ms, p99 {p99(each):.1f} ms (under {MOST_MS})")
    return all(p99(each) < MOST_MS for each in times.values())


def line_to_hub(hub: Hub) -> bool:
    """From writing an Xid 79 on a real agent's node to the hub's event, which follows the commit."""
    node = Node(hub.folder / "node")
    node.environment |= {**hub.node_environment(), "NODE_NAME": "real"}
    with running(node, flags=["--hub", hub.url]), hub.connected() as connection:
        events = hub.ask(connection, "/events?kind=finding&node=real")

        def has_arrived(gpu: int) -> bool:
            line = events.readline()
            return f"GPU {gpu} fell off the bus".encode() in line and b'"active":true' in line

        delays = xid_delays_ms(node, 200, "the hub", has_arrived)
    print(f"  From a kernel line to the hub: median {statistics.median(delays):.1f} ms, p99 of {len(delays)} "
          f"{p99(delays):.1f} ms (under {MOST_MS})")
    return p99(delays) < MOST_MS


def all_return(hub: Hub) -> bool:
    """In a minute every node has reached its longest wait, and has summaries to send."""
    hub.process.terminate()
    hub.process.wait()
    time.sleep(60)
    start = time.monotonic()
    hub.start()
    while hub.get("/fleet")["nodes_by_status"]["unknown"] > 1 and time.monotonic() - start < 300:
        time.sleep(0.5)
    seconds = time.monotonic() - start
    silences = len(hub.get("/findings?rule=node-silent&state=all&node=sim-%5B00001-12500%5D")["findings"])
    print(f"  After a minute away, all are back within {seconds:.0f} s, with {silences} false silences and "
          f"{hub.peak_mib():.0f} MiB")
    return silences == 0


def fleet(scratch: Path, tls: bool = False) -> bool:
    """Two hubs side by side, with the default settings."""
    most_mib = 1536 if tls else 1024
    with ExitStack() as stack:
        small, large = Hub(stack, scratch / "small", tls), Hub(stack, scratch / "large", tls)
        load(small, SMALL)
        load(large, LARGE)
        less, more = costs([small, large])
        print(f"{SMALL} nodes{' with TLS' * tls}: {less}")
        met = [kept_up(small, SMALL)]
        print(f"{LARGE} nodes{' with TLS' * tls}: {more} (at most 0.5 and {most_mib}), which is "
              f"{more.cores / less.cores:.1f} and {more.mib / less.mib:.1f} times that (at most {LARGE // SMALL})")
        met += [kept_up(large, LARGE), queries(large), line_to_hub(large)]
        print(f"  Peak memory after those: {large.peak_mib():.0f} MiB")
        met += [more.cores <= 0.5, large.peak_mib() <= most_mib, all_return(large), large.peak_mib() <= most_mib]
    return all(met) and max(more.cores / less.cores, more.mib / less.mib) <= LARGE / SMALL


def beside_victoria(scratch: Path) -> bool:
    """The hub keeps its own history, and sends the same samples by remote write."""
    with ExitStack() as stack:
        engine = VictoriaMetrics(stack, scratch)
        hub = Hub(stack, scratch / "hub", False, f'[history]\nremote_write = "{engine.write_url}"\nkeep_local = true\n')
        load(hub, LARGE)
        ours, theirs = costs([hub, engine])
        sent = hub.get("/hub")["history"]["remote_values_sent"]
        print(f"{LARGE} nodes, also by remote write: the hub {ours}, VictoriaMetrics {theirs}\n"
              f"  {sent} values sent, {engine.total('vm_rows_inserted_total'):.0f} taken")
        met = kept_up(hub, LARGE)
    return met


def agent_with_hub(scratch: Path) -> bool:
    with ExitStack() as stack:
        hub = Hub(stack, scratch / "hub", True)
        node = Node(scratch / "node")
        node.environment |= hub.node_environment()
        print("Reporting to a hub over TLS. ", end="")
        met = at_rest(node, ["--hub", hub.url]) and bool(hub.get("/fleet")["status"] == "ok")
    return met
