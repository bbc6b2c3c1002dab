"""The simulator's synchronous jobs: their ranks, how they wait, and what a real hub makes of that."""

import unittest
from collections import defaultdict
from statistics import mean

from fleet import BRISK, FleetCase

# With this seed, no job of 64 nodes ends in the first six minutes.
FLEET = 64, "--seed", 2
CAUSES = {"thermal": "thermal-software", "hw-thermal": "thermal-hardware", "power-brake": "power-brake",
          "slow-clock": "clock-deficit", "power-limit": "power-limit", "app-clock": "applications-clock",
          "power-cap": "power-cap", "nvlink-down": "nvlink", "pcie-narrow": "pcie-link", "late-host": "host",
          "hung-job": "hung"}


class Case(FleetCase):
    def start(self, *arguments, thresholds=""):
        self.hub = self.new_hub(f"{BRISK}[thresholds]\n{thresholds}").start()
        self.hub.simulate(*arguments, "--config", self.hub.config)
        self.jobs = defaultdict(list)
        for node in self.hub.list("nodes"):
            for gpu in self.gpus(node["name"]):
                for held in gpu["workloads"]:
                    self.jobs[held["group"] or held["pod"] or held["job"]].append(gpu)

    def gpus(self, node):
        return self.hub.get(f"/nodes/default/{node}")["gpus"]

    def nodes_of_wide_jobs(self):
        return [sorted({gpu["node"] for gpu in gpus}) for gpus in self.jobs.values() if len(gpus) > 8]


class Ranks(Case):
    def assert_ranked(self):
        for gpus in self.jobs.values():
            ranks = [(each["rank"], each["world_size"]) for gpu in gpus for each in gpu["processes"]]
            if gpus[0]["mig_instances"]:
                self.assertEqual(set(ranks), {(None, None)})
                continue
            alone = len(gpus) == 1 or "ipykernel" in gpus[0]["processes"][0]["command"]
            self.assertEqual(ranks, [(None, None) if alone else (rank, len(gpus)) for rank in range(len(gpus))])

    def test_a_jobs_ranks_count_through_its_nodes_also_where_the_fleet_ends_within_a_rack(self):
        self.start(61, "--seed", 2)
        self.assertTrue(self.nodes_of_wide_jobs())
        self.assert_ranked()

    def test_pods_of_whole_nodes_are_one_group_and_the_others_have_ranks_of_their_own(self):
        self.start(*FLEET, "--kubernetes", "--mig", 3)
        self.assertLessEqual({1, 2, 4, 32}, set(map(len, self.jobs.values())))
        self.assert_ranked()
        for name, gpus in self.jobs.items():
            if len(gpus) >= 8:
                self.assertRegex(name, "^Job/")
                self.assertEqual(len({gpu["workloads"][0]["pod"] for gpu in gpus}), len(gpus) / 8)


class Waiting(Case):
    def setUp(self):
        self.start(*FLEET)
        (self.first, self.second, *_), (self.other, *_), *_ = self.nodes_of_wide_jobs()

    def reading(self, node, field):
        return mean(gpu["readings"][field] for gpu in self.gpus(node))

    def test_peers_on_another_node_stay_busy_and_do_less_until_the_repair_and_other_jobs_go_on(self):
        fields = "power_watts", "tensor_activity_ratio"
        before = {(node, field): self.reading(node, field) for node in (self.second, self.other) for field in fields}

        def shares(node):
            return [self.reading(node, field) / before[node, field] for field in fields]

        self.hub.inject(self.first, "thermal", 3)
        self.hub.until(lambda: max(shares(self.second)) < 0.75, "its peers' wait")
        self.assertAlmostEqual(shares(self.second)[1], 0.55, delta=0.08)
        self.assertGreater(self.reading(self.second, "utilization_percent"), 85)
        self.assertGreater(min(shares(self.other)), 0.88)
        self.hub.inject(self.first, "repair")
        self.hub.until(lambda: min(shares(self.second)) > 0.88, "their recovery")

    def test_a_late_rank_is_nearly_idle_while_its_peers_spin_at_a_fifth_of_their_power(self):
        self.hub.inject(self.first, "late-host", 3)
        self.hub.until(lambda: self.gpus(self.first)[3]["readings"]["utilization_percent"] < 8, "the late rank")
        self.hub.until(lambda: self.reading(self.second, "power_watts") < 200, "its peers' wait")
        self.assertGreaterEqual(self.reading(self.second, "utilization_percent"), 98)


