"""The straggler detector on real data, through `gpuvigil check`, and then on simulated jobs."""

import csv
import json
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from node import PROGRAM, ROOT

CAPTURES = ROOT.parent / "shared/captures"
DEFICITS = (3, 5, 10, 15, 20, 25, 45)
# The ranks that are slow in each.
RANK_FILES: dict[str, set[int]] = {"slow-worker": {0}, "stage-imbalance": set(), "seqlen-imbalance": set()}
RUN_SECONDS = 120

Row = dict[str, Any]


def read(name: str) -> list[Row]:
    with (CAPTURES / name).open() as file:
        return list(csv.DictReader(file))


def grouped(rows: Iterable[Row], *columns: str) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns)].append(row)
    return list(groups.values())


def check(scratch: Path, rows: Sequence[Row]) -> list[Row]:
    """The findings of all nodes."""
    with (scratch / "input.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)
    run = subprocess.run([PROGRAM, "check", "--json", file.name], capture_output=True, text=True)
    result = json.loads(run.stdout)
    if result["status"] == "unknown":
        raise SystemExit(f"check could not judge its input:\n{run.stdout}{run.stderr}")
    return [{**finding, "node": node["name"]} for node in result["nodes"] for finding in node["findings"]]


def blamed(findings: Iterable[Row]) -> list[Row]:
    return [finding for finding in findings if finding["active"] and finding["severity"] != "info"]


def blamed_ranks(scratch: Path, rows: Sequence[Row]) -> set[int]:
    return {finding["rank"] for finding in blamed(check(scratch, rows))}


def blamed_gpus(scratch: Path, rows: Sequence[Row]) -> set[tuple[str, int]]:
    return {(finding["node"], (finding["gpu"] or {}).get("index", -1)) for finding in blamed(check(scratch, rows))}


def v100_samples(runs: Sequence[list[Row]], deficit: float = 0, together: bool = False) -> list[Row]:
    """Each run becomes a node, sampled each second. Run n has its GPU n % 4 slowed by the deficit.

    The file has statistics and no series. A GPU's clock is its median, but for as many samples at its minimum as give
    its mean. Their order is not known: they are scattered, or `together` in one stretch, which is the hardest for a
    detector. Temperature and power are the medians, and utilization, which was not logged, is 100.
    """
    samples = []
    for number, run in enumerate(runs):
        for second in range(RUN_SECONDS):
            for gpu in sorted(run, key=lambda row: int(row["device"])):
                median, lowest, index = float(gpu["freq"]), float(gpu["min_freq"]), int(gpu["device"])
                low_seconds = RUN_SECONDS * (median - float(gpu["mean_freq"])) / (median - lowest)
                turn = (second * (1 if together else 47) + 29 * index) % RUN_SECONDS
                clock = lowest if turn < round(low_seconds) else median
                samples.append({"timestamp": f"2022/05/18 00:{second // 60:02}:{second % 60:02}.000",
                                "hostname": f"run-{number}", "index": index, "name": "Tesla V100-SXM2-16GB",
                                "clocks.sm [MHz]": round(clock * (1 - deficit if index == number % 4 else 1)),
                                "temperature.gpu": round(float(gpu["temp"])), "power.draw [W]": gpu["pwr"],
                                "utilization.gpu [%]": 100})
    return samples


def frontera(scratch: Path) -> None:
    """It has a median time for each GPU and run. A GPU's five runs become five steps of one job of all GPUs."""
    rows = read("fleet/frontera-resnet-itertime.csv")
    within = max(max(times) / statistics.median(times)
                 for run in grouped(rows, "cabinet", "node", "train_time")
                 for times in [[float(row["perf"]) for row in run]])
    gpus = grouped(rows, "uuid")
    times = [statistics.median(float(row["perf"]) for row in gpu) for gpu in gpus]
    slow = {rank for rank, time in enumerate(times) if time > 1.1 * statistics.median(times)}
    named = blamed_ranks(scratch, [{"step": step, "rank": rank, "compute_s": row["perf"]}
                                   for rank, gpu in enumerate(gpus) for step, row in enumerate(gpu)])
    print(f"| Frontera, {len(gpus)} GPUs | {len(named)} named. {len(slow)} are over 10% slower than the fleet, and "
          f"none over {100 * (within - 1):.0f}% slower than the others of its run |")


def untouched(scratch: Path, runs: Sequence[list[Row]]) -> bool:
    print("| Real data | Result |\n|---|---|")
    met = True
    for name, slow in RANK_FILES.items():
        findings = check(scratch, read(f"ranks/{name}.csv"))
        print(f"| `{name}.csv` |", "; ".join(f"{each['severity']}: {each['summary']}" for each in findings), "|")
        met &= {finding["rank"] for finding in blamed(findings)} == slow
    wrong = blamed_gpus(scratch, v100_samples(runs))
    at_worst = blamed_gpus(scratch, v100_samples(runs, together=True))
    print(f"| {len(runs)} runs of 4 V100s | {len(wrong)} GPUs blamed, "
          f"and {len(at_worst)} with the low samples together |")
    frontera(scratch)
    return met and not wrong


def injected(scratch: Path, runs: Sequence[list[Row]]) -> None:
    print("\n| Real data with a fault injected |", " | ".join(f"{each}%" for each in DEFICITS), "| Others blamed |")
    print("|---" * (len(DEFICITS) + 2) + "|")
    slowed = {(f"run-{number}", number % 4) for number in range(len(runs))}
    named = [blamed_gpus(scratch, v100_samples(runs, deficit / 100)) for deficit in DEFICITS]
    print(f"| One V100's clock in each of {len(runs)} runs |", " | ".join(str(len(each & slowed)) for each in named),
          f"| {sum(len(each - slowed) for each in named)} |")
    for name, slow in RANK_FILES.items():
        rows = read(f"ranks/{name}.csv")
        ranks = {int(row["rank"]) for row in rows} - slow
        found, others = dict.fromkeys(DEFICITS, 0), 0
        for deficit in DEFICITS:
            for rank in ranks:
                named_ranks = blamed_ranks(scratch, [
                    {**row, "compute_s": f"{float(row['compute_s']) / (1 - deficit / 100):.4f}"}
                    if int(row["rank"]) == rank else row for row in rows])
                found[deficit] += rank in named_ranks
                others += len(named_ranks - slow - {rank})
        print(f"| Each of {len(ranks)} sound ranks of `{name}.csv` in turn |", " | ".join(map(str, found.values())),
              f"| {others} |")


def real(scratch: Path) -> bool:
    if not CAPTURES.is_dir():
        print(f"Skipping the real data: it is not part of the repository, and {CAPTURES} does not exist.")
        return True
    runs = grouped(read("fleet/v100-longhorn-bert-4gpu-runs.csv"), "ts", "cabinet", "node")
    met = untouched(scratch, runs)
    injected(scratch, runs)
    return met


def evaluate(scratch: Path) -> bool:
    met = real(scratch)
    print(flush=True)
    return subprocess.run([ROOT / "build/bench_stragglers"]).returncode == 0 and met
