"""The hub's findings about jobs, from their opening to each GPU's record."""

import json
import signal
import unittest

from fleet import named
from loopback import Receiver, Server, route
from machine import uuid
from protocol import job, pod
from training import BUSY, HOT, QUICK, Training


def lost(finding):
    return finding["slowness"]["estimate"]["gpu_hours_lost"]


class Exporter(Server):
    """Job 7 has its four GPUs. The thermal counter of the slow one grows at each scrape."""

    scrapes = 0

    def answer(self, request):
        self.scrapes += 1
        return 200, {}, "".join(
            f'DCGM_FI_DEV_{field}{{gpu="{gpu}",UUID="{uuid(gpu)}",modelName="NVIDIA H100 PCIe",Hostname="gpu-01",'
            f'hpc_job="7"}} {value}\n' for gpu in range(4) for field, value in {
                "GPU_TEMP": 60, "POWER_USAGE": 300, "GPU_UTIL": 100, "SM_CLOCK": 1400 if gpu == 1 else 1750,
                "THERMAL_VIOLATION": self.scrapes * 10 ** 8 if gpu == 1 else 0}.items()).encode()


class Case(Training):
    def start_job(self, config=QUICK):
        """Job 7 on two nodes, with GPU 2 of the second hot. Gives the finding."""
        self.start(config)
        self.first = self.trainer("gpu-01", job("7"))
        self.second = self.trainer("gpu-02", job("7"), first_rank=4)
        self.second.readings[2] = HOT
        return self.until_open()[0]

    def until_refreshed(self, finding):
        return self.until(lambda: lost(now := self.finding(finding)) > lost(finding) and now, "fresh figures")


