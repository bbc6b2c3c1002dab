"""gpuvigil sim, sim inject and up --simulate, against a real hub."""

import json
import re
import signal
import unittest
from collections import Counter, defaultdict
from itertools import groupby
from statistics import median

from fleet import BRISK, FleetCase, Hub
from loopback import Receiver

AT_ONCE = "[thresholds]\nlasting_seconds = 0\nconfirm_seconds = 0\nclear_seconds = 0\nno_job_seconds = 0\n"
AT_POWER_CAP = 0x4
# What each fault of a GPU raises on a busy node. docs/simulator.md has the same table.
FINDINGS = {
    "xid-119": ["xid critical reset-gpu"],
    "off-bus": ["xid critical reboot-node"],
    "double-bit": ["xid critical reset-gpu"],
    "program": ["xid info restart-app"],
    "remap-failure": ["row-remap critical replace-gpu"],
    "thermal": ["straggler warning inspect", "thermal-slowdown warning inspect"],
    "hw-thermal": ["hw-slowdown critical inspect", "straggler warning inspect"],
    "power-brake": ["power-brake critical inspect", "straggler warning inspect"],
    "slow-clock": ["straggler warning inspect"],
    "nvlink-down": ["nvlink warning inspect"],
    "pcie-narrow": ["pcie-link warning inspect"],
}
# sim_jobs_test.py tries these.
OF_JOBS = "power-limit", "app-clock", "power-cap", "port-flap", "late-host", "hung-job", "far-cpus"
# The starts and the size of each profile, as `nvidia-smi mig -lgipp` lists them for an A100 or H100 of 80 GB.
PLACEMENTS = {"1g.10gb": (range(7), 1), "2g.20gb": ((0, 2, 4), 2), "3g.40gb": ((0, 4), 4), "4g.40gb": ((0,), 4),
              "7g.80gb": ((0,), 8)}


def start_up(hub, *arguments):
    """Starts `up --simulate` in the hub's place, and takes the address and the token that it prints."""
    hub.running = hub.spawn("up", "--simulate", "--listen", "127.0.0.1:0", "--data-dir", hub.data, *arguments)
    hub.url, port, hub.admin = hub.running.until_logged(r"GPUVIGIL_HUB=(\S+:(\d+)) GPUVIGIL_TOKEN=(\S+)\n").groups()
    hub.port = int(port)
    return hub


class Case(FleetCase):
    def start(self, config=BRISK):
        self.hub = self.new_hub(config).start()
        self.at_once = "--config", self.hub.write("rules.toml", AT_ONCE)

    def findings(self, **filters):
        return sorted(f"{each['node']}/{(each['gpu'] or {}).get('index', '')} {each['rule']} {each['severity']} "
                      f"{each['action']}" for each in self.hub.list("findings", **filters))

    def until_findings(self, *expected):
        self.until_equal(self.hub, self.findings, sorted(expected))

    def after_reports(self, count):
        target = self.hub.get("/hub")["reports"] + count
        self.hub.until(lambda: self.hub.get("/hub")["reports"] >= target, "more reports")

    def refusal(self, *arguments, **options):
        done = self.hub.run("sim", *arguments, "--data-dir", self.hub.folder / "sim", **options)
        self.assertEqual((done.returncode, done.stdout), (3, ""), done.stderr)
        return done.stderr


