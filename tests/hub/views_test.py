"""status, nodes, gpus, jobs and findings in a terminal: what they show and refuse, and how they exit."""

import json
import unittest

from command_case import ANY_CONTROL, CONTROLS, VIEWS, Case, Impostor, rows
from fleet import Hub


class Views(Case):
    """These tests share a fleet, and change nothing in it."""

    @classmethod
    def setUpClass(cls):
        hub = cls.hub = cls.enterClassContext(Hub()).start()
        hub.simulate(16, "--prefix", "gpu-", "--mixed")
        hub.simulate(1, "--prefix", "lab-", "--seed", 2, token=hub.token("join", "--cluster", "lab"))
        cls.past = hub.raise_finding("gpu-009", "double-bit", 1)["id"]
        hub.inject("gpu-009", "repair")
        hub.until(lambda: not hub.list("findings"), "the repair")
        cls.critical = hub.raise_finding("gpu-003", "off-bus", 5)["id"]
        cls.warning = hub.raise_finding("gpu-005", "xid-999", 2)["id"]
        cls.info = hub.raise_finding("gpu-007", "program")["id"]
        hub.until(lambda: not hub.list("gpus", node="gpu-003")[5]["readings"], "the loss of its readings")
        cls.hurt = hub.get(f"/findings/{cls.critical}")
        hub.until(lambda: sum(job["gpu_count"] for job in hub.list("workloads")) == hub.get("/fleet")["gpus_in_use"],
                  "every job")

    def ids(self, status, *arguments):
        return [int(each) for each in self.column("Id", status, "findings", *arguments)]

    def test_status_gives_the_verdict_the_clusters_and_the_worst_finding_first(self):
        verdict, clusters, findings, advice = self.text(2, "status").split("\n\n")
        self.assertRegex(verdict, r"CRITICAL: 17 nodes \(1 critical, 1 warning\), 136 GPUs with \d+ in use")
        self.assertEqual([(row["Cluster"], row["Status"], row["GPUs"]) for row in rows(clusters)],
                         [("default", "critical", "128"), ("lab", "ok", "8")])
        self.assertEqual([row["Node"] for row in rows(findings)], ["gpu-003", "gpu-005", "gpu-007"])
        self.assertIn("1 critical, 1 warning, 1 info", advice)

    def test_json_is_what_the_api_gives(self):
        fleet = self.json(2, "status")
        self.assertEqual((fleet["status"], fleet["nodes"], fleet["gpus"]), ("critical", 17, 136))
        for command, status, name, key in [("nodes", 2, "nodes", "name"), ("gpus", 2, "gpus", "uuid"),
                                           ("jobs", 0, "workloads", "id"), ("findings", 2, "findings", "id")]:
            with self.subTest(command):
                self.assertEqual([(each[key], set(each)) for each in self.json(status, command)[name]],
                                 [(each[key], set(each)) for each in self.hub.list(name)])
        self.assertEqual(self.json(2, "findings", "show", self.critical), self.hurt)

    def test_the_exit_status_is_the_worst_of_what_is_shown(self):
        for command in "status", "nodes", "gpus", "findings":
            for hosts, status in ("gpu-001", 0), ("gpu-007", 0), ("gpu-[004-016]", 1), ("gpu-[003,005]", 2):
                with self.subTest(command=command, hosts=hosts):
                    self.text(status, command, hosts)
        for finding, status in (self.critical, 2), (self.warning, 1), (self.info, 0), (self.past, 0):
            self.text(status, "findings", "show", finding)

    def test_nodes_gives_each_nodes_status_action_and_hardware(self):
        row, = rows(self.text(2, "nodes", "gpu-003"))
        self.assertEqual([row[heading] for heading in ("Node", "Status", "Action", "GPUs", "Model", "Findings")],
                         ["gpu-003", "critical", "reboot-node", "8", "NVIDIA H100 80GB HBM3", "1 critical"])

    def test_gpus_gives_readings_with_units_and_none_for_a_lost_gpu(self):
        table = rows(self.text(2, "gpus", "gpu-003"))
        self.assertEqual([row["Status"] for row in table], ["ok"] * 5 + ["critical"] + ["ok"] * 2)
        readings = [" ".join(row[each] for each in ("Temp", "Power", "Clock", "Util", "Memory")) for row in table]
        self.assertRegex(readings[0], r"^\d+ C \d+ W \d+ MHz \d+% \d+ MiB$")
        self.assertEqual(readings[5], "- - - - -")

    def test_gpus_with_a_uuid_shows_its_place_its_history_and_its_closed_findings(self):
        uuid = self.hub.get(f"/findings/{self.past}")["gpu"]["uuid"]
        self.hub.until(lambda: self.hub.get("/history", gpu=uuid, step=60)["times"], "history")
        self.assertRegex(self.text(0, "gpus", uuid),
                         r"(?s)gpu-009 .*V100.*, serial SIM.*0000:2a:00.0.*temperature_celsius +\d.* closed .*Xid 48")
        result = self.json(0, "gpus", uuid)
        self.assertEqual((result["gpus"][0]["uuid"], result["history"]["gpu"]), (uuid, uuid))
        self.assertIn(self.past, [each["id"] for each in result["findings"]])

    def test_a_finding_is_shown_with_its_evidence_its_job_and_its_next_steps(self):
        self.assertRegex(self.text(2, "findings", "show", self.critical),
                         r"(?s)CRITICAL  gpu-003: GPU 5 fell off the bus \(Xid 79\).*Action: reboot-node.*"
                         r"Workloads: job \d+ \(user\d+\).*Evidence:.*NVRM: Xid.*Next steps:\n +1\. ")
        self.assertRegex(self.text(0, "findings", "show", self.past), r"(?s)HISTORY  gpu-009.*Closed because")

    def test_nodes_and_gpus_are_filtered(self):
        self.assertEqual(self.column("Node", 2, "nodes", "--status", "critical,Warning"), ["gpu-003", "gpu-005"])
        self.assertEqual(self.column("Node", 0, "nodes", "--cluster", "lab"), ["lab-001"])
        self.assertEqual(self.column("GPU", 1, "gpus", "--status", "warning"), ["2"])
        self.assertEqual(set(self.column("Node", 0, "gpus", "--model", "v100")),
                         {"gpu-009", "gpu-010", "gpu-011", "gpu-012"})
        self.assertEqual(self.text(0, "nodes", "--status", "unknown"), "No node.\n")

    def test_jobs_are_filtered_and_tell_of_their_sick_gpus(self):
        job, = self.hurt["workloads"]
        for filters in ["gpu-003"], ["--gpu", self.hurt["gpu"]["uuid"]], ["--job", job["job"], "--cluster", "default"]:
            row, = rows(self.text(0, "jobs", *filters))
            self.assertEqual((row["Job or pod"], row["User"], row["Status"]), (job["job"], job["user"], "critical"))
        self.assertEqual(set(self.column("User", 0, "jobs", "--user", job["user"])), {job["user"]})
        self.assertEqual(set(self.column("Account", 0, "jobs", "--account", job["account"])), {job["account"]})
        self.assertEqual(len(self.column("GPU", 2, "gpus", "--job", job["job"])), int(row["GPUs"]))
        self.assertEqual(self.text(0, "jobs", "--namespace", "nobody"), "No job or pod.\n")

    def test_findings_are_filtered_and_closed_ones_are_shown_on_request(self):
        self.assertEqual(self.ids(2), [self.critical, self.warning, self.info])
        self.assertEqual(self.ids(1, "--severity", "info,warning"), [self.warning, self.info])
        self.assertEqual(self.ids(2, "--gpu", self.hurt["gpu"]["uuid"]), [self.critical])
        self.assertIn(self.critical, self.ids(2, "--job", self.hurt["workloads"][0]["job"]))
        self.assertEqual(self.text(0, "findings", "--rule", "fan"), "No finding.\n")
        for past in ["--all"], ["--since", "2h"], ["--since", "2020-03-01"]:
            self.assertIn(self.past, self.ids(0, "gpu-009", *past))
        self.assertEqual(self.text(0, "findings", "gpu-009", "--since", "2200-01-01"), "No finding.\n")

    def test_a_gpu_that_the_hub_does_not_know_is_told(self):
        done = self.hub.run("findings", "--gpu", "GPU-nope")
        self.assertEqual((done.returncode, done.stdout), (3, ""))
        self.assertIn("there is no GPU GPU-nope", done.stderr)

    def test_a_misspelt_rule_or_uuid_does_not_pass_for_no_finding(self):
        self.assert_refusals(("findings --rule xdi", "rule"), ("findings --gpu 5", "UUID"), ("jobs --gpu 5", "UUID"))

    def test_a_list_that_is_cut_short_says_so(self):
        done = self.hub.run("nodes", "--limit", 2, "--json")
        self.assertIn("there are more than these 2", done.stderr)
        self.assertEqual((len(json.loads(done.stdout)["nodes"]), json.loads(done.stdout)["more"]), (2, True))
        self.assertFalse(self.json(2, "nodes", "--limit", 17)["more"])

    def test_host_lists_are_read_as_slurm_reads_them(self):
        for hosts, numbers in [(["gpu-[010-016]"], range(10, 17)), (["gpu-0[01-02,16]"], [1, 2, 16]),
                               (["gpu-001,gpu-[015-016]"], [1, 15, 16]), (["gpu-002", "gpu-001", "gpu-002"], [1, 2]),
                               (["gpu-001, gpu-002,"], [1, 2]), (["gpu-0[0-1][1-2]"], [1, 2, 11, 12])]:
            with self.subTest(hosts):
                self.assertEqual(self.column("Node", 0, "nodes", *hosts), [f"gpu-{number:03}" for number in numbers])

    def test_a_node_that_the_hub_lacks_never_passes_for_a_healthy_one(self):
        for command in VIEWS:
            for hosts, lacking in ("gpu-[016-018]", "gpu-[017-018]"), ("gpu-[01-16]", "gpu-[01-16]"):
                done = self.hub.run(command, hosts)
                self.assertEqual((done.returncode, done.stderr), (3, f"gpuvigil: the hub knows no node {lacking}\n"))
        done = self.hub.run("findings", "--cluster", "lba")
        self.assertEqual((done.returncode, done.stderr), (3, "gpuvigil: the hub knows no node in the cluster lba\n"))

    def test_bad_arguments_are_refused_with_the_right_form(self):
        self.assert_refusals(
            ("nodes gpu-[16-01]", r"no host list.*gpu-\[01-16"), ("gpus gpu-[01", "no host list"),
            ("jobs gpu-[0-99999]", "65,536"), ("nodes --status sick", "ok, unknown, warning, critical"),
            ("findings --severity high", "info, warning, critical"), ("findings --since yesterday", "since must be"),
            ("nodes --limit 0", "--limit"), ("nodes --cluster a/b", "--cluster: it may have only letters"),
            ("nodes --colour", "--colour"), ("findings show", "id is required"), ("findings show first", "id"),
            ("findings show 999", "there is no finding 999"), ("nodes forget", "hosts is required"),
            ("gpus GPU-00000000-0000-4000-8000-000000000000", "there is no GPU GPU-0000"))

    def test_no_answer_of_a_hub_can_control_the_terminal(self):
        def spoilt(value):
            if isinstance(value, dict):
                return {key: each if key == "next" else spoilt(each) for key, each in value.items()}
            if isinstance(value, list):
                return [spoilt(each) for each in value]
            return value + CONTROLS if isinstance(value, str) else value

        def answer(path):
            status, body = self.hub.call("GET", path)
            return status, json.dumps(spoilt(body))

        impostor = self.enterContext(Impostor(answer))
        for command in [*VIEWS, "findings show 999", f"findings show {self.critical}",
                        f"gpus {self.hurt['gpu']['uuid']}"]:
            with self.subTest(command):
                done = self.hub.run(*command.split(), "--hub", impostor.url)
                self.assertIn("\ufffd]0;title\ufffd\ufffd[2J\ufffd2J\ufffd\ufffd\ufffd", done.stdout + done.stderr)
                self.assertNotRegex(done.stdout + done.stderr, ANY_CONTROL)


class Fleets(Case):
    def test_a_hub_without_nodes_is_unknown_and_says_how_to_add_one(self):
        self.start()
        self.assertRegex(self.text(3, "status"),
                         "^UNKNOWN: no node is known.*gpuvigil agent --hub.*\n.*project's token")

    def test_a_list_goes_on_past_the_apis_longest_page(self):
        self.start("")
        self.hub.simulate(126)
        self.assertEqual(len(set(self.column("UUID", 0, "gpus"))), 1008)

    def test_only_simulated_rows_are_marked_beside_a_real_node(self):
        self.start()
        self.hub.start_agent(self.new_machine(), "gpu-01")
        self.hub.until(lambda: self.hub.get("/fleet")["status"] == "ok", "the node")
        self.assertRegex(self.hub.run("status").stdout, r"^[A-Z]+: 1 node")
        self.hub.simulate(1)
        self.assertRegex(self.hub.run("status").stdout, "^Partly SIMULATED: 1 node ")
        self.assertEqual([row["Node"] for row in rows(self.hub.run("nodes").stdout)], ["gpu-01", "sim-001*"])
        self.assertRegex(self.hub.run("gpus", "gpu-01").stdout, "^Node ")


if __name__ == "__main__":
    unittest.main()