class Life(Case):
    def test_a_slow_gpu_is_named_with_one_notice_while_its_figures_grow_and_closes_when_it_recovers(self):
        hook = self.enterContext(Receiver())
        finding = self.start_job(QUICK + route("hook", hook))
        self.assertEqual((named(finding), finding["severity"], finding["rank"]),
                         ("gpu-02 2 straggler/slow-clock", "warning", 6))
        slowness = finding["slowness"]
        self.assertEqual([slowness[each] for each in ("cause", "job", "peers")], ["thermal-software", "job 7 (ada)", 7])
        self.assertEqual(slowness["estimate"]["slowdown_percent"], 40)
        self.assertEqual([each["status"] for each in self.shown(self.second)["gpus"]], ["ok", "ok", "warning", "ok"])
        later = self.until_refreshed(self.until_refreshed(finding))
        self.second.readings[2] = BUSY | {"sm_clock_mhz": 1188, "power_brake_percent": 100}
        self.until(lambda: self.finding(finding)["slowness"]["cause"] == "power-brake", "the new cause")
        self.second.readings[2] = BUSY
        closed = self.until_closed(finding)
        self.assertEqual(closed["closed_because"], "the job no longer waits for it")
        self.assertGreater(lost(closed), lost(later))
        self.until(lambda: len(hook.told()) >= 2, "the resolution")
        self.assertEqual(hook.told(), ["firing slow-clock gpu-02", "resolved slow-clock gpu-02"])

    def test_it_closes_with_its_figures_when_the_job_ends_and_the_next_job_gets_its_own(self):
        finding = self.start_job()
        for node in (self.first, self.second):
            self.assign(node, job("8"))
        self.second.readings[2] = HOT
        closed = self.until_closed(finding)
        self.assertEqual((closed["closed_because"], closed["slowness"]["job"]), ("the job ended", "job 7 (ada)"))
        self.assertGreaterEqual(lost(closed), lost(finding))
        self.assertEqual([each["slowness"]["job"] for each in self.until_open()], ["job 8 (ada)"])

    def test_it_outlasts_a_restart_with_its_start_and_its_cost(self):
        finding = self.until_refreshed(self.start_job())
        for how in (signal.SIGTERM, signal.SIGKILL):
            self.hub.stop(how)
            self.hub.start()
            before = self.finding(finding)
            self.assertGreaterEqual(lost(before), lost(finding))
            finding = self.until(lambda: (now := self.finding(finding))["slowness"] != before["slowness"] and now,
                                 "the new run's first word")
            self.assertEqual((finding["closed"], finding["slowness"]["since"]), (None, before["slowness"]["since"]))
            self.assertGreater(lost(finding), lost(before))
        self.assertEqual(len(self.hub.list("findings", state="all")), 1)

    def test_after_a_restart_one_that_recovered_or_whose_job_ended_meanwhile_closes(self):
        finding = self.start_job()
        other = self.trainer("gpu-03", job("8"))
        other.readings[0] = HOT
        of_other = self.until_open(job="8")[0]
        self.hub.stop()
        self.second.readings[2] = BUSY
        self.assign(other, None)
        self.hub.start()
        self.assertEqual(self.until_closed(finding)["closed_because"], "the job no longer waits for it")
        self.assertEqual(self.until_closed(of_other)["closed_because"], "the job ended")

    def test_a_silent_nodes_finding_stays_open_also_across_a_restart(self):
        finding = self.start_job(QUICK.replace("3600", "3"))
        self.running.remove(self.second)
        self.until_open(rule="node-silent", node="gpu-02")
        self.hub.stop()
        self.hub.start()
        # The clock of this test: a finding of the same age that can close.
        self.first.readings[0] = HOT
        self.until(lambda: self.hub.list("findings", rule="straggler", node="gpu-01"), "the other finding")
        self.assign(self.first, None)
        self.until_open(0, rule="straggler", node="gpu-01")
        self.assertTrue(self.finding(finding)["active"])
        self.assertIn("does not hear gpu-02", str(self.speed("7")["points"]))

    def test_gpus_of_other_jobs_and_shared_ones_are_no_peers_and_a_groups_pods_are(self):
        self.start()
        self.trainer("apart-1", pod("a"), gpus=1)
        self.trainer("apart-2", pod("b"), gpus=1).readings[0] = HOT
        self.trainer("apart-3", pod("c", namespace="other", group="JobSet/train"), gpus=1).readings[0] = HOT
        shared = self.trainer("shared", job("9"))
        shared.hold(1, job("9"), job("10"))
        shared.readings[1] = HOT
        pods = [self.trainer(f"pod-{each}", pod(f"train-{each}", group="JobSet/train"), gpus=1) for each in range(3)]
        pods[1].readings[0] = HOT
        finding = self.until_refreshed(self.until(lambda: self.hub.list("findings"), "a finding")[0])
        self.assertEqual([named(each) for each in self.hub.list("findings")], ["pod-1 0 straggler/slow-clock"])
        self.assertEqual((finding["slowness"]["job"], finding["slowness"]["peers"]), ("JobSet ml/train", 2))

    def test_a_scraped_exporters_job_is_watched_too_with_the_cause_from_its_counters(self):
        exporter = self.enterContext(Exporter())
        self.start(QUICK + f'[[scrape]]\ntargets = "{exporter.address}"\n')
        (finding,) = self.until_open(rule="straggler")
        self.assertEqual((named(finding), finding["slowness"]["job"], finding["slowness"]["cause"]),
                         ("gpu-01 1 straggler/slow-clock", "job 7", "thermal-software"))

    def test_a_port_that_is_slower_than_on_the_jobs_other_nodes_is_named_and_blames_no_gpu(self):
        self.start()
        for number, rate in enumerate((400, 100, 400)):
            self.trainer(f"gpu-0{number}", job("7")).ports = [{"name": b"mlx5_0/1", "gigabits_per_second": rate}]
        self.assertEqual([named(each) for each in self.until_open()], ["gpu-01 node straggler/port-mlx5_0/1"])
        self.assertRegex(self.speed("7")["answer"], "Port mlx5_0/1 runs at 100 Gb/s.*, on gpu-01")
        self.assertEqual(self.hub.get("/stragglers")["total"], 0)

    def test_a_hang_is_one_finding_that_stays_on_its_node_across_a_restart(self):
        self.start(QUICK + "straggler_stall_seconds = 1\n")
        late = self.trainer("gpu-01", job("other"))
        early = self.trainer("gpu-02", job("7"))
        self.beat()
        self.assign(late, job("7"), first_rank=4)
        self.beat(3)
        for node in (early, late):
            node.readings = [BUSY | {"power_watts": 150, "dram_activity_ratio": 0}] * 4
        (finding,) = self.until_open()
        self.assertEqual((finding["rule"], finding["node"]), ("hung-job", "gpu-02"))
        self.assertIn("Job 7 (ada) seems hung", self.speed("7")["answer"])
        self.hub.stop()
        self.hub.start()
        before = self.finding(finding)
        self.until(lambda: self.finding(finding)["slowness"] != before["slowness"], "the new run's first word")
        self.assertEqual([each["id"] for each in self.hub.list("findings", state="all")], [finding["id"]])


