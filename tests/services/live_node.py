"""A simulated node whose GPUs are fake and whose processes are real."""

import shutil
from pathlib import Path

import sandbox
from machine import Machine

IDLE = "gpus = 4\nutilization = 0 0\ncompute_processes = none\nmemory = 81559 480 1\n"


class LiveNode(Machine):
    """Four H100s, idle until use() says otherwise."""

    def __init__(self):
        assert sandbox.is_inside(), "outside, the agent would see the host's own jobs"
        super().__init__()
        shutil.rmtree(self.root / "proc")
        (self.root / "proc").symlink_to("/proc")
        self.write("root/etc/passwd", Path("/etc/passwd").read_bytes())
        self.use({})

    def use(self, pids):
        """From now on, each of these GPUs is kept busy by its process."""
        self.play(IDLE + "".join(f"[{gpu}]\nutilization = 100 40\ncompute_processes = {pid} 30000 -1\n"
                                 for gpu, pid in pids.items()))

    def finding(self, rule):
        """As gpuvigil check tells of it."""
        (found,) = [each for each in self.check()["findings"] if each["rule"] == rule and each["active"]]
        return found


def workloads(scrape, *labels):
    """For each workload on each GPU, the GPU's number and these labels. Sorted."""
    return sorted((int(each["gpu"]), *map(each.get, labels)) for each in scrape.labels("gpuvigil_workload_info"))


def until_workloads(agent, labels, expected):
    try:
        return agent.until(lambda scrape: workloads(scrape, *labels) == sorted(expected), f"the workloads {expected}")
    except AssertionError as error:
        raise AssertionError(f"{error}\nworkloads: {workloads(agent.scrape(), *labels)}") from None


def after_judging(agent):
    """A scrape from well after the tests' no_job_seconds: a sample takes at least 50 ms."""
    return agent.after_samples(40)