class Nodes(Case):
    def setUp(self):
        self.start()

    def test_it_runs_that_many_nodes_of_eight_gpus_in_its_tokens_cluster(self):
        simulator = self.hub.simulate(3, "--prefix", "rack1-", token=self.hub.token("join", "--cluster", "east"))
        self.assertIn("3 SIMULATED nodes with 24 GPUs", simulator.log())
        self.assertEqual([(each["cluster"], each["name"], each["status"], each["gpu_count"], each["models"])
                          for each in self.hub.list("nodes")],
                         [("east", f"rack1-00{number}", "ok", 8, ["NVIDIA H100 80GB HBM3"]) for number in (1, 2, 3)])
        self.assertEqual(len({each["uuid"] for each in self.hub.list("gpus")}), 24)
        self.assertEqual(simulator.stop(signal.SIGINT), 0)

    def test_a_seed_repeats_its_gpus_and_its_jobs(self):
        def fleet(seed):
            with Hub() as hub:
                hub.start().simulate(16, "--seed", seed)
                gpus = hub.list("gpus")
                return [each["uuid"] for each in gpus], [each["workloads"] for each in gpus]

        (uuids, jobs), again, (other_uuids, other_jobs) = fleet(1), fleet(1), fleet(2)
        self.assertEqual((uuids, jobs), again)
        self.assertTrue(set(uuids).isdisjoint(other_uuids))
        self.assertNotEqual(jobs, other_jobs)

    def test_jobs_take_whole_neighbouring_nodes_and_leave_some_idle(self):
        # With this seed, no job ends in the first six minutes.
        self.hub.simulate(64, "--seed", 2)
        fleet = self.hub.get("/fleet")
        self.assertTrue(fleet["gpus"] / 2 < fleet["gpus_in_use"] < fleet["gpus"], fleet)
        self.hub.until(lambda: sum(job["gpu_count"] for job in self.hub.list("workloads")) == fleet["gpus_in_use"],
                       "every job")
        jobs = self.hub.list("workloads")
        sizes = {job["gpu_count"] for job in jobs}
        self.assertTrue(len(sizes) > 1 and sizes <= {8, 16, 32, 64}, sizes)
        for job in jobs:
            self.assertRegex(job["nodes"], r"^sim-(\d+|\[\d+-\d+\])$")

    def test_a_healthy_fleet_raises_nothing_even_where_no_condition_has_to_last(self):
        self.hub.simulate(24, "--mixed", *self.at_once)
        self.after_reports(24 * 20)
        self.assertEqual(self.findings(state="all"), [])
        self.assertEqual(self.hub.get("/fleet")["nodes_by_status"]["ok"], 24)

    def test_the_configurations_thresholds_judge_its_noise(self):
        self.hub.simulate(24, "--config", self.hub.write("keen.toml", AT_ONCE + "straggler_clock_percent = 1\n"))
        self.hub.until(lambda: self.findings(state="all", rule="straggler"), "a false alarm")

    def test_it_comes_back_as_the_same_nodes_and_no_other_simulator_can(self):
        self.hub.simulate(2).stop(signal.SIGKILL)
        self.hub.simulate(2)
        self.assertEqual((self.hub.get("/fleet")["nodes"], self.hub.get("/fleet")["gpus"]), (2, 16))
        self.hub.inject("sim-002", "off-bus")
        self.until_findings("sim-002/0 xid critical reboot-node")
        other = self.hub.run("sim", "--nodes", 2, "--data-dir", self.hub.folder / "other", token=self.hub.token("join"))
        self.assertEqual(other.returncode, 3)
        self.assertRegex(other.stderr, "is enrolled in the cluster default already.*--prefix")

    def test_it_needs_a_join_token_and_a_sensible_size(self):
        self.assertIn("needs a join token in GPUVIGIL_TOKEN", self.refusal(token=""))
        self.assertIn("does not know this token", self.refusal(token="gv_wrong"))
        self.assertIn("gpuvigil token create --role join", self.refusal())
        for option, value in ("--nodes", 0), ("--nodes", "many"), ("--prefix", "a b"), ("--seed", "x"):
            self.assertIn(option, self.refusal(option, value))
        self.assertEqual(self.hub.list("nodes"), [])


