"""The hub's commands in a terminal: what they show, change and refuse, and how they exit."""

import json
import re
import socket
import subprocess
import unittest

from fleet import BRISK, FleetCase, Hub, unix_time
from loopback import Server
from machine import BUILD

VIEWS = ["status", "nodes", "gpus", "jobs", "findings"]
# A new title, a cleared screen in its 7-bit and 8-bit forms, a return, and text that runs backwards.
CONTROLS = "\x1b]0;title\x07\x1b[2J\x9b2J\r\x7f\u202e"
ANY_CONTROL = "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]"


def rows(text):
    """Those of the first table, each by the headings."""
    lines = [re.split(" {2,}", line) for line in text.splitlines() if "  " in line]
    return [dict(zip(lines[0], line)) for line in lines[1:]]


class Impostor(Server):
    """Stands where a hub is expected. `reply` takes a path below /api/v1, and gives a status and a body."""

    def __init__(self, reply):
        super().__init__()
        self.reply = reply

    def answer(self, request):
        status, body = self.reply(request.path.removeprefix("/api/v1"))
        return status, {}, body.encode()


class Case(FleetCase):
    def start(self, config=BRISK):
        self.hub = self.new_hub(config).start()

    def text(self, status, *arguments, **options):
        done = self.hub.run(*arguments, **options)
        self.assertEqual((done.returncode, done.stderr), (status, ""), done.stdout)
        return done.stdout

    def json(self, status, *arguments, **options):
        result = json.loads(self.text(status, *arguments, "--json", **options))
        self.assertEqual(result["schema"], 1)
        return result

    def column(self, heading, status, *arguments):
        return [row[heading] for row in rows(self.text(status, *arguments))]

    def refusal(self, *arguments, **options):
        """The one line of a command that must fail."""
        done = self.hub.run(*arguments, **options)
        self.assertEqual((done.returncode, done.stdout), (3, ""), done.stderr)
        self.assertRegex(done.stderr, r"\Agpuvigil: [^\n]+\n\Z")
        return done.stderr

    def assert_refusals(self, *pairs):
        for line, complaint in pairs:
            with self.subTest(line):
                self.assertRegex(self.refusal(*line.split()), complaint)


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
        self.assertRegex(self.text(3, "status"), "^UNKNOWN: no node is known.*gpuvigil agent --hub")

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


class Marks(Case):
    def setUp(self):
        self.start()
        self.hub.simulate(2)
        self.id = self.hub.raise_finding("sim-001", "xid-119")["id"]

    def finding(self):
        return self.hub.get(f"/findings/{self.id}")

    def test_an_acknowledgement_names_who_and_why_and_leaves_the_status(self):
        alice = self.hub.token("admin", "--name", "alice")
        self.text(0, "findings", "ack", self.id, "--comment", "ticket 41", token=alice)
        self.assertEqual(self.column("State", 2, "findings"), ["acknowledged"])
        self.assertRegex(self.text(2, "findings", "show", self.id), "Acknowledged at .*alice.*\n  Comment: ticket 41")
        self.assertIsNone(self.json(0, "findings", "acknowledge", self.id, "--undo")["findings"][0]["acknowledged"])
        self.assertIsNone(self.finding()["acknowledged"])

    def test_a_silence_lasts_as_long_as_asked(self):
        before = unix_time(self.hub.get("/fleet")["time"])
        self.assertEqual(self.column("State", 0, "findings", "silence", self.id, "--for", "1h30m"), ["silenced"])
        after = unix_time(self.hub.get("/fleet")["time"])
        self.assertTrue(before <= unix_time(self.finding()["silenced"]["until"]) - 5400 <= after, self.finding())
        self.assertIn("Silenced until", self.text(2, "findings", "show", self.id))
        self.text(0, "findings", "silence", self.id, "--undo")
        self.assertIsNone(self.finding()["silenced"])

    def test_a_silence_of_no_usable_length_is_refused_in_the_command_lines_terms(self):
        self.assert_refusals(*[(f"findings silence {self.id} {length}", "--for")
                               for length in ("", "--for soon", "--for 0", "--for 400d")])
        self.assertIsNone(self.finding()["silenced"])

    def test_a_cleared_finding_leaves_the_status_until_that_is_undone(self):
        self.text(0, "findings", "clear", self.id)
        self.assertIn("OK: 2 nodes", self.text(0, "status"))
        self.assertEqual(self.text(0, "findings"), "No finding.\n")
        self.assertEqual(self.column("State", 0, "findings", "--all"), ["cleared"])
        self.text(0, "findings", "clear", self.id, "--undo")
        self.text(2, "status")

    def test_clearing_a_lost_gpus_finding_does_not_make_it_healthy(self):
        self.text(0, "findings", "clear", self.hub.raise_finding("sim-002", "off-bus")["id"])
        self.hub.until(lambda: self.hub.list("gpus", node="sim-002")[0]["stale"], "the loss of its readings")
        self.assertEqual(self.column("Status", 3, "nodes", "sim-002"), ["unknown"])

    def test_one_bad_id_among_several_fails_the_command_and_not_the_others(self):
        other = self.hub.raise_finding("sim-002", "off-bus")["id"]
        done = self.hub.run("findings", "ack", self.id, 999, other)
        self.assertEqual((done.returncode, [row["State"] for row in rows(done.stdout)]), (3, ["acknowledged"] * 2))
        self.assertIn("there is no finding 999", done.stderr)

    def test_a_closed_finding_cannot_be_marked(self):
        self.hub.inject("sim-001", "repair")
        self.hub.until(lambda: self.finding()["closed"], "the repair")
        self.assertIn(f"finding {self.id} is closed", self.refusal("findings", "ack", self.id))

    def test_a_viewer_changes_nothing(self):
        viewer = self.hub.token("viewer")
        for command in ["findings", "clear", self.id], ["nodes", "forget", "sim-001"]:
            self.assertIn("needs a token with the role admin", self.refusal(*command, token=viewer))
        self.text(2, "status", token=viewer)

    def test_comments_names_and_arguments_cannot_control_the_terminal(self):
        token = self.hub.token("admin", "--name", "alice" + CONTROLS)
        self.text(0, "findings", "ack", self.id, "--comment", "ticket" + CONTROLS, token=token)
        for command in (["findings", "show", self.id], ["token", "list", "--data-dir", self.hub.data],
                        ["token", "revoke", token, "--data-dir", self.hub.data], ["nodes", "gpu" + CONTROLS],
                        ["nodes", "--option" + CONTROLS]):
            with self.subTest(command):
                done = self.hub.run(*command)
                self.assertIn("title", done.stdout + done.stderr)
                self.assertNotRegex(done.stdout + done.stderr, ANY_CONTROL)


