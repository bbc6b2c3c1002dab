"""The web page's figures under a simulated fleet, in a Chromium on the same machine as the hub and the simulator."""

import gzip
import json
import math
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from hub import LARGE, load
from servers import Hub

FILES = ["/", "/assets/app.js", "/assets/app.css", "/assets/icon.svg"]
MOST_MS = 1000
MOST_BYTES = 150_000


def gzipped_bytes(hub: Hub, path: str) -> int:
    with hub.connected() as connection:
        connection.request("GET", path)
        answer = connection.getresponse()
        if answer.status != 200:
            sys.exit(f"{path}: {answer.status}")
        return len(gzip.compress(answer.read()))


def until_troubled(hub: Hub) -> None:
    deadline = time.monotonic() + 120
    while not hub.get("/fleet")["findings"]["critical"]:
        if time.monotonic() > deadline:
            sys.exit("The simulated faults raised no finding.")
        time.sleep(1)


def fleet_page(scratch: Path, nodes: int = LARGE) -> bool:
    with ExitStack() as stack:
        hub = Hub(stack, scratch / "hub", tls=False)
        load(hub, nodes)
        until_troubled(hub)
        size = sum(gzipped_bytes(hub, path) for path in FILES)
        environment = {**os.environ, "GPUVIGIL_HUB": hub.url, "GPUVIGIL_TOKEN": hub.admin}
        run = subprocess.run(["node", Path(__file__).with_suffix(".mjs")], env=environment, check=True,
                             stdout=subprocess.PIPE)
        gpus: int = hub.get("/fleet")["gpus"]
    measured = json.loads(run.stdout)
    loads: list[float] = measured["loads"]
    usable = statistics.median(loads)
    print(f"The page's files: {size / 1000:.1f} KB gzipped (at most {MOST_BYTES // 1000})")
    print(f"The fleet's page at {gpus} GPUs, in Chromium {measured['chromium']} with an empty cache: usable after "
          f"{usable:.0f} ms (at most {MOST_MS}) in the median of {len(loads)} loads, and {max(loads):.0f} ms at worst")
    print("\n| The map | Frames | Median | 95th percentile | Longest |\n|---|---|---|---|---|")
    for name, frames in measured["frames"].items():
        times = sorted(frames)
        figures = [statistics.median(times), times[math.ceil(0.95 * len(times)) - 1], times[-1]]
        print(f"| {name.capitalize()} | {len(times)} | {' | '.join(f'{ms:.0f} ms' for ms in figures)} |")
    return gpus == 8 * nodes and size <= MOST_BYTES and usable <= MOST_MS