class SharedNodes(Case):
    def setUp(self):
        self.start()

    def details(self):
        names = [each["name"] for each in self.hub.list("nodes")]
        return [gpu for name in names for gpu in self.hub.get(f"/nodes/default/{name}")["gpus"]]

    def test_jobs_take_some_of_a_nodes_gpus_and_some_leave_them_idle(self):
        self.hub.simulate(24, "--shared", "--config", self.hub.write("idle.toml", AT_ONCE + "idle_seconds = 0\n"))
        held = [(gpu["workloads"][0]["job"], gpu["readings"]["utilization_percent"]) for gpu in self.details()
                if gpu["workloads"]]
        self.assertTrue(96 < len(held) < 192, len(held))
        self.assertEqual(set(Counter(job for job, _ in held).values()), {1, 2, 4})
        idle = {job for job, utilization in held if utilization == 0}
        found = self.hub.until(lambda: self.hub.list("findings", state="all"), "idle allocations")
        self.assertEqual({each["rule"] for each in found}, {"idle-allocation"})
        self.assertTrue(idle & {each["workloads"][0]["job"] for each in found}, (idle, found))

    def test_pods_hold_whole_gpus_and_slices_and_have_owners(self):
        self.hub.simulate(12, "--kubernetes", "--mig", 4)
        pods = [each for gpu in self.details() for each in gpu["workloads"]]
        self.assertEqual({each["namespace"] for each in pods}, {"vision", "language", "physics"})
        self.assertEqual({(each["owner"].split("/")[0], each["gpu_instance"] is None) for each in pods},
                         {("Job", True), ("Deployment", False), ("StatefulSet", True), ("StatefulSet", False)})
        for each in pods:
            self.assertRegex(each["pod"], f"^{each['owner'].split('/')[1]}(-[a-z0-9]+)+$")
        on_slices = [each["pod"] for each in pods if each["gpu_instance"] is not None]
        self.assertEqual(len(on_slices), len(set(on_slices)))

    def test_the_last_nodes_have_mig_layouts_that_the_driver_allows(self):
        self.hub.simulate(12, "--mixed", "--mig", 9)
        gpus = self.details()
        self.assertEqual([bool(gpu["mig_instances"]) for gpu in gpus], [False] * 24 + [True] * 72)
        self.assertEqual({re.search(r"\w100", gpu["model"])[0] for gpu in gpus[24:]}, {"H100", "A100"})
        self.assertEqual(len({each["uuid"] for gpu in gpus for each in gpu["mig_instances"]}), 9 * 31)
        for gpu in gpus[24:]:
            slices = []
            for each in gpu["mig_instances"]:
                starts, size = PLACEMENTS[each["profile"]]
                self.assertTrue(each["placement"] in [{"start": start, "size": size} for start in starts], each)
                slices += range(each["placement"]["start"], each["placement"]["start"] + size)
            self.assertEqual(len(slices), len(set(slices)), gpu["mig_instances"])
            self.assertLessEqual(sum(int(each["profile"][0]) for each in gpu["mig_instances"]), 7)
            self.assertEqual(gpu["missing"]["utilization_percent"], "unsupported")

    def test_each_instance_has_the_load_and_the_memory_of_its_own_holder(self):
        self.hub.simulate(2, "--mig", 2)
        seen = Counter()
        for gpu in self.details():
            holders = {each["gpu_instance"] for each in gpu["workloads"]}
            for each in gpu["mig_instances"]:
                seen[each["gpu_instance"] in holders, each["memory_used_mib"] > 256,
                     each["readings"]["sm_activity_ratio"] > 0.1] += 1
        # Working, idle and free.
        self.assertEqual(set(seen), {(True, True, True), (True, True, False), (False, False, False)})

    def test_they_raise_nothing_while_healthy_and_go_on_reporting_with_a_lost_gpu(self):
        self.hub.simulate(12, "--mixed", "--kubernetes", "--mig", 9, *self.at_once)
        self.after_reports(12 * 20)
        self.assertEqual(self.findings(state="all"), [])
        self.hub.inject("sim-004", "off-bus", 2)
        self.after_reports(12 * 5)
        self.hub.inject("sim-004", "remap-failure", 3)
        self.until_findings("sim-004/2 xid critical reboot-node", "sim-004/3 row-remap critical replace-gpu")

    def test_there_cannot_be_more_mig_nodes_than_nodes(self):
        self.assertIn("--mig 3 is more than all 2 nodes", self.refusal("--nodes", 2, "--mig", 3))


