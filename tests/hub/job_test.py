"""gpuvigil job, and a job's heat map."""

import json
import unittest

from protocol import PATIENT, job, pod, process
from training import BUSY, HOT, IDLE, Training, levels, text_of


def measured(speed):
    return speed["figures"]["watched_gpu_hours"] > 0


class Answers(Training):
    def test_a_healthy_job_at_its_power_cap_is_fine_and_what_was_not_measured_is_said(self):
        self.start()
        self.trainer("gpu-01", job("7")).readings = [BUSY | {"power_cap_percent": 90}] * 4
        speed = self.until_speed("7", lambda each: levels(each)["straggler"] == "ok", "a comparison")
        self.assertEqual((speed["status"], speed["answer"]), ("ok", "Nothing that was measured slows it down."))
        self.assertEqual(levels(speed), {"straggler": "ok", "faults": "ok", "throttling": "ok", "idle": "ok",
                                         "unused": "ok", "activity": "unknown", "numa": "unknown"})
        self.assertIn("at the power cap for 90% of its GPU time, which is normal", text_of(speed, "throttling"))
        self.assertEqual([speed["figures"][each] for each in ("idle_percent", "sm_activity_percent")], [0, None])
        self.assertEqual(self.hub.run("job", 7).returncode, 0)

    def test_the_straggler_leads_and_the_answer_outlasts_the_job_and_the_hub(self):
        self.start()
        node = self.trainer("gpu-01", job("7"))
        node.readings[2] = HOT
        finding = self.until_open()[0]
        self.assertIn("It waits for a straggler: GPU 2 of gpu-01 (rank 2) is busy at 1188", self.speed("7")["answer"])
        self.end("7", node)
        before = self.speed("7")
        self.hub.stop()
        self.hub.start()
        done = self.hub.run("job", 7, "--json")
        self.assertEqual((done.returncode, json.loads(done.stdout)), (1, before))
        self.assertEqual([(each["topic"], each["level"], [gpu["index"] for gpu in each["gpus"]], each["findings"])
                          for each in before["points"][:2]],
                         [("straggler", "warning", [2], [finding["id"]]), ("throttling", "warning", [2], [])])
        self.assertEqual((before["figures"]["slowdown_percent"], before["figures"]["throttled_percent"]["sw_thermal"]),
                         (40, 25))
        self.assertRegex(self.hub.run("job", "7.batch").stdout, r"^WARNING  job 7 \(ada\)\nIt waited for a straggler")

    def test_a_running_jobs_figures_carry_on_over_a_restart(self):
        self.start()
        node = self.trainer("gpu-01", job("7"), gpus=1)
        node.readings = [HOT]
        before = self.until_speed("7", measured, "a measure")["figures"]["watched_gpu_hours"]
        self.hub.stop()
        self.hub.start()
        node.readings = [BUSY]
        speed = self.until_speed("7", lambda each: each["figures"]["throttled_percent"]["sw_thermal"] < 100, "more")
        self.assertGreater(speed["figures"]["watched_gpu_hours"], before)
        self.assertGreater(speed["figures"]["throttled_percent"]["sw_thermal"], 0)
        self.assertEqual(text_of(speed, "straggler"), "It has no second GPU to wait for.")

    def test_unused_gpus_little_activity_and_far_cpus_are_the_jobs_own_and_leave_it_ok(self):
        self.start()
        node = self.trainer("gpu-01", job("7"))
        node.readings = [BUSY | {"sm_activity_ratio": 120}] + [IDLE] * 3
        node.hold(0, job("7"), processes=[process(5, "python", far_cpus="32-63")])
        speed = self.until_speed("7", measured, "a measure")
        self.assertEqual((speed["status"], speed["answer"]),
                         ("ok", "It was given 3 of its 4 GPUs and did no work there."))
        self.assertEqual([each["topic"] for each in speed["points"] if each["level"] == "info"],
                         ["unused", "activity", "numa"])
        self.assertIn("only 12% of the time, at a utilization of 100%", text_of(speed, "activity"))
        self.assertIn("GPU 0 of gpu-01, its process may run only on CPUs of another NUMA node", text_of(speed, "numa"))
        self.assertIn("Cannot tell", text_of(speed, "straggler"))
        self.assertIn("On: gpu-01 GPU 1, gpu-01 GPU 2, gpu-01 GPU 3", self.hub.run("job", 7).stdout)
        node.readings[0] = IDLE
        self.until_speed("7", lambda each: levels(each)["idle"] == "info", "much idle time")

    def test_a_fault_counts_if_it_hurt_this_job(self):
        self.start()
        node = self.trainer("gpu-01", pod("train"))
        self.trainer("gpu-02", pod("train", namespace="other"))
        self.trainer("gpu-01", pod("train"), cluster="east")
        self.until(lambda: len(self.hub.list("workloads")) == 3, "the three pods")
        self.beat(3)
        self.opened(node, 1)
        self.assertEqual(self.hub.run("job", "ml/train", "--cluster", "east").returncode, 0)
        done = self.hub.run("job", "ml/train", "--cluster", "default")
        self.assertEqual(done.returncode, 2)
        self.assertIn("A fault hit it: GPU 1 of gpu-01 has xid 79.", done.stdout)
        self.assertEqual(levels(self.speed("other/train"))["faults"], "ok")

    def test_without_clocks_it_cannot_tell_and_still_says_why_after_the_end(self):
        self.start()
        node = self.trainer("gpu-01", job("7"))
        node.readings = [{"utilization_percent": 100, "power_watts": 600}] * 4
        self.until_speed("7", lambda each: measured(each) and "no clock" in text_of(each, "straggler"), "the reason")
        self.end("7", node)
        self.hub.stop()
        self.hub.start()
        speed = self.speed("7")
        self.assertEqual(text_of(speed, "straggler"), "Cannot tell whether one GPU lags the others: no clock readings.")
        self.assertIn("but the hub cannot tell", speed["answer"])
        self.assertEqual(levels(speed)["throttling"], "unknown")

    def test_a_job_that_was_never_measured_is_unknown(self):
        self.start()
        node = self.node("gpu-01")
        node.hold(0, job("7"))
        node.report()
        self.assertEqual(self.speed("7")["status"], "unknown")
        done = self.hub.run("job", 7)
        self.assertEqual(done.returncode, 3)
        self.assertIn("have not been measured yet", done.stdout)

    def test_a_mig_pod_is_judged_by_its_own_instance(self):
        self.start()
        node = self.node("mig-01", gpus=1)
        node.split(0, "3g.40gb", "3g.40gb")
        node.hold(0, pod("busy", gpu_instance=1), pod("lazy", gpu_instance=2))
        for _ in range(3):
            node.report(summaries=[node.summary(sm_clock_mhz=1980, instances={(0, 1): {"sm_activity_ratio": 800},
                                                                              (0, 2): {"sm_activity_ratio": 0}})])
        self.assertEqual(self.speed("busy")["figures"]["sm_activity_percent"], 80)
        self.assertEqual(self.speed("lazy")["answer"], "It was given its MIG instance and did no work there.")


