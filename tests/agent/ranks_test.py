"""Ranks, NUMA nodes, set clocks and InfiniBand ports, from a made-up /proc and /sys."""

import unittest

from case import is_up
from machine import address, eventually
from pace_case import PaceCase

NODE_OF_TWO = {"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 2}


def of_processes(gpus, *keys):
    return {gpu["index"]: [tuple(process[key] for key in keys) for process in gpu["processes"]]
            for gpu in gpus if gpu["processes"]}


class Ranks(PaceCase):
    def assert_seen(self, expected, *keys):
        """By check alone, and by an agent."""
        self.assertEqual(of_processes(self.machine.check()["gpus"], *keys), expected)
        agent = self.machine.start()
        eventually(lambda: of_processes(self.watched(), *keys) == expected, "the agent's view")
        self.assertEqual(of_processes(self.machine.check()["gpus"], *keys), expected)
        return agent

    def test_the_innermost_launcher_gives_the_rank(self):
        cases = [({"RANK": 11, "WORLD_SIZE": 16, "LOCAL_RANK": 3} | NODE_OF_TWO, (11, 16)),
                 ({"OMPI_COMM_WORLD_RANK": 5, "OMPI_COMM_WORLD_SIZE": 8} | NODE_OF_TWO, (5, 8)),
                 ({"PMI_RANK": 6, "PMI_SIZE": 8}, (6, 8)),
                 ({"HOROVOD_RANK": 0, "HOROVOD_SIZE": 4}, (0, 4)),
                 ({"PMIX_RANK": 1} | NODE_OF_TWO, (1, 2)),
                 ({"PMIX_RANK": 9}, (9, None)),
                 ({"SLURM_PROCID": 0, "SLURM_NTASKS": 8}, (None, None)),
                 ({"RANK": -1, "WORLD_SIZE": 8}, (None, None)),
                 ({"RANK": 2**20, "WORLD_SIZE": 2**21}, (None, None)),
                 ({"RANK": 8, "WORLD_SIZE": 8}, (8, None))]
        for pid, (environment, _) in enumerate(cases, 100):
            self.process(pid, "python3", **environment)
        self.use_gpus({0: [(pid, 900) for pid in range(100, 100 + len(cases))]})
        self.assert_seen({0: [expected for _, expected in cases]}, "rank", "world_size")

    def test_workers_that_inherit_one_rank_have_none(self):
        for pid in 71, 72:
            self.process(pid, "python3", parent=70, **NODE_OF_TWO)
        self.process(81, "python3", parent=80, RANK=1)
        self.process(82, "python3", parent=81, RANK=1)
        self.use_gpus({0: [(71, 9000)], 1: [(72, 9000)], 2: [(81, 9000), (82, 400)], 3: [(81, 9000)]})
        self.assert_seen({0: [(None,)], 1: [(None,)], 2: [(1,), (1,)], 3: [(1,)]}, "rank")

    def test_cpus_are_far_only_if_none_is_on_the_gpus_numa_node(self):
        for node, cpus in enumerate(["0-31,64-95", "32-63,96-127", ""]):
            self.machine.write(f"root/sys/devices/system/node/node{node}/cpulist", cpus + "\n")
        for gpu, node in enumerate([0, 0, 1, 2, -1]):
            for name, text in {"vendor": "0x10de", "class": "0x030200", "numa_node": node}.items():
                self.machine.write(f"root/sys/bus/pci/devices/{address(gpu)}/{name}", f"{text}\n")
        for pid, cpus in (71, "32-63,100"), (72, "40,95-99"):
            self.process(pid, "python3")
            with open(self.machine.root / f"proc/{pid}/status", "a") as status:
                status.write(f"Groups:\t{'1000 ' * 500}\nCpus_allowed:\tff\nCpus_allowed_list:\t{cpus}\n")
        self.use_gpus({gpu: [(72 if gpu == 1 else 71, 9000)] for gpu in range(5)})
        self.assert_seen({0: [("32-63,100",)], 1: [(None,)], 2: [(None,)], 3: [(None,)], 4: [(None,)]}, "far_cpus")
        self.assertEqual([gpu["numa_node"] for gpu in self.watched()[:5]], [0, 0, 1, 2, None])


class Clocks(PaceCase):
    def test_the_application_clock_is_read_again_and_served_when_asked_for(self):
        self.assertEqual(self.machine.check()["gpus"][3]["readings"]["applications_clock_mhz"], 1980)
        name = "DCGM_FI_DEV_APP_SM_CLOCK"
        agent = self.machine.start("-f", self.machine.write("counters.csv", f"{name}, gauge, The set clock.\n"))
        self.machine.play("[3]\napplications_clocks = 1200 1200 2619")
        scrape = agent.until(lambda scrape: scrape.value(name, gpu=3) == 1200)
        self.assertEqual(scrape.value(name, gpu=2), 1980)


class Ports(PaceCase):
    def port(self, device, state="4: ACTIVE", rate="400 Gb/sec (4X NDR)", **counters):
        files = {"rate": rate} | {f"counters/{name}": count for name, count in counters.items()} | {"state": state}
        for name, text in files.items():
            self.machine.write(f"root/sys/class/infiniband/{device}/ports/1/{name}", f"{text}\n")

    def until_ports(self, *expected):
        def latest():
            ports = ([[]] + [frame.ports.ports for frame in self.frames() if frame.HasField("ports")])[-1]
            return [(port.name.decode(), port.active, port.gigabits_per_second,
                     *(getattr(port, key) if port.HasField(key) else None for key in ("downs", "errors")))
                    for port in ports]
        eventually(lambda: latest() == list(expected), f"the ports {expected}")

    def test_ports_are_followed_and_a_counter_that_cannot_be_read_is_absent(self):
        self.port("mlx5_0", link_downed=1, link_error_recovery=2, symbol_error=10, port_rcv_errors=5)
        self.port("mlx5_1", "1: DOWN", "2.5 Gb/sec (1X SDR)")
        self.port("mlx5_9")
        (self.machine.root / "sys/class/infiniband/mlx5_9/device").mkdir()
        (self.machine.root / "sys/class/infiniband/mlx5_9/device/physfn").symlink_to("..")
        agent = self.machine.start()
        unused = ("mlx5_1/1", False, 2.5, None, None)
        self.until_ports(("mlx5_0/1", True, 400, 3, 15), unused)
        self.assertEqual(is_up(agent.scrape(), "infiniband"), 1)
        self.port("mlx5_0", rate="100 Gb/sec (1X NDR)", link_downed=4, symbol_error="N/A (no PMA)")
        self.until_ports(("mlx5_0/1", True, 100, 6, None), unused)


if __name__ == "__main__":
    unittest.main()