class Faults(Case):
    def test_each_fault_of_a_gpu_raises_its_finding_and_a_repair_ends_it(self):
        # These are the nodes' own findings, so the hub is given no time to judge their jobs.
        self.start(BRISK + "[thresholds]\nstraggler_seconds = 3600\n")
        offered = re.findall(r"^  (\S+)  ", self.hub.run("sim", "inject", "--help").stdout.split("Faults:")[1], re.M)
        self.assertCountEqual(offered, ["xid-CODE", *list(FINDINGS)[1:], *OF_JOBS, "silent", "wrong-clock", "repair"])
        self.hub.simulate(16, "--mixed", *self.at_once)
        busy = [each["name"] for each in self.hub.list("nodes") if each["gpus_in_use"]]
        self.assertGreaterEqual(len(busy), len(FINDINGS))
        expected = []
        for number, (node, fault) in enumerate(zip(busy, FINDINGS)):
            self.hub.inject(node, fault, number % 8)
            expected += [f"{node}/{number % 8} {finding}" for finding in FINDINGS[fault]]
        self.until_findings(*expected)
        for finding in self.hub.list("findings"):
            self.assertTrue(finding["evidence"] and finding["next_steps"] and finding["workloads"], finding)
        self.hub.inject("sim-[001-016]", "repair")
        self.until_findings()
        self.assertEqual(self.hub.get("/fleet")["status"], "ok")

    def test_a_fault_that_needs_load_says_so_on_an_idle_node(self):
        self.start()
        self.hub.simulate(16)
        idle = next(each["name"] for each in self.hub.list("nodes") if not each["gpus_in_use"])
        for fault in "slow-clock", "pcie-narrow":
            self.assertRegex(self.hub.run("sim", "inject", idle, fault, "--data-dir", self.hub.folder / "sim").stdout,
                             "idle|busy|job")

    def test_a_silent_node_is_unknown_until_its_repair(self):
        self.start("[hub]\nreport_seconds = 0.2\nsilent_seconds = 1\n")
        self.hub.simulate(2)
        self.hub.inject("sim-002", "silent")
        self.until_findings("sim-002/ node-silent warning inspect")
        self.assertEqual(self.hub.get("/nodes/default/sim-002")["status"], "unknown")
        self.hub.inject("sim-002", "repair")
        self.until_findings()

    def test_a_wrong_clock_is_shown_and_is_no_finding(self):
        self.start()
        self.hub.simulate(1)
        self.hub.inject("sim-001", "wrong-clock")
        self.hub.until(lambda: abs(self.hub.list("nodes")[0]["clock_error_seconds"] + 86400) < 60, "the error")
        self.assertRegex(self.hub.run("nodes").stdout, "its clock is .* behind")
        self.assertEqual(self.findings(state="all"), [])

    def test_inject_reaches_the_simulator_that_has_the_nodes(self):
        self.start()
        self.hub.simulate(3, "--prefix", "a")
        self.hub.simulate(3, "--prefix", "b")
        done = self.hub.run("sim", "inject", "b[001-002]", "XID79", 7, "--json", "--data-dir", self.hub.folder / "sim")
        self.assertRegex(json.loads(done.stdout)["message"], r"^SIMULATED on b\[001-002\], GPU 7: ")
        self.until_findings("b001/7 xid critical reboot-node", "b002/7 xid critical reboot-node")

    def test_a_bad_injection_is_refused_whole(self):
        self.start()
        self.assertIn("no simulator runs with", self.refusal("inject", "sim-001", "off-bus"))
        self.hub.simulate(2)
        for fault, complaint in [("sim-001", r"write NODES FAULT \[GPU\]"), ("sim-[1 off-bus", "no host list"),
                                 ("sim-001 fire", 'no fault "fire". The faults are: xid-CODE, off-bus'),
                                 ("sim-001 xid-0", "no fault"), ("sim-001 off-bus 8", "from 0 to 7"),
                                 ("sim-[002-003] off-bus", "no simulated node sim-003. They are sim-001 to sim-002")]:
            with self.subTest(fault):
                self.assertRegex(self.refusal("inject", *fault.split()), complaint)
        self.after_reports(6)
        self.assertEqual(self.findings(state="all"), [])


