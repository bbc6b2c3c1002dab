"""Measures the figures in docs/performance.md and docs/stragglers.md. Exits 1 if a target is missed."""

import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import agent
import detection
import history
import hub
import limits
import page
import repair
import soak
from node import PROGRAM, ROOT, Node

LOG_BYTES = 10**9

CHATTER = [
    "IPv6: ADDRCONF(NETDEV_CHANGE): cali{n:x}: link becomes ready",
    'audit: type=1400 audit({n}.123:77): apparmor="DENIED" operation="open" profile="cri-containerd.apparmor.d"',
    "mlx5_core 0000:18:00.0 ens{n}: Link up",
    "nvidia-nvswitch2: open (major=510)",
    "EXT4-fs (nvme0n1p2): mounted filesystem {n:x} with ordered data mode. Quota mode: none.",
    "python3[{n}]: segfault at 0 ip 00007f3a1c0e4b5d sp 00007ffd4c1e8a30 error 4 in libc.so.6[7f3a1c028000+195000]",
    "Lustre: scratch-OST00{n:x}-osc: Connection restored to the object server",
]
XID = "NVRM: Xid (PCI:0000:38:00): 13, pid={n}, name=python3, Graphics SM Warp Exception on (GPC 8, TPC 5, SM 0)"
LAST = "NVRM: Xid (PCI:0000:9a:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus."

Prefix = Callable[[int], str]

# Each has a name, the prefix of line n, and how many lines there are for each Xid.
LOGS: list[tuple[str, Prefix, int]] = [
    ("dmesg", lambda n: f"[{700000 + n / 1e6:.6f}] ", 1000),
    ("dmesg --decode, ISO time", lambda n: f"kern  :{'warn' if n % 3 else 'info'}  : 2026-03-03T02:11:40,{n:06}+00:00 ",
     1000),
    ("/dev/kmsg", lambda n: f"6,{n},{700000000000 + n},-;", 1000),
    ("syslog", lambda n: f"Mar  3 02:11:40 gpu-07 kernel: [{700000 + n / 1e6:.6f}] ", 1000),
    ("syslog of 50 hosts", lambda n: f"Mar  3 02:11:40 gpu-{n * 7919 % 50:02} kernel: [{700000 + n / 1e6:.6f}] ", 1001),
    ("dmesg, an Xid in every 20 lines", lambda n: f"[{700000 + n / 1e6:.6f}] ", 20),
    ("dmesg, every line an Xid", lambda n: f"[{700000 + n / 1e6:.6f}] ", 1),
]


def write_log(path: Path, prefix: Prefix, xid_every: int) -> None:
    chance = random.Random(1)
    block = "".join(
        prefix(n) + (XID if n % xid_every == 0 else chance.choice(CHATTER)).format(n=chance.randrange(10**5)) + "\n"
        for n in range(100_000)).encode()
    with path.open("wb") as log:
        while log.tell() < LOG_BYTES:
            log.write(block)
        log.write((prefix(100_000) + LAST + "\n").encode())
        os.fsync(log.fileno())


def median_seconds(commands: list[list[str]], runs: int, scratch: Path) -> list[float]:
    """The output goes to a pipe, since a search that writes to /dev/null may stop at its first match."""
    result = scratch / "times.json"
    subprocess.run(["hyperfine", "-N", "-i", "--warmup=2", f"--runs={runs}", "--output=pipe", f"--export-json={result}",
                    *map(shlex.join, commands)], check=True, capture_output=True)
    return [float(entry["median"]) for entry in json.loads(result.read_text())["results"]]


def peak_mib(command: list[str], must_print: str) -> float:
    run = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True)
    if must_print not in run.stdout:
        sys.exit(f"{shlex.join(command)} did not print {must_print!r}:\n{run.stdout}{run.stderr}")
    return int(run.stderr.split()[-1]) / 1024


def bench_logs(scratch: Path) -> bool:
    print("| 1 GB log | gpuvigil | ripgrep | Ratio (at most 3) | Peak memory (at most 32 MiB) |\n|---|---|---|---|---|")
    met = True
    log = scratch / "kernel.log"
    for name, prefix, xid_every in LOGS:
        write_log(log, prefix, xid_every)
        check = [PROGRAM, "check", str(log)]
        ours, theirs = median_seconds([check, ["rg", "NVRM|SXid|AER:", str(log)]], 5, scratch)
        memory = peak_mib(check, "fell off the bus")
        print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.1f} | {memory:.1f} MiB |", flush=True)
        met &= ours <= 3 * theirs and memory <= 32
    return met


def bench_live(scratch: Path) -> bool:
    os.environ["LD_LIBRARY_PATH"] = str(ROOT / "build/fake_nvml")
    os.environ["FAKE_NVML_SCENARIO"] = str(ROOT / "tests/fake_nvml/scenarios/h100.ini")
    memory = peak_mib([PROGRAM, "check"], "8 x NVIDIA H100")
    (healthy,) = median_seconds([[PROGRAM, "check"]], 100, scratch)
    print(f"\nLive check of 8 fake H100s: {healthy * 1000:.1f} ms (at most 30), {memory:.1f} MiB")

    gpustat = [str(ROOT / ".cache/gpustat/bin/gpustat")]
    their_memory = peak_mib(gpustat, "[7] NVIDIA H100")
    (theirs,) = median_seconds([gpustat], 20, scratch)
    print(f"gpustat on the same: {theirs * 1000:.0f} ms, {their_memory:.1f} MiB")

    os.environ["FAKE_NVML_SCENARIO"] = str(ROOT / "tests/fake_nvml/scenarios/hung-gpu.ini")
    start = time.monotonic()
    peak_mib([PROGRAM, "check"], "GPU 2 hangs")
    hung = time.monotonic() - start
    print(f"The same with one GPU hung and holding NVML's lock: {hung:.1f} s (at most 5)")
    return healthy <= 0.030 and hung <= 5


def on_node(measure: Callable[[Node], bool]) -> Callable[[Path], bool]:
    return lambda scratch: measure(Node(scratch))


PARTS: dict[str, Callable[[Path], bool]] = {
    "logs": bench_logs, "live": bench_live, "rest": on_node(agent.at_rest), "scrapes": on_node(agent.scrapes),
    "latency": on_node(agent.line_to_metrics), "flood": on_node(agent.flood), "week": on_node(agent.week),
    "reporting": hub.agent_with_hub, "fleet": hub.fleet, "tls": lambda scratch: hub.fleet(scratch, tls=True),
    "repair": repair.line_to_cordon, "victoria": hub.beside_victoria, "history": history.sizes,
    "page": page.fleet_page, "limits": limits.stated_limits, "soak": soak.soak, "stragglers": detection.evaluate}
ONLY_BY_NAME: dict[str, Callable[[Path], bool]] = {"long-soak": lambda scratch: soak.soak(scratch, minutes=120)}


def main(names: list[str]) -> int:
    parts = PARTS | ONLY_BY_NAME
    if not set(names) <= parts.keys():
        sys.exit(f"The parts are: {' '.join(parts)}")
    met = []
    for name in names or PARTS:
        with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
            met.append(parts[name](Path(scratch)))
        sys.stdout.flush()
    print("Every target is met." if all(met) else "A target is missed.")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
