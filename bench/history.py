"""What the history of simulated GPUs takes on the hub's disk, and in VictoriaMetrics."""

import sqlite3
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

from node import ROOT
from servers import VictoriaMetrics

MOST_BYTES = 2

# Each tier's files, its step, and the days that it is kept by default.
TIERS = [("10s", 10, 2), ("5m", 300, 30), ("1h", 3600, 400)]


def write(gpus: int, days: int, data: Path, *remote: str) -> list[int]:
    """The values that were written, sent and dropped."""
    return list(map(int, subprocess.run([str(ROOT / "build/fast_history"), str(gpus), str(days), str(data), *remote],
                                        check=True, stdout=subprocess.PIPE).stdout.split()))


def bytes_a_day(files: list[Path], step: int) -> float:
    extents = []
    for file in files:
        with closing(sqlite3.connect(file)) as database:
            extents += database.execute("SELECT first, last FROM extent").fetchall()
    seconds = max(last for _, last in extents) + step - min(first for first, _ in extents)
    return float(sum(file.stat().st_size for file in files) / seconds * 86400)


def tiers(scratch: Path) -> bool:
    gpus, days = 200, 6
    written, _, dropped = write(gpus, days, scratch)
    print(f"{gpus} GPUs for {days} days, scaled to 1,000 GPUs:\n\n| Tier | MB a day | Days | MB |\n|---|---|---|---|")
    daily = [bytes_a_day(list(scratch.glob(f"history/{name}-*.db")), step) for name, step, _ in TIERS]
    for (name, _, kept), size in zip(TIERS, daily):
        print(f"| {name} | {size / gpus / 1000:.2f} | {kept} | {size * kept / gpus / 1000:.0f} |")
    each = sum(daily) * days / written
    print(f"\nWith roll-ups and indexes, {each:.2f} bytes a value (at most {MOST_BYTES})")
    return each <= MOST_BYTES and dropped == 0


def against_victoria(scratch: Path) -> bool:
    gpus = 200
    with ExitStack() as stack:
        engine = VictoriaMetrics(stack, scratch)
        written, sent, dropped = write(gpus, 1, scratch / "day", engine.write_url)
        engine.merge()
        rows, theirs = engine.total('vm_rows{type="storage/'), engine.total("vm_data_size_bytes")
    ours = sum(file.stat().st_size for file in scratch.glob("day/history/*.db"))
    print(f"{gpus} GPUs for a day: {written} values in {ours / 1e6:.1f} MB, {ours / written:.2f} bytes each. "
          f"VictoriaMetrics has {rows:.0f} of {sent} sent in {theirs / 1e6:.1f} MB, {theirs / rows:.2f} bytes each")
    return ours <= MOST_BYTES * written and dropped == 0 and rows >= written


def sizes(scratch: Path) -> bool:
    return all([tiers(scratch), against_victoria(scratch)])
