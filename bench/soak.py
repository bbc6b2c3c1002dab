"""A hub and its agents under faults. Their memory and their open files must stay flat."""

import http.server
import itertools
import os
import random
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from node import PROGRAM, Agent, Node, running
from servers import Hub

AGENTS, SIMULATED = 2, 100
TURN_SECONDS = 5
# In these the simulated faults come faster, until the database outgrows SQLite's caches, which fill with it.
WARM_UP_SECONDS = 240
MOST_GROWTH, SPARE_FILES = 1.05, 4
CONFIG = """
[[alerts]]
kind = "webhook"
url = "{url}"
group_wait_seconds = 1
group_interval_seconds = 1

[[repair]]
mode = "auto"
poll_seconds = 1
ticket_url = "{url}"
most_out_percent = 50
most_an_hour = 10000
breaker_nodes = 1000
attempts = 1000
"""
QUERIES = ["/fleet", "/nodes", "/gpus", "/findings?state=all", "/workloads", "/repairs?state=all", "/pools", "/map",
           "/inventory", "/search?q=sim", "/stragglers", "/audit"]
SIMULATED_FAULTS = ["double-bit", "off-bus", "thermal", "program", "slow-clock", "nvlink-down", "silent", "xid-119"]
DRIVER_FAULTS = ["temperature = 96", "nvmlDeviceGetPowerUsage = hang", "every_call = error 15",
                 "nvmlDeviceGetFanSpeed = crash"]


class Receiver(http.server.BaseHTTPRequestHandler):
    """For notices and tickets. It refuses every third."""

    calls = itertools.count(1)

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(503 if next(self.calls) % 3 == 0 else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def own_mib(pid: int) -> float:
    """Resident memory that no file backs, which is where a leak would show."""
    return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


class Soak:
    def __init__(self, stack: ExitStack, scratch: Path) -> None:
        receiver = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Receiver))
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        self.hub = Hub(stack, scratch / "hub", True, CONFIG.format(url=f"http://127.0.0.1:{receiver.server_port}/"))
        stack.callback(self.hub.process.send_signal, signal.SIGCONT)
        self.hub.simulate(SIMULATED, "5s sim-001 program\n").until_logged("SIMULATED nodes with")
        self.nodes = [Node(scratch / f"node-{number}") for number in range(AGENTS)]
        self.agents: list[Agent] = []
        for number, node in enumerate(self.nodes):
            self.play(number, "")
            node.environment |= self.hub.node_environment() | {"NODE_NAME": f"real-{number}"}
            self.agents.append(stack.enter_context(running(node)))
        self.chance = random.Random(1)
        self.faulty: list[str] = []
        self.done: Counter[str] = Counter()

    def play(self, number: int, fault: str) -> None:
        """Each node has cards of its own."""
        self.nodes[number].play("".join(f"[{gpu}]\ncard = {8 * number + gpu}\n" for gpu in range(8)) + fault)

    def inject(self, *fault: str) -> None:
        subprocess.run([PROGRAM, "sim", "inject", *fault, "--data-dir", str(self.hub.folder / "sim")],
                       check=True, capture_output=True)

    def trouble_simulated(self) -> None:
        self.faulty.append(f"sim-{self.chance.randint(1, SIMULATED):03}")
        self.inject(self.faulty[-1], self.chance.choice(SIMULATED_FAULTS))
        self.done["faults of simulated nodes"] += 1
        if len(self.faulty) > 15:
            self.inject(self.faulty.pop(0), "repair")
        for repair in self.hub.get("/repairs")["repairs"]:
            if repair["state"] == "needs-person" and repair["node"] not in self.faulty:
                self.hub.run("repair", "done" if repair["node"].startswith("sim-") else "cancel", str(repair["id"]))

    def trouble_agent(self, number: int, turn: int) -> None:
        node, agent = self.nodes[number], self.agents[number]
        node.xid(self.chance.randrange(8), 13, 200)
        node.add_process(10_000 + turn, "python3", "/")
        shutil.rmtree(node.root / f"proc/{10_000 + turn - 1}", ignore_errors=True)
        if turn % 12 == 0:
            node.xid(self.chance.randrange(8), self.chance.choice([48, 79, 119]))
            self.play(number, self.chance.choice(DRIVER_FAULTS))
            self.done["faults of a driver, each with a critical Xid"] += 1
        elif turn % 12 == 5:
            self.play(number, "")
            node.command("agent", "record-reset", "all")
            node.command("agent", "reload")
        elif turn % 12 == 8:
            for helper in agent.processes()[1:]:
                with suppress(ProcessLookupError):
                    os.kill(helper, signal.SIGKILL)
            self.done["kills of the helpers"] += 1
        agent.connection.close()
        agent.scrape()

    def trouble_hub(self, turn: int) -> None:
        for query in QUERIES:
            self.hub.get(query)
        with self.hub.connected() as connection:
            self.hub.ask(connection, "/events").read(100)
        for address in [f"127.0.0.1:{self.hub.port}", *(agent.address for agent in self.agents)]:
            with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as line:
                line.sendall(self.chance.choice([b"", b"GET /metrics HT", b"\x16\x03\x01\x02\x00", b"\xff" * 99]))
        self.done["rounds of queries and broken connections"] += 1
        if turn % 12 == 3:
            self.hub.process.send_signal(signal.SIGHUP)
            self.done["reloads of the hub"] += 1
        if turn % 60 == 30:
            self.hub.process.send_signal(signal.SIGSTOP)
            time.sleep(40)
            self.hub.process.send_signal(signal.SIGCONT)
            self.done["pauses of the hub for 40 s"] += 1

    def pids(self) -> dict[str, int]:
        return {"The hub": self.hub.process.pid} | {f"Agent {n + 1}": agent.pid for n, agent in enumerate(self.agents)}