class Superseding(Case):
    @staticmethod
    def own_finding(node):
        return node.finding(2, "slow-clock", "warning", "inspect", "straggler")

    def test_the_nodes_own_finding_is_left_out_while_the_jobs_stands_and_returns_if_it_outlasts_that(self):
        hook = self.enterContext(Receiver())
        finding = self.start_job(QUICK + route("hook", hook))
        self.assertFalse(self.second.report(self.own_finding(self.second)).wants_findings)
        self.until_refreshed(finding)
        self.assertEqual([each["id"] for each in self.hub.list("findings", state="all")], [finding["id"]])
        self.assertEqual((self.shown(self.second)["status"], hook.told()), ("warning", ["firing slow-clock gpu-02"]))
        self.assign(self.second, None)
        self.until_closed(finding)
        self.assertEqual(self.until_open()[0]["id_on_node"], 1)

    def test_one_that_came_first_is_closed(self):
        self.start()
        node = self.trainer("gpu-01", job("7"))
        first = self.hub.get(self.opened(node, 2, "slow-clock", "warning", "inspect", "straggler"))
        node.readings[2] = HOT
        closed = self.until_closed(first)
        (finding,) = self.hub.list("findings")
        self.assertEqual(closed["closed_because"], f"finding {finding['id']} says the same for the whole job")
        self.until_refreshed(finding)
        self.assertEqual(len(self.hub.list("findings")), 1)


class Timings(Case):
    def test_they_count_only_for_a_job_on_that_node_and_name_only_its_own_gpus(self):
        self.start()
        victim = self.trainer("gpu-01", job("7"))
        stranger = self.trainer("gpu-02", job("8"))
        stranger.sender = job("7")
        stranger.compute = {0: 1, 1: 1, 2: 3, 3: 1}
        mixed = self.trainer("gpu-03", job("9"))
        mixed.hold(3, job("10"))
        mixed.compute = {0: 1, 1: 1, 2: 1, 3: 3}
        mixed.named_gpus[3] = mixed.gpus[3].labels.id
        self.until_refreshed(self.until(lambda: self.hub.list("findings"), "a finding")[0])
        self.assertEqual([named(each) for each in self.hub.list("findings")], ["gpu-03 node straggler/rank-3"])
        self.assertEqual(self.shown(victim)["status"], "ok")

    def test_a_sender_with_no_job_counts_for_the_job_that_holds_its_gpu(self):
        self.start()
        node = self.trainer("gpu-01", job("7"))
        node.sender, node.compute = None, {0: 1, 1: 3, 2: 1, 3: 1}
        node.named_gpus = {rank: gpu.labels.id for rank, gpu in enumerate(node.gpus)}
        finding = self.until_open()[0]
        self.assertEqual((named(finding), finding["slowness"]["job"]),
                         ("gpu-01 1 straggler/slow-compute", "job 7 (ada)"))

    def test_beside_a_slow_clock_they_make_it_critical_at_once(self):
        finding = self.start_job()
        self.first.compute = dict.fromkeys(range(4), 1)
        self.second.compute = dict.fromkeys(range(4, 8), 1) | {6: 1.6}
        self.until(lambda: self.finding(finding)["severity"] == "critical", "the second signal")
        self.assertEqual(len(self.hub.list("findings", state="all")), 1)


