"""Tries the limits that the manual states, each under a cap on memory and on time."""

import json
import os
import socket
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from node import PROGRAM, ROOT, Node, running
from servers import Hub

MIB = 1 << 20
MOST_MIB, MOST_SECONDS = 1024, 300
CAPPED = ["prlimit", f"--data={MOST_MIB * MIB}", "timeout", str(MOST_SECONDS)]
XID = "NVRM: Xid (PCI:0000:{bus:02x}:00): {code}, simulated\n"
SMI_HEAD = "index, name, uuid, utilization.gpu [%], clocks.current.sm [MHz]\n"
REFUSALS = ("longer than", "larger than", "more than", "deeper than")

# The tests that take the agent and the hub to their limits, and past them.
TESTS = [("agent/requests_test.py",), ("agent/timings_test.py",), ("agent/kernel_log_test.py", "-k", "flood"),
         ("hub/limits_test.py",), ("hub/topology_test.py", "-k", "past_its_share"),
         ("hub/pages_test.py", "-k", "32_mib", "-k", "too_large", "-k", "too_much", "-k", "queue", "-k", "upload")]


def padded(head: str, filler: str, tail: str, size: int) -> Iterator[str]:
    room = size - len(head) - len(tail)
    yield head + filler * (room // len(filler)) + " " * (room % len(filler)) + tail


def xml(size: int) -> Iterator[str]:
    head, _, tail = (ROOT / "tests/fixtures/report.xml").read_text().rpartition("</gpu>")
    return padded(head, "<a>1</a>\n", "</gpu>" + tail, size)


def nested_xml(levels: int) -> Iterator[str]:
    head, _, tail = (ROOT / "tests/fixtures/report.xml").read_text().rpartition("</gpu>")
    yield head + "<a>\n" * (levels - 2) + "</a>\n" * (levels - 2) + "</gpu>" + tail


def journal(size: int) -> Iterator[str]:
    entry = {"_TRANSPORT": "kernel", "MESSAGE": XID.format(bus=1, code=13).strip()}
    return padded(json.dumps(entry, indent=1)[:-2] + ',\n "more": [\n', "1,\n", "1]\n}\n", size)


def samples(periods: int) -> Iterator[str]:
    """Of 8 GPUs, one in each period of 10 s."""
    yield "timestamp, " + SMI_HEAD
    for period in range(periods):
        when, gpu = time.strftime("%Y/%m/%d %H:%M:%S.000", time.gmtime(1_770_000_000 + period // 8 * 10)), period % 8
        yield f"{when}, {gpu}, NVIDIA H100, GPU-{gpu:08x}-0000-4000-8000-000000000000, 100 %, 1980 MHz\n"


@dataclass
class Limit:
    name: str
    most: int
    text: Callable[[int], Iterable[str]]  # An input of that measure.
    step: int = 1  # How far it is overstepped.
    said: tuple[str, ...] = REFUSALS  # One of these, past it.


LIMITS = [
    Limit("A line of 1 MiB", MIB, lambda size: [
        *padded("[1.0] " + XID.format(bus=1, code=13)[:-1], "x", "", size), "\n"]),
    Limit("XML of 64 MiB", 64 * MIB, xml, MIB),
    Limit("XML of 64 levels", 64, nested_xml, 2),
    Limit("JSON of 64 MiB", 64 * MIB, journal, MIB),
    Limit("256 GPUs in a node", 256, lambda count: [SMI_HEAD, *(
        f"{gpu}, NVIDIA H100, GPU-{gpu:08x}-0000-4000-8000-000000000000, 100 %, 1980 MHz\n" for gpu in range(count))]),
    Limit("20,000 nodes in a file", 20_000, lambda count: (
        f"Mar  3 02:11:40 gpu-{node} kernel: " + XID.format(bus=1, code=13) for node in range(count))),
    Limit("2,048 kinds of event", 2048, lambda count: (
        f"[{kind}.0] " + XID.format(bus=kind % 8, code=1000 + kind) for kind in range(count))),
    Limit("131,072 ranks", 131_072, lambda count: ["step,rank,compute_s\n", *(
        f"{step},{rank},0.3\n" for step in range(8) for rank in range(count))]),
    Limit("50,000 periods", 50_000, samples, 1000, ("judged in periods of",)),
    Limit("A million rows of timings", 1_000_000, lambda count: ["step,rank,compute_s\n", *(
        f"{row // 100},{row % 100},0.3\n" for row in range(count))], 100_000, ("the timings are many",)),
]


def check(path: Path, said: tuple[str, ...] = REFUSALS) -> tuple[bool, str]:
    """Whether the input was refused or thinned, and what the run took."""
    start = time.monotonic()
    run = subprocess.run(["/usr/bin/time", "-f", "%M", *CAPPED, PROGRAM, "check", "--json", str(path)],
                         capture_output=True, text=True)
    if run.returncode > 3 or "internal error" in run.stderr:
        sys.exit(f"{path.name} broke a cap:\n{run.stderr}")
    refused = any(words in (run.stderr if said == REFUSALS else run.stdout) for words in said)
    return refused, f"{time.monotonic() - start:.1f} s, {int(run.stderr.split()[-1]) / 1024:.0f} MiB"


def try_inputs(scratch: Path) -> bool:
    print("| `check` | At the limit | Past it, and refused or thinned |")
    path, met = scratch / "input", True

    def tell(name: str, at: tuple[bool, str], past: tuple[bool, str]) -> bool:
        print(f"| {name} | {at[1]}{' REFUSED' * at[0]} | {past[1]}{' TAKEN' * (not past[0])} |", flush=True)
        return past[0] and not at[0]

    for limit in LIMITS:
        results = []
        for measure in (limit.most, limit.most + limit.step):
            with path.open("w") as file:
                file.writelines(limit.text(measure))
            results.append(check(path, limit.said))
        met &= tell(limit.name, *results)
    line = "[    1.000000] eth0: link becomes ready".ljust(127) + "\n"
    # A gzip file may be many members, so 16 MiB are packed once.
    member = zlib.compress(line.encode() * (16 * MIB // len(line)), wbits=31)
    results = []
    for members in (1024, 1025):
        path.write_bytes(member * members)
        results.append(check(path))
    met &= tell("16 GiB, unpacked", *results)
    prose = "The quick brown fox jumps over the lazy dog, and is none the worse for it.".ljust(127, "o") + "\n"
    path.write_bytes(zlib.compress(prose.encode() * (16 * MIB // len(prose)), wbits=31) * 1024)
    print(f"| 16 GiB of prose, in lines of 128 bytes | {check(path)[1]} | |", flush=True)
    # Every parser tries each such line, so 16 GiB of short ones are beyond the cap on time.
    licence = Path("/usr/share/common-licenses/GPL-3").read_bytes()
    path.write_bytes(zlib.compress((licence * 512)[:16 * MIB], wbits=31) * 64)
    print(f"| 1 GiB of a licence's text | {check(path)[1]} | |", flush=True)
    return met


def try_patience(scratch: Path) -> bool:
    """A request that never ends is closed after 10 s, and a connection that is idle after its answer after 150."""
    met = True
    with ExitStack() as stack:
        hub = Hub(stack, scratch / "hub", False)
        agent = stack.enter_context(running(Node(scratch / "node")))
        lines = []
        for sent, seconds in ((b"GET /health HTTP/1.1\r\n", 10), (b"GET /health HTTP/1.1\r\n\r\n", 150)):
            for name, port in (("hub", hub.port), ("agent", int(agent.address.rpartition(":")[2]))):
                line = stack.enter_context(socket.create_connection(("127.0.0.1", port), MOST_SECONDS))
                line.sendall(sent)
                lines.append((name, seconds, line, time.monotonic()))
        for name, seconds, line, start in lines:
            with suppress(ConnectionResetError):
                while line.recv(4096):
                    pass
            took = time.monotonic() - start
            print(f"The {name} closes a connection that has {seconds} s after {took:.0f} s", flush=True)
            met &= seconds - 1 <= took <= seconds + 5
    return met


def try_tests() -> bool:
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests/support")}
    met = True
    for script, *chosen in TESTS:
        run = subprocess.run([*CAPPED, sys.executable, "-B", str(ROOT / "tests" / script), *chosen], env=environment,
                             capture_output=True, text=True)
        print(script, " ".join(run.stderr.splitlines()[-3:]) if run.returncode == 0 else run.stderr, flush=True)
        met &= run.returncode == 0
    return met


def stated_limits(scratch: Path) -> bool:
    print(f"Each process may have {MOST_MIB} MiB, and each run {MOST_SECONDS} s.")
    return all([try_inputs(scratch), try_tests(), try_patience(scratch)])