class Names(Training):
    def test_a_pod_or_its_groups_name_gives_the_whole_group_and_a_name_used_again_its_latest_run(self):
        self.start()
        nodes = [self.trainer(f"gpu-0{each}", pod(f"train-{each}", group="JobSet/train")) for each in (1, 2)]
        self.until(lambda: len(self.hub.list("workloads")) == 2, "both pods")
        for words in (["train-1"], ["ml/train-2"], ["train"], ["ml/train"], ["jobset/train"], ["pod/train-1"],
                      ["JobSet", "ml/train"], ["ml/JobSet/train"], ["jobset.jobset.x-k8s.io/train"], [" train-1 "]):
            with self.subTest(words):
                found = json.loads(self.hub.run("job", *words, "--json").stdout)["job"]
                self.assertEqual((found["label"], found["workloads"], found["gpu_count"], found["nodes"]),
                                 ("JobSet ml/train", 2, 8, "gpu-[01-02]"))
        for node in nodes:
            self.assign(node, None)
        self.until(lambda: not self.hub.list("workloads"), "their end")
        self.hub.sql("UPDATE workloads SET began = began - 3600, ended = ended - 3600")
        self.assign(nodes[0], pod("train-1", group="JobSet/train"))
        self.until(lambda: self.hub.list("workloads"), "the next run")
        self.assertEqual([self.speed(name)["job"]["gpu_count"] for name in ("train", "train-2")], [4, 8])

    def test_a_name_that_several_have_or_none_gets_a_way_on(self):
        self.start()
        self.trainer("a", pod("train"))
        self.trainer("b", pod("train", namespace="other"))
        self.trainer("c", job("7"))
        self.trainer("c", job("7"), cluster="east")
        self.until(lambda: len(self.hub.list("workloads")) == 4, "all four")
        for name in ("train", "7"):
            done = self.hub.run("job", name)
            self.assertEqual((done.returncode, done.stdout), (3, ""))
            offered = [line.split()[-4:-1] for line in done.stderr.splitlines()[1:]]
            found = [json.loads(self.hub.run("job", *each, "--json").stdout)["job"]["id"] for each in offered]
            self.assertEqual(len(set(found)), 2, done.stderr)
        for name, message in {"8": "no job or pod 8.", "7_3": "sacct -X -n -o JobIDRaw -j 7_3", "/": "no job or pod",
                              "wrong/train": "no job or pod wrong/train", "": "name must be"}.items():
            done = self.hub.run("job", name)
            self.assertEqual(done.returncode, 3)
            self.assertIn(message, done.stderr)