class Records(Case):
    def test_gpus_are_ranked_by_the_jobs_that_they_slowed_with_timings_apart(self):
        self.start(QUICK + "[projects.physics]\naccounts = 'physics'\n[projects.ml]\nnamespaces = 'ml'\n")
        self.assertIn("No GPU was named", self.hub.run("stragglers").stdout)
        node = self.trainer("gpu-01", job("1"))
        for name, hot, slow in [("1", [2], None), ("2", [1, 2], None), ("3", [], 3)]:
            self.assign(node, job(name))
            node.sender = job(name)
            node.compute = {} if slow is None else dict.fromkeys(range(4), 1) | {slow: 2}
            for gpu in hot:
                node.readings[gpu] = HOT
            self.until_open(len(hot) or 1, job=name)
            self.end(name, node)
        self.hub.stop()
        self.hub.start()
        self.beat()
        ranking = json.loads(self.hub.run("stragglers", "--json").stdout)["stragglers"]
        self.assertEqual([(each["index"], each["jobs_named"], each["jobs_named_by_timings"], each["jobs"],
                           each["causes"], each["gpu_hours_lost"] is not None) for each in ranking],
                         [(2, 2, 0, 3, [{"cause": "thermal-software", "jobs": 2}], True),
                          (1, 1, 0, 3, [{"cause": "thermal-software", "jobs": 1}], True),
                          (3, 0, 1, 3, [{"cause": "long-compute", "jobs": 1}], False)])
        self.assertGreater(ranking[0]["usual_lag_percent"], ranking[1]["usual_lag_percent"])
        self.assertEqual(ranking[2]["usual_lag_percent"], 0)
        self.assertRegex(self.hub.run("stragglers", "--limit", 1).stdout,
                         r"gpu-01 +2 +default +2 of 3 jobs .* thermal-software \(2\) +GPU-(.|\n)*1 of 3 GPUs named")
        self.assertIn("it ran 3 jobs, and was the straggler of 2", self.hub.run("gpus", node.uuid(2)).stdout)
        self.assertEqual(self.hub.get(f"/gpus/{node.uuid(0)}")["record"]["jobs_named"], 0)
        self.assertEqual([self.hub.get("/stragglers", cluster=each)["total"] for each in ("default", "east")], [3, 0])
        self.assertEqual(self.hub.run("stragglers", "--cluster", "typo").returncode, 3)

        tokens = {name: self.hub.token("viewer", "--project", name) for name in ("physics", "ml")}
        self.assertEqual([self.hub.get("/stragglers", token=each)["total"] for each in tokens.values()], [3, 0])
        self.assign(node, pod("next"))
        self.workload("next")
        record = self.hub.get(f"/gpus/{node.uuid(2)}", token=tokens["ml"])["record"]
        self.assertEqual((record["jobs"], record["jobs_named"], record["last_finding"]), (1, 0, None))

    def test_a_gpu_alone_in_its_job_is_held_against_its_clock_in_earlier_jobs(self):
        self.start()
        node = self.trainer("gpu-01", job("1"), gpus=1)
        self.until_speed("1", lambda speed: speed["figures"]["watched_gpu_hours"], "a measure")
        self.end("1", node)
        self.hub.stop()
        # As if that job had run for longer.
        self.hub.sql("UPDATE stints SET free_megacycles = 3600 * free_megacycles / free, free = 3600")
        self.hub.start()
        self.assign(node, job("2"))
        node.readings[0] = HOT
        # The store rounds a sum above 1,000, which in so short a job can be worth 1 MHz.
        self.assertRegex(self.until_open()[0]["summary"], "below its own (1979|1980|1981) MHz in earlier jobs")

    def test_a_late_host_counts_against_no_gpu(self):
        self.start(QUICK + "straggler_stall_seconds = 1\n")
        node = self.trainer("gpu-01", job("7"))
        node.readings = [BUSY | {"power_watts": 150}] * 3 + [BUSY | {"utilization_percent": 5, "power_watts": 130}]
        finding = self.until_open(rule="straggler")[0]
        self.assertEqual(named(finding), "gpu-01 3 straggler/late-host")
        self.assertEqual(self.hub.get("/stragglers")["total"], 0)
        gpu = self.hub.get(f"/gpus/{node.uuid(3)}")
        self.assertEqual((gpu["status"], gpu["record"]["causes"]), ("ok", []))

    def test_the_owner_of_a_pool_sees_the_fault_and_nothing_of_another_projects_job(self):
        finding = self.start_job(QUICK + "[projects.ml]\nnamespaces = 'ml'\n")
        self.hub.call("PUT", "/pools/all", {"project": "ml", "select": [{}]})
        token = self.hub.token("viewer", "--project", "ml")
        shown = self.until(lambda: self.hub.list("findings", token=token), "the pool's fault")[0]
        self.assertEqual((shown["id"], shown["slowness"], shown["rank"]), (finding["id"], None, None))
        self.assertNotRegex(json.dumps(shown), "job 7|ada")
        for path in ("/jobs?name=7", self.workload("7") + "/speed", self.workload("7") + "/heat"):
            self.assertEqual(self.status("GET", path, token), 404)


if __name__ == "__main__":
    unittest.main()