class Scripts(Case):
    def setUp(self):
        self.start()

    def test_faults_come_at_their_times_in_whatever_order_they_are_written(self):
        script = "# A drill.\n1d sim-001 off-bus\n\n1s sim-[002-003] off-bus 4  # Two at once.\n0 sim-004 program\n"
        self.hub.simulate(4, "--script", self.hub.write("drill", script))
        self.until_findings("sim-002/4 xid critical reboot-node", "sim-003/4 xid critical reboot-node",
                            "sim-004/0 xid info restart-app")

    def test_a_script_from_a_spreadsheet_or_from_windows_is_read(self):
        for prefix, encoding in ("a", "utf-8-sig"), ("b", "utf-16"):
            script = self.hub.folder / prefix
            script.write_bytes(f"0.5s\t{prefix}001\tOff-Bus\t4\r\n\t\t\t\r\n".encode(encoding))
            self.hub.simulate(1, "--prefix", prefix, "--script", script)
        self.until_findings("a001/4 xid critical reboot-node", "b001/4 xid critical reboot-node")

    def test_a_node_that_is_silent_from_the_start_joins_first_so_that_the_hub_can_miss_it(self):
        self.hub.simulate(2, "--script", self.hub.write("drill", "0 sim-001 silent\n"))
        self.assertEqual(self.hub.get("/fleet")["nodes"], 2)

    def test_a_bad_script_is_refused_with_its_line_before_any_node_joins(self):
        token = self.hub.token("join")
        for line, complaint in [("sim-001 thermal", "it must start with a time"), ("-5s sim-001 thermal", "time"),
                                ("5s sim-001 fire", "no fault"), ("5s sim-001 thermal 9", "from 0 to 7"),
                                ("5s sim-009 thermal", "no simulated node sim-009")]:
            with self.subTest(line):
                script = self.hub.write("drill", f"1s sim-001 thermal\n{line}\n")
                self.assertRegex(self.refusal("--nodes", 2, "--script", script, token=token), f"drill:2: .*{complaint}")
        self.assertIn("absent cannot be read", self.refusal("--script", self.hub.folder / "absent", token=token))
        self.assertEqual(self.hub.list("nodes"), [])