class Forgetting(Case):
    def setUp(self):
        self.start()

    def add_stopped(self, nodes, cluster="default"):
        self.hub.simulate(nodes, token=self.hub.token("join", "--cluster", cluster)).stop()

    def test_forgotten_nodes_leave_the_fleet_and_their_findings_stay_as_history(self):
        simulator = self.hub.simulate(3)
        finding = self.hub.raise_finding("sim-001", "off-bus")["id"]
        simulator.stop()
        self.assertEqual(re.findall(r"Forgot (\S+) in default", self.text(0, "nodes", "forget", "sim-[001-002]")),
                         ["sim-001", "sim-002"])
        self.assertEqual(self.column("Node", 0, "nodes"), ["sim-003"])
        self.assertIn("its node was forgotten", " ".join(self.text(0, "findings", "show", finding).split()))

    def test_a_name_in_two_clusters_needs_the_cluster(self):
        self.add_stopped(1, "east")
        self.add_stopped(1, "west")
        self.assertIn("--cluster", self.refusal("nodes", "forget", "sim-001"))
        forgotten, = self.json(0, "nodes", "forget", "sim-001", "--cluster", "west")["nodes"]
        self.assertEqual((forgotten["cluster"], forgotten["contact"]), ("west", "forgotten"))
        self.assertEqual(self.column("Cluster", 0, "nodes"), ["east"])

    def test_an_empty_or_unknown_name_forgets_nothing(self):
        self.add_stopped(2)
        for hosts in "", " ", ",", "sim-003", "sim-*":
            self.refusal("nodes", "forget", hosts)
        self.assertEqual(self.hub.get("/fleet")["nodes"], 2)

    def test_an_unknown_name_among_known_ones_is_told(self):
        self.add_stopped(1)
        done = self.hub.run("nodes", "forget", "sim-001,sim-02")
        self.assertEqual((done.returncode, done.stderr), (3, "gpuvigil: the hub knows no node sim-02\n"))