class Heat(Training):
    def replay(self, nodes, readings_at):
        """Ten summaries, ten seconds apart, of a job that began before them."""
        self.hub.until(lambda: [each["node_count"] for each in self.hub.list("workloads")] == [len(nodes)], "the job")
        for table in ("workloads", "holdings"):
            self.hub.sql(f"UPDATE {table} SET began = began - 300")
        for node in nodes:
            summaries = [node.uneven_summary(readings_at(node, step)) for step in range(10)]
            for step, summary in enumerate(summaries):
                summary.ago = 200 - 10 * step
            node.report(summaries=summaries)

    def holder(self, name, gpus, **options):
        node = self.node(name, gpus=gpus, **options)
        self.assign(node, job("7"))
        node.report()
        return node

    def heat(self, **parameters):
        heat = self.hub.get(self.workload("7") + "/heat", **parameters)
        self.assertEqual({len(row["values"]) for row in heat["rows"]}, {len(heat["times"])})
        for row in heat["rows"]:
            row["values"] = [each for each in row["values"] if each is not None]
        return heat

    def test_a_deficit_is_against_busy_peers_of_one_model_also_after_the_job(self):
        self.start(PATIENT)
        nodes = [self.holder("gpu-01", 4), self.holder("gpu-02", 2, model="NVIDIA A100")]
        slower = BUSY | {"sm_clock_mhz": 1410}
        self.replay(nodes, lambda node, step: [slower] * 2 if node is nodes[1]
                    else [BUSY, HOT if step >= 6 else BUSY, BUSY, IDLE])
        expected = [[0] * 10, [0] * 6 + [40] * 4, [0] * 10, [], [0] * 10, [0] * 10]
        self.assertEqual([row["values"] for row in self.heat()["rows"]], expected)
        self.assertEqual(self.heat(field="temperature_celsius")["rows"][1]["values"], [60] * 6 + [88] * 4)
        self.assertIn("no clock", self.heat(from_="-60s")["note"])
        for node in nodes:
            self.assign(node, None)
            node.report()
        self.workloads(0)
        self.hub.stop()
        self.hub.start()
        self.assertEqual([row["values"] for row in self.heat()["rows"]], expected)
        # What the GPU did for another job is not shown.
        self.hub.sql("UPDATE holdings SET ended = began")
        self.assertEqual([row["values"] for row in self.heat(field="power_watts")["rows"]], [[]] * 6)

    def test_a_large_job_keeps_its_suspects_and_the_median_of_the_healthy(self):
        self.start(PATIENT)
        nodes = [self.holder(f"gpu-{each}", 32) for each in range(4)]
        self.replay(nodes, lambda node, _: [HOT if node is nodes[2] and gpu >= 20 else BUSY for gpu in range(32)])
        nodes[2].report(*(nodes[2].finding(gpu, "slow-clock", "warning", "inspect", "straggler")
                          for gpu in range(20, 32)))
        heat = self.heat(limit=8)
        self.assertEqual((heat["gpu_count"], heat["left_out"], heat["suspects_left_out"]), (128, 112, 0))
        self.assertEqual([(row["shown_as"], row["values"]) for row in heat["rows"]],
                         [("suspect", [40] * 10)] * 12 + [("sample", [0] * 10)] * 4)


if __name__ == "__main__":
    unittest.main()
