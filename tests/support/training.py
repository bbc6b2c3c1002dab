"""Stand-in nodes that run jobs, and report readings that a test chooses, for the hub's rules about jobs."""

import time

from protocol import RESTRAINTS, Case, pb, process

PERIOD = 0.1
QUICK = f"""
[hub]
report_seconds = {PERIOD}
silent_seconds = 3600
[thresholds]
straggler_seconds = 1
clear_seconds = 0.5
"""
BUSY = {"sm_clock_mhz": 1980, "utilization_percent": 100, "power_watts": 650, "temperature_celsius": 60,
        **dict.fromkeys(RESTRAINTS, 0)}
HOT = BUSY | {"sm_clock_mhz": 1188, "temperature_celsius": 88, "sw_thermal_percent": 100}
IDLE = BUSY | {"sm_clock_mhz": 345, "utilization_percent": 0, "power_watts": 70}


class Training(Case):
    def start(self, config=QUICK):
        self.running = []
        self.step = 0
        return super().start(config)

    def trainer(self, name, workload, gpus=4, first_rank=0, **options):
        """A node whose GPUs are all busy for the workload. Tests change its `readings` and `ports`, and its
        `compute` seconds by rank to send timings of its `sender`."""
        node = self.node(name, gpus=gpus, **options)
        node.compute, node.sender, node.named_gpus, node.ports = {}, workload, {}, []
        self.assign(node, workload, first_rank)
        self.running.append(node)
        return node

    @staticmethod
    def assign(node, workload, first_rank=0):
        """None frees its GPUs."""
        node.readings = [BUSY if workload else IDLE] * len(node.gpus)
        for gpu in range(len(node.gpus)):
            ranked = process(100 + gpu, "python", rank=first_rank + gpu, world_size=8, memory_mib=1000)
            node.hold(gpu, workload, processes=[ranked]) if workload else node.hold(gpu)

    def beat(self, times=1):
        """A report of each running node, which resends its findings if the hub asks."""
        for _ in range(times):
            self.step += 1
            for node in self.running:
                timings = [pb.RankSteps(rank=rank, job=node.sender, gpu=node.named_gpus.get(rank),
                                        steps=[{"step": self.step, "compute_seconds": seconds}])
                           for rank, seconds in node.compute.items()]
                summary = node.uneven_summary(node.readings, timings, node.ports)
                if node.report(summaries=[summary]).wants_findings:
                    node.report(*(each for each in node.findings if each.finding.active))
            time.sleep(PERIOD)

    def until(self, probe, what):
        """The nodes go on reporting meanwhile."""
        return self.hub.until(lambda: self.beat() or probe(), what)

    def until_open(self, count=1, **filters):
        return self.until(lambda: len(found := self.hub.list("findings", **filters)) == count and (found or True),
                          f"{count} open findings")

    def finding(self, known):
        return self.hub.get(f"/findings/{known['id']}")

    def until_closed(self, known):
        return self.until(lambda: (now := self.finding(known))["closed"] and now, "the finding's end")

    def workload(self, name, **options):
        """The path of the latest of that name."""
        answer = self.until(lambda: (found := self.hub.call("GET", "/jobs", name=name, **options))[0] == 200 and found,
                            f"the job {name}")
        return f"/workloads/{answer[1]['jobs'][0]['id']}"

    def speed(self, name, **options):
        return self.hub.get(self.workload(name, **options) + "/speed", **options)

    def until_speed(self, name, test, what):
        return self.until(lambda: test(found := self.speed(name)) and found, what)

    def end(self, name, *nodes):
        """Until the hub has stored the job's end, and what it measured."""
        path = self.workload(name)
        for node in nodes:
            self.assign(node, None)
        self.until(lambda: self.hub.get(path)["ended"] and not self.hub.list("findings", job=name) and self.hub.sql(
            f"SELECT 1 FROM stints WHERE workload = {path.rpartition('/')[2]}"), "the job's end")


def levels(speed):
    """The worst level of each topic."""
    return {point["topic"]: point["level"] for point in reversed(speed["points"])}


def text_of(speed, topic):
    return " ".join(point["text"] for point in speed["points"] if point["topic"] == topic)