class Up(Case):
    """These tests share one run, with the default thresholds and periods."""

    @classmethod
    def setUpClass(cls):
        cls.receiver = cls.enterClassContext(Receiver())
        routes = "".join(f'[[alerts]]\nkind = "{kind}"\nurl = "{cls.receiver.url}/{kind}"\n'
                         "group_wait_seconds = 0\n" for kind in ("webhook", "slack", "alertmanager"))
        hub = cls.enterClassContext(Hub(routes))
        cls.hub = start_up(hub, "--config", hub.config)
        cls.first_findings = hub.list("findings", state="all")
        cls.gpus = hub.list("gpus")
        # It takes a MIG node several reports to send its hour.
        cls.split = hub.list("gpus", node="serve-05")[0]["uuid"]
        cls.first_history = hub.get("/history", gpu=cls.split, step=10, from_="-2h")
        cls.pools = {each["name"]: each for each in hub.get("/pools")["pools"]}
        cls.fallen = hub.list("findings", severity="critical")[0]

    def healthy_jobs(self):
        """For each healthy stretch of a job on a node: whether it is at the cap, and a reader of its eight series."""
        for number in range(12):
            # Until a fault slows the jobs of its rack.
            end = self.first_history["times"][-3] - 60 * (36, 0, 20)[number // 4]
            histories = [self.hub.get("/history", gpu=each["uuid"], step=10, from_="-2h", to=end)
                         for each in self.gpus if each["node"] == f"train-{number + 1:02}"]
            memory = histories[0]["fields"]["memory_used_mib"]["median"]
            for used, points in groupby(range(len(memory)), memory.__getitem__):
                # The first two minutes are its warming up.
                if used and len(points := list(points)[12:]) >= 30:
                    yield histories[0]["clock_event_reasons"][points[0]] == AT_POWER_CAP, lambda field, part="median": [
                        [each["fields"][field][part][point] for point in points] for each in histories]

    def test_the_fleet_is_small_and_mixed(self):
        self.assertEqual(Counter((each["cluster"], re.search(r"\w100", *each["models"])[0])
                                 for each in self.hub.list("nodes")),
                         {("train", "H100"): 6, ("train", "A100"): 4, ("train", "V100"): 4, ("serve", "H100"): 8,
                          ("serve", "A100"): 2})
        self.assertEqual({(gpu["cluster"], each["scheduler"]) for gpu in self.gpus for each in gpu["workloads"]},
                         {("train", "slurm"), ("serve", "kubernetes")})

    def test_an_hour_of_history_is_there_when_the_address_is_printed(self):
        times = self.first_history["times"]
        self.assertGreaterEqual(times[-1] - times[0], 3590)
        self.assertGreaterEqual(len(times), 355)

    def test_its_faults_and_no_others_are_there_when_the_address_is_printed(self):
        stragglers = {each["node"] for each in self.first_findings if each["rule"] == "straggler" and each["active"]}
        # The hub adds train-10 once it has watched the job for 40 s.
        self.assertEqual(stragglers - {"train-10"}, {"serve-02", "train-01"})
        self.assertEqual(sorted((each["node"], each["rule"], each["active"]) for each in self.first_findings
                                if each["rule"] != "straggler"),
                         [("serve-02", "hw-slowdown", True),
                          ("serve-04", "idle-allocation", True), ("serve-05", "idle-allocation", True),
                          ("serve-06", "thermal-slowdown", True), ("serve-07", "xid", True),
                          ("train-01", "thermal-slowdown", True),
                          ("train-04", "xid", True), ("train-06", "xid", True), ("train-07", "xid", False),
                          ("train-10", "nvlink", True), ("train-13", "idle-allocation", True)])

    def test_a_gpu_that_the_driver_slows_stays_below_the_hardwares_threshold(self):
        history = self.hub.get("/history", gpu=self.hub.list("gpus", node="serve-06")[2]["uuid"], step=10, from_="-2h")
        self.assertEqual(max(history["fields"]["temperature_celsius"]["maximum"]), 88)

    def test_each_slice_has_an_hour_of_its_own(self):
        # A pod at work, an idle one, and none.
        for instance, holds_memory, works in (7, True, True), (8, True, False), (9, False, False):
            with self.subTest(instance):
                fields = self.hub.get("/history", gpu=self.split, instance=instance, step=10, from_="-2h")["fields"]
                memory, activity = (fields[name]["median"] for name in ("memory_used_mib", "sm_activity_ratio"))
                self.assertGreaterEqual(len(memory), 355)
                self.assertEqual({(mib > 256, ratio > 0.1) for mib, ratio in zip(memory, activity)},
                                 {(holds_memory, works)})

    def test_three_projects_have_pools_with_free_and_unavailable_slots_and_one_falls_short(self):
        self.assertEqual(Counter(each["project"] for each in self.pools.values()),
                         {"vision": 3, "language": 3, "physics": 3})
        for project in self.hub.get("/projects")["projects"]:
            self.assertTrue(project["in_use"] and project["available"], project)
        self.assertEqual({name: each["unavailable"] for name, each in self.pools.items() if each["unavailable"]},
                         {"language-eval": 7, "language-serve": 1, "language-train": 1})
        self.assertEqual([name for name, each in self.pools.items() for _ in each["problems"]], ["physics-lab"])
        self.assertRegex(self.pools["physics-lab"]["problems"][0], "falls short.* 10 of 12")

    def test_two_pools_have_different_slices_of_one_gpu(self):
        slots = self.hub.get("/pools/vision-notebooks/nodes")["nodes"][0]["gpus"][0]["slots"]
        self.assertEqual(Counter((each["pool"], each["state"]) for each in slots),
                         {("vision-notebooks", "in-use"): 2, ("vision-notebooks", "idle"): 1,
                          ("physics-lab", "outside"): 2, ("physics-lab", "idle"): 2})

    def test_two_pods_and_no_other_workload_are_out_of_place(self):
        flags = [(name, each["kind"], each["workload"]["namespace"], each["pool"], each["nodes"])
                 for name in ("vision", "language", "physics") for each in self.hub.get(f"/projects/{name}")["flags"]]
        self.assertCountEqual(flags, [("vision", "foreign", "language", "vision-serve", "serve-03"),
                                      ("language", "outside", "language", "vision-serve", "serve-03"),
                                      ("language", "outside", "language", None, "serve-10")])

    def test_rows_show_each_throttle_mark_and_idle_pods(self):
        def rows(pool):
            return self.hub.get(f"/pools/{pool}/slots", limit=1000)["slots"]

        self.assertEqual({mark for row in rows("language-serve") for mark, shown in row["throttle"].items() if shown},
                         {"hw_thermal", "power_cap", "sw_thermal"})
        for pool in "vision-notebooks", "physics-batch":
            self.assertEqual([row["workload"]["container"] for row in rows(pool) if row["status"] == "idle"],
                             ["jupyter"])

    def test_its_link_signs_in_once(self):
        url, code = self.hub.running.until_logged(r"Open (\S+)/#code=(\S+)\n").groups()
        self.assertEqual(url, self.hub.url)
        status, session = self.hub.call("POST", "/session", {"code": code}, token="")
        self.assertEqual((status, session["role"]), (200, "admin"))
        self.assertEqual(self.hub.call("POST", "/session", {"code": code}, token="")[0], 401)

    def test_the_api_marks_everything_as_simulated(self):
        uuid = self.gpus[0]["uuid"]
        jobs = self.hub.until(lambda: self.hub.list("workloads"), "jobs")
        paths = ["/fleet", "/map", "/pools/vision-serve", "/projects/vision",
                 "/nodes/serve/serve-05", f"/gpus/{uuid}", f"/findings/{self.fallen['id']}",
                 f"/workloads/{jobs[0]['id']}"]
        everything = [*map(self.hub.get, paths), *self.hub.get("/fleet")["clusters"], *self.hub.list("nodes"),
                      *self.gpus, *jobs, *self.first_findings, self.first_history]
        self.assertEqual([each for each in everything if each["simulated"] is not True], [])

    def test_each_command_marks_it_as_simulated(self):
        self.hub.until(lambda: self.hub.list("workloads"), "jobs")
        self.assertRegex(self.hub.running.log(), "(?m)^SIMULATED: 24 nodes")
        finding = self.fallen["id"]
        for command in ("status", "nodes", "gpus", f"gpus {self.gpus[0]['uuid']}", "jobs", "findings",
                        f"findings show {finding}", f"findings ack {finding} --undo"):
            with self.subTest(command):
                self.assertRegex(self.hub.run(*command.split()).stdout, "^SIMULATED: none of this is a real GPU")

    def test_each_form_of_alert_marks_it_as_simulated(self):
        def by_route():
            posted = defaultdict(list)
            for post in self.receiver.posts:
                posted[post.path.split("/")[1]].append(post.body)
            return posted

        self.hub.until(lambda: len(by_route()) == 3, "a notice by each route")
        posted = by_route()
        for notice in posted["webhook"]:
            self.assertEqual((notice["simulated"], notice["title"].split()[0]), (True, "[SIMULATED]"))
        for message in posted["slack"]:
            self.assertIn("[SIMULATED]", message["text"])
        for alert in sum(posted["alertmanager"], []):
            self.assertEqual((alert["labels"]["simulated"], alert["annotations"]["summary"].split()[0]),
                             ("true", "[SIMULATED]"))

    def test_healthy_gpus_differ_as_measured_ones_do(self):
        """docs/simulator.md gives the measured figures that the bounds stand around."""
        def spread(series):
            medians = list(map(median, series))
            return 100 - min(medians) / max(medians) * 100

        def worst_deficit(series, siblings):
            return max(100 - min(own) / median(all_) * 100 for own, all_ in zip(zip(*series), zip(*siblings)))

        seen = defaultdict(list)
        for at_cap, read in self.healthy_jobs():
            clocks, heat = read("sm_clock_mhz"), sorted(map(median, read("temperature_celsius")))
            for name, value in [("clock", spread(clocks)), ("power", spread(read("power_watts"))),
                                ("10 s deficit", worst_deficit(clocks, clocks)),
                                ("sample deficit", worst_deficit(read("sm_clock_mhz", "minimum"), clocks)),
                                ("temperature", heat[-1] - heat[0]), ("fours", median(heat[4:]) - median(heat[:4]))]:
                seen[name, at_cap].append(value)
        for name, at_cap, of, lowest, highest in [
                ("clock", True, median, 1.2, 3.6), ("clock", False, max, 0, 0), ("power", True, max, 0, 0.6),
                ("power", False, median, 4.6, 15), ("10 s deficit", True, max, 5.5, 7.7),
                ("sample deficit", True, max, 8, 12), ("temperature", True, median, 15, 22),
                ("fours", True, median, 10, 15)]:
            with self.subTest(name, at_cap=at_cap):
                self.assertTrue(lowest <= of(seen[name, at_cap]) <= highest, seen[name, at_cap])


class UpAgain(Case):
    def test_it_takes_faults_by_hand_and_starts_again_in_the_same_folder(self):
        self.hub = start_up(self.new_hub())
        suggested = self.hub.running.until_logged(r"gpuvigil (sim inject .*)\n")[1].split()
        self.assertEqual(suggested[-2:], ["--data-dir", str(self.hub.data)])
        self.assertEqual(self.hub.run(*suggested).returncode, 0)
        self.hub.until(lambda: self.findings(node="train-03"), "the finding")
        self.assertEqual(self.hub.stop(signal.SIGINT), 0)
        earlier = self.hub.admin
        start_up(self.hub)
        self.assertEqual(self.hub.get("/fleet")["nodes"], 24)
        self.assertEqual(self.hub.call("GET", "/fleet", token=earlier)[0], 401)

    def test_a_configurations_own_projects_replace_its_projects_and_pools(self):
        hub = self.new_hub('[projects.mine]\nnamespaces = ["vision"]\n')
        start_up(hub, "--config", hub.config)
        self.assertEqual([each["name"] for each in hub.get("/projects")["projects"]], ["mine"])
        self.assertEqual({each["source"] for each in hub.get("/pools")["pools"]}, {"automatic"})

    def test_its_json_has_the_link(self):
        hub = self.new_hub()
        program = hub.spawn("up", "--simulate", "--json", "--listen", "127.0.0.1:0", "--data-dir", hub.data)
        said = json.loads(program.until_logged(r"\{.*\}\n")[0])
        url, code = said["sign_in_url"].split("/#code=")
        hub.port = int(url.rpartition(":")[2])
        self.assertEqual((url, hub.call("POST", "/session", {"code": code}, token="")[0]), (said["url"], 200))


if __name__ == "__main__":
    unittest.main()