class Tokens(Case):
    def setUp(self):
        self.start(BRISK + '[projects.physics]\naccounts = ["physics"]\n')
        self.here = "--data-dir", self.hub.data

    def test_a_new_token_is_printed_alone_and_works_at_once(self):
        printed = self.text(0, "token", "create", "--role", "viewer", *self.here)
        self.assertRegex(printed, r"\Agv_\S{32,}\n\Z")
        self.assertEqual(self.text(0, "findings", token=printed), "No finding.\n")

    def test_only_a_join_token_expires_unasked(self):
        for options, lasts in (("join", 86400), ("join --expires 2h", 7200), ("viewer --expires 90d", 90 * 86400),
                               ("viewer", None), ("admin", None)):
            made = self.json(0, "token", "create", "--role", *options.split(), *self.here)
            self.assertEqual(made["expires"] and unix_time(made["expires"]) - unix_time(made["created"]), lasts)

    def test_the_list_tells_each_tokens_reach_and_no_secret(self):
        secrets = [self.hub.admin, self.hub.token("join", "--cluster", "east", "--name", "rack 4"),
                   self.hub.token("viewer", "--project", "physics")]
        text = self.text(0, "token", "list", *self.here)
        self.assertEqual([[row[each] for each in ("Id", "Role", "Name", "Cluster", "Projects")] for row in rows(text)],
                         [["1", "admin", "-", "-", "-"], ["2", "join", "rack 4", "east", "-"],
                          ["3", "viewer", "-", "-", "physics"]])
        listed = self.json(0, "token", "list", *self.here)
        self.assertEqual([each["role"] for each in listed["tokens"]], ["admin", "join", "viewer"])
        for secret in secrets:
            self.assertNotIn(secret[-16:], text + json.dumps(listed))

    def test_a_token_is_revoked_by_its_id_or_by_itself(self):
        first, second = self.hub.token("viewer"), self.hub.token("viewer")
        for token, which in (first, 2), (second, second):
            self.text(0, "findings", token=token)
            self.assertRegex(self.text(0, "token", "revoke", which, *self.here), "^Revoked ")
            self.assertIn("revoked", self.refusal("findings", token=token))
        self.assertEqual([bool(each["revoked"]) for each in self.json(0, "token", "list", *self.here)["tokens"]],
                         [False, True, True])

    def test_bad_arguments_make_no_token(self):
        self.assert_refusals(*[(f"token {line} --data-dir {self.hub.data}", complaint) for line, complaint in [
            ("create", "--role is required"), ("create --role root", "admin.*viewer.*join"),
            ("create --role admin --cluster east", "--cluster is for a join token"),
            ("create --role join --project physics", "--project is for the role viewer"),
            ("create --role join --expires never", "--expires must be a duration"),
            ("create --role join --expires 0", "--expires must be a duration"),
            ("revoke 99", "no such token.*gpuvigil token list"), ("revoke", "required")]])
        self.assertEqual(self.column("State", 0, "token", "list", *self.here), ["good"])

    def test_a_folder_of_no_hub_is_named_and_left_alone(self):
        elsewhere = self.hub.folder / "elsewhere"
        for command in ["list"], ["revoke", 1]:
            self.assertIn(f"{elsewhere} holds no hub's database",
                          self.refusal("token", *command, "--data-dir", elsewhere))
        self.assertFalse(elsewhere.exists())