class Causes(Case):
    QUICK = "straggler_seconds = 4\nstraggler_stall_seconds = 4\nlasting_seconds = 4\nclear_seconds = 2\n"

    def causes(self, **filters):
        return sorted((each["node"], (each["gpu"] or {}).get("index"), each["slowness"]["cause"])
                      for each in self.hub.list("findings", **filters) if each["slowness"])

    def test_the_hub_names_each_fault_that_a_job_waits_for_and_nothing_else(self):
        self.start(*FLEET, thresholds=self.QUICK)
        nodes = [gpus[0]["node"] for gpus in sorted(self.jobs.values(), key=len)]
        wide = nodes.pop()
        self.hub.inject(wide, "port-flap", 2)
        expected = [(wide, None, "infiniband")]
        self.assertGreaterEqual(len(nodes), len(CAUSES))
        for node, (fault, cause) in zip(nodes, CAUSES.items()):
            self.hub.inject(node, fault, 5)
            expected.append((node, None if cause == "hung" else 5, cause))
        self.until_equal(self.hub, self.causes, sorted(expected))
        self.hub.inject("sim-[001-064]", "repair")
        # The drops of a port are remembered for five minutes.
        self.until_equal(self.hub, lambda: set(self.causes()) - {(wide, None, "infiniband")}, set())
        self.assertEqual({node for node, *_ in self.causes(state="all")}, {node for node, *_ in expected})

    def test_healthy_jobs_raise_nothing_even_where_a_deficit_need_last_only_two_seconds(self):
        self.start(*FLEET, "--mixed", "--kubernetes", thresholds="straggler_seconds = 2\nstraggler_stall_seconds = 2\n")
        target = self.hub.get("/hub")["reports"] + 64 * 75
        self.hub.until(lambda: self.hub.get("/hub")["reports"] >= target, "fifteen seconds of reports")
        self.assertEqual(self.hub.list("findings", state="all"), [])

    def test_timings_that_agree_with_a_low_clock_make_it_critical(self):
        self.start(*FLEET, thresholds=self.QUICK)
        by_account = {gpus[0]["workloads"][0]["account"]: gpus[-1]["node"] for gpus in self.jobs.values()}
        for account in "vision", "physics":
            self.hub.inject(by_account[account], "slow-clock", 5)
        self.until_equal(self.hub, lambda: {each["node"]: (each["severity"], each["slowness"]["signals"])
                                            for each in self.hub.list("findings")},
                         {by_account["vision"]: ("critical", 2), by_account["physics"]: ("warning", 1)})

    def test_cpus_on_the_wrong_numa_node_are_no_finding_and_the_jobs_answer_has_them(self):
        self.start(*FLEET)
        node = self.nodes_of_wide_jobs()[0][1]
        self.hub.inject(node, "far-cpus", 6)
        (job,) = self.hub.until(lambda: self.hub.list("workloads", node=node), "the job")

        def far():
            return [(gpu["node"], gpu["index"]) for point in self.hub.get(f"/workloads/{job['id']}/speed")["points"]
                    if point["topic"] == "numa" for gpu in point["gpus"]]

        self.until_equal(self.hub, far, [(node, 6)])
        self.assertEqual(self.hub.list("findings", state="all"), [])


if __name__ == "__main__":
    unittest.main()