def soak(scratch: Path, minutes: int = 30) -> bool:
    """Each figure is the median of five minutes. The last five are held against those that end at half time."""
    memory: dict[tuple[str, int], list[float]] = {}
    files: dict[tuple[str, int], list[int]] = {}
    with ExitStack() as stack:
        run = Soak(stack, scratch)
        start = time.monotonic()
        while time.monotonic() - start < WARM_UP_SECONDS:
            time.sleep(0.5)
            run.trouble_simulated()
        for turn in itertools.count():
            time.sleep(TURN_SECONDS)
            if (part := int(time.monotonic() - start) // 300) >= minutes // 5:
                break
            for name, pid in run.pids().items():
                memory.setdefault((name, part), []).append(own_mib(pid))
                files.setdefault((name, part), []).append(len(os.listdir(f"/proc/{pid}/fd")))
            run.trouble_simulated()
            for number in range(AGENTS):
                run.trouble_agent(number, turn)
            run.trouble_hub(turn)
        run.done["findings"] = run.hub.get("/findings?state=all&limit=1")["findings"][0]["id"]
        repairs = run.hub.get("/repairs?state=all&limit=1000")["repairs"]
        run.done["finished repairs"] = sum(repair["state"] == "done" for repair in repairs)
        names = list(run.pids())
    print(", ".join(f"{count} {what}" for what, count in run.done.items()))
    if not all(run.done.values()):
        sys.exit("The soak did not do all that it should.")
    parts, met = range(minutes // 5), True
    print("| Until minute | " + " | ".join(str(5 * part + 5) for part in parts) + " |")
    for name in names:
        mib = [statistics.median(memory[name, part]) for part in parts]
        count = [statistics.median_high(files[name, part]) for part in parts]
        print(f"| {name}, MiB | " + " | ".join(f"{each:.1f}" for each in mib) + " |")
        print(f"| {name}, open files | " + " | ".join(map(str, count)) + " |")
        half = len(parts) // 2 - 1
        met &= mib[-1] <= MOST_GROWTH * mib[half] + 0.25 and count[-1] <= count[half] + SPARE_FILES
    return met