class Reaching(Case):
    def setUp(self):
        self.start()

    def test_a_missing_or_wrong_token_is_told_apart(self):
        for token, complaint in [("", "needs a token in GPUVIGIL_TOKEN.*gpuvigil token create"),
                                 (self.hub.admin[:-1], "the hub does not know this token"),
                                 (self.hub.token("join"), "a join token can only enrol nodes"),
                                 (f"Bearer {self.hub.admin}", "GPUVIGIL_TOKEN holds more than a token")]:
            for command in VIEWS:
                with self.subTest(command=command, complaint=complaint):
                    said = self.refusal(command, "--json", token=token)
                    self.assertRegex(said, complaint)
                    self.assertNotIn(self.hub.admin[8:-1], said)

    def test_a_token_file_overrides_the_variable_however_it_was_saved(self):
        path = self.hub.folder / "token"
        for form, encoding in [("{}", "ascii"), ("{}\n", "ascii"), ("\n  {} \t\n\n", "ascii"), ("{}\r\n", "utf-8-sig"),
                               ("{}\r\n", "utf-16")]:
            with self.subTest(form=form, encoding=encoding):
                path.write_bytes(form.format(self.hub.admin).encode(encoding))
                self.text(0, "findings", "--token-file", path, token="gv_wrong")

    def test_a_bad_token_file_is_named(self):
        for path in [self.hub.folder / "absent", self.hub.folder, self.hub.write("empty", "\n"),
                     self.hub.write("two", f"{self.hub.admin}\n" * 2),
                     self.hub.write("variable", f"GPUVIGIL_TOKEN={self.hub.admin}\n")]:
            with self.subTest(path.name):
                said = self.refusal("findings", "--token-file", path)
                self.assertIn(str(path), said)
                self.assertNotIn(self.hub.admin, said)

    def test_the_hubs_address_is_taken_as_people_write_it(self):
        for address in "http://127.0.0.1:{}/", "127.0.0.1:{}", " HTTP://127.0.0.1:{} ":
            self.text(0, "findings", "--hub", address.format(self.hub.port))
        self.assert_refusals((f"status --hub ftp://127.0.0.1:{self.hub.port}", "--hub .*only http:// and https://"),
                             (f"status --hub http://me@127.0.0.1:{self.hub.port}", "--hub .*with no user name"))

    def test_an_absent_hub_is_unknown_and_its_address_is_named(self):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{closed.getsockname()[1]}"
            self.assert_refusals(*[(f"{command} --hub {url}", f"the hub at {url} cannot be reached: .*refused")
                                   for command in [*VIEWS, "findings ack 1", "nodes forget gpu-01"]])

    def test_another_server_never_passes_for_a_healthy_hub(self):
        for status, body in (200, "<html>Welcome</html>"), (200, "{}"), (200, "[]"), (404, ""), (502, "Bad gateway"):
            impostor = self.enterContext(Impostor(lambda _, answer=(status, body): answer))
            self.assertIn(f"answers {status}, and not as a hub does", self.refusal("findings", "--hub", impostor.url))

    def test_the_hub_and_its_clients_meet_on_port_9470_of_loopback_unasked(self):
        private = ["unshare", "--user", "--map-root-user", "--net"]
        if subprocess.run([*private, "true"]).returncode != 0:
            self.skipTest("it needs a network namespace, so as not to meet this machine's own hub")
        self.hub.stop()
        alone = self.hub.spawn("hub", "--data-dir", self.hub.data, "--config", self.hub.config,
                               wrapper=[*private, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"],
                               environment={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
        alone.until_logged("listens on http://127.0.0.1:9470,")
        done = subprocess.run(["nsenter", "--target", str(alone.process.pid), "--user", "--net",
                               "--preserve-credentials", BUILD / "gpuvigil", "findings"],
                              env={"GPUVIGIL_TOKEN": self.hub.admin}, capture_output=True, text=True, timeout=120)
        self.assertEqual((done.returncode, done.stdout), (0, "No finding.\n"), done.stderr)


class Configuration(Case):
    def setUp(self):
        self.hub = self.new_hub()

    def refused_start(self, *arguments):
        return self.refusal("hub", "--listen", "127.0.0.1:0", "--data-dir", self.hub.data, "--config", self.hub.config,
                            *arguments)

    def test_a_bad_setting_stops_the_start_and_names_its_line(self):
        for text, complaint in [
                ("[hub]\nport = 9470", '2: unknown key "port" in .hub.. The keys are: listen, '),
                ("[hub]\nlisten = 9470", "2: listen must be text in quotes"),
                ('[hub]\nreport_seconds = "10s"', "2: report_seconds must be a number from 0.1 to 60, without quotes"),
                ("[hub]\nreport_seconds = 0", "2: report_seconds must be a number"),
                ("[hub]\nreport_seconds = nan", "2: report_seconds must be a number"),
                ("[hub]\nreport_seconds = 20", "1: silent_seconds must be at least twice report_seconds"),
                ('[hub]\npublic_url = "hub.example.org"', "2: public_url: write it as https://HOST:PORT"),
                ("[[hub]]", r"1: hub must be a table: write \[hub\]"), ("[hub]\n[hub]", "2: "),
                ('listen = "127.0.0.1:0"', r'1: unknown key "listen".*\[hub\]'),
                ('[history]\nkeep_local = "no"', "2: keep_local must be true or false"),
                ("[scrape]", r"1: write each as \[\[scrape\]\]"),
                ('[[alerts]]\nkind = "email"', "2: the kind must be one of: "),
                ('[[alerts]]\nkind = "slack"', "1: .*needs a kind and a url"),
                ('[projects]\naccounts = ["physics"]', r"2: .*\[projects.NAME\]")]:
            with self.subTest(text):
                self.hub.write("hub.toml", text + "\n")
                self.assertRegex(self.refused_start(), f"hub.toml:{complaint}")

    def test_a_file_from_windows_is_read(self):
        for encoding in "utf-8-sig", "utf-16":
            self.hub.config.write_bytes("# Büro\r\n[hub]\r\nmost_connections = 77\r\n".encode(encoding))
            self.assertEqual(self.hub.start().get("/hub")["most_connections"], 77)
            self.hub.stop()

    def test_half_of_tls_or_an_address_in_use_stops_the_start(self):
        self.assertIn("TLS needs both a certificate and its key", self.refused_start("--tls-key", self.hub.config))
        with socket.create_server(("127.0.0.1", 0)) as taken:
            address = f"127.0.0.1:{taken.getsockname()[1]}"
            self.hub.write("hub.toml", f'[hub]\nlisten = "{address}"\n')
            self.assertIn(f"cannot listen on {address}: address already in use",
                          self.refusal("hub", "--data-dir", self.hub.data, "--config", self.hub.config))
            self.assertEqual(self.hub.start().get("/fleet")["nodes"], 0, "--listen overrides the file")


if __name__ == "__main__":
    unittest.main()
