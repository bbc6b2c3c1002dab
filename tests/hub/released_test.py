"""What a released hub and agent stored opens whole. If this fails, mend the program, never the fixture."""

import json
import shutil
import unittest

from fleet import FleetCase, named, unix_time
from loopback import Receiver, route
from machine import ROOT, uuid
from protocol import PATIENT, Node

FIXTURE = ROOT / "tests/fixtures/hub-1"
TOKENS = json.loads((FIXTURE / "tokens.json").read_text())
FOR_GOOD = PATIENT + """findings_days = 36500
workloads_days = 36500
audit_days = 36500
[history]
raw_days = 36500
five_minute_days = 36500
hourly_days = 36500
[projects.physics]
accounts = "physics"
"""
STAYED = "GPU-aaaaaaaa-0000-4000-8000-000000000000"
MOVED = "GPU-aaaaaaaa-0000-4000-8000-000000000001"
SERVING = "GPU-bbbbbbbb-0000-4000-8000-000000000000"
ROOTS = "token 2 (root)"


def at(time):
    """On the day that the fixture was written."""
    return f"2026-12-26T{time}Z"


def only(items, *keys):
    return [tuple(each[key] for key in keys) for each in items]


class Released(FleetCase):
    def setUp(self):
        self.hub = self.new_hub(FOR_GOOD)
        shutil.rmtree(self.hub.data)
        shutil.copytree(FIXTURE / "hub", self.hub.data)
        self.hub.admin = TOKENS["admin"]
        # The API hides a silence that has run out, and none lasts over a year. In the copy it ends 36500 days later.
        self.hub.sql("UPDATE findings SET silenced_until = silenced_until + 36500 * 86400")

    def start_with_routes(self, *names):
        """Their receivers. "pager" is the route that the fixture's hub had."""
        receivers = [self.enterContext(Receiver()) for _ in names]
        self.hub.write("hub.toml", FOR_GOOD + "".join(route(*each, repeat_seconds=0) for each in zip(names, receivers)))
        self.hub.start()
        return receivers

    def test_each_token_keeps_its_rights_and_its_limits(self):
        hub = self.hub.start()
        tokens = json.loads(hub.run("token", "list", "--json", "--data-dir", hub.data).stdout)["tokens"]
        self.assertEqual(only(tokens, "id", "role", "name", "cluster", "projects", "expires", "revoked"), [
            (1, "admin", None, None, [], None, at("07:18:06")),
            (2, "admin", "root", None, [], None, None),
            (3, "viewer", "wall", None, [], None, None),
            (4, "viewer", "ada", None, ["physics"], None, None),
            (5, "join", "rack-1", "train", [], "2126-12-02T07:18:05Z", None),
            (6, "join", "rack-2", "serve", [], at("08:18:05"), None),
            (7, "admin", "left", None, [], None, at("07:18:06"))])
        self.assertEqual({name: [hub.call("GET", path, token=TOKENS[name])[0] for path in ("/fleet", "/audit")]
                          for name in ("admin", "viewer", "revoked")},
                         {"admin": [200, 200], "viewer": [200, 403], "revoked": [401, 401]})
        self.assertEqual(only(hub.list("workloads", token=TOKENS["physics"]), "job"), [("4711",)])
        self.assertEqual(Node(hub, "gpu-02").join(TOKENS["join"]).cluster, "train")

    def test_the_nodes_of_both_clusters_have_their_gpus(self):
        hub = self.hub.start()
        self.assertEqual(only(hub.list("nodes"), "cluster", "name", "driver", "agent_version", "joined", "last_seen"), [
            ("serve", "web-01", "570.86.15", "0.0.1", at("07:18:06"), at("07:18:16")),
            ("train", "gpu-01", "570.86.15", "0.0.1", at("07:18:06"), at("07:18:16")),
            ("train", "node1", "580.105.08", "0.1.0", at("07:18:18"), at("07:18:19"))])
        self.assertEqual(only(hub.list("gpus"), "node", "index", "uuid"),
                         [("web-01", 0, SERVING), ("web-01", 1, MOVED), ("gpu-01", 0, STAYED),
                          ("node1", 0, uuid(0)), ("node1", 1, uuid(1))])

    def test_a_gpu_that_moved_has_both_its_places_and_the_history_of_both(self):
        gpu = self.hub.start().get(f"/gpus/{MOVED}")
        self.assertEqual((gpu["model"], gpu["serial"]), ("NVIDIA H100 80GB HBM3", "aaaa1"))
        self.assertEqual(only(gpu["placements"], "cluster", "node", "began", "ended"), [
            ("serve", "web-01", at("07:18:15"), None), ("train", "gpu-01", at("07:18:13"), at("07:18:14"))])
        first = int(unix_time(at("07:13:10")))
        history = self.hub.get("/history", gpu=MOVED, from_=first - 600, to=first + 600, step=10)
        self.assertEqual(history["times"], list(range(first, first + 300, 10)))
        self.assertEqual(history["clock_event_reasons"], [0, 4] * 15)
        self.assertEqual(history["fields"]["temperature_celsius"],
                         {"minimum": list(range(48, 78)), "median": list(range(50, 80)),
                          "maximum": list(range(53, 83))})
        self.assertEqual(history["fields"]["power_watts"]["median"], list(range(400, 550, 5)))
        self.assertEqual(history["fields"]["sm_activity_ratio"]["median"], [each / 1000 for each in range(900, 930)])

    def test_the_job_and_the_pod_hold_their_gpus(self):
        job, pod = self.hub.start().get("/workloads/1"), self.hub.get("/workloads/2")
        self.assertEqual(only([job], "cluster", "scheduler", "job", "user", "account", "partition", "began", "ended"),
                         [("train", "slurm", "4711", "ada", "physics", "batch", at("07:18:13"), None)])
        self.assertEqual(only([pod], "cluster", "scheduler", "namespace", "pod", "began", "ended"),
                         [("serve", "kubernetes", "ml", "chat-0", at("07:18:13"), None)])
        self.assertEqual(only(job["gpus"] + pod["gpus"], "node", "uuid"), [("gpu-01", STAYED), ("web-01", SERVING)])
        self.assertEqual(only(self.hub.list("findings", state="all", job=4711), "id"), [(3,), (2,), (1,)])

    def test_findings_keep_their_states_marks_and_evidence(self):
        found = self.hub.start().list("findings", state="all")[::-1]
        self.assertEqual([(each["id"], named(each), each["severity"], each["action"], each["active"], each["opened"])
                          for each in found], [
            (1, "gpu-01 0 xid/48", "critical", "reset-gpu", False, at("07:14:56")),
            (2, "gpu-01 0 xid/79", "critical", "reboot-node", True, at("07:18:16")),
            (3, "gpu-01 0 xid/63", "warning", "reset-gpu", True, at("07:18:16")),
            (4, "web-01 0 xid/74", "warning", "inspect", True, at("07:18:16")),
            (5, "web-01 1 xid/13", "info", "restart-app", False, at("07:18:16")),
            (6, "node1 0 xid/119", "critical", "reset-gpu", True, at("07:18:18"))])
        marks = "closed", "closed_because", "acknowledged", "silenced", "cleared", "comment"
        self.assertEqual([{key: each[key] for key in marks if each[key]} for each in found], [
            {"closed": at("07:16:36"), "closed_because": "it has ended"},
            {},
            {"acknowledged": {"time": at("07:18:16"), "by": ROOTS}, "comment": "ticket 12"},
            {"silenced": {"until": "2126-12-03T07:18:16Z", "by": ROOTS}, "comment": "new cable on Monday"},
            {"cleared": {"time": at("07:18:16"), "by": ROOTS}, "comment": "a bug in the program"},
            {}])
        self.assertEqual(only(found[1]["evidence"], "source", "text"), [("kernel", "GPU has fallen off the bus.")])
        self.assertEqual(only(found[1]["processes"], "pid", "name", "user", "memory_mib"),
                         [(71, "python3", "ada", 9000)])
        self.assertEqual(only(found[3]["workloads"], "namespace", "pod", "container"), [("ml", "chat-0", "main")])
        self.assertEqual(found[5]["summary"], "GPU 0 got no answer from its GSP firmware (Xid 119)")

    def test_the_audit_trail_is_whole(self):
        entries = self.hub.start().get("/audit")["entries"]
        self.assertEqual([each["id"] for each in entries], list(range(15, 0, -1)))
        self.assertEqual(only(entries[:7], "time", "who", "what", "subject", "detail"), [
            (at("07:18:18"), "token 5 (rack-1)", "join", "train/node1", None),
            (at("07:18:16"), ROOTS, "clear", "finding 5", "a bug in the program"),
            (at("07:18:16"), ROOTS, "silence", "finding 4", "until 2026-12-27T07:18:16Z new cable on Monday"),
            (at("07:18:16"), ROOTS, "acknowledge", "finding 3", "ticket 12"),
            (at("07:18:06"), "token 6 (rack-2)", "join", "serve/web-01", None),
            (at("07:18:06"), "token 5 (rack-1)", "join", "train/gpu-01", None),
            (at("07:18:06"), "the command line (uid 0)", "revoke-token", "token 7 (left)", None)])

    def test_a_route_is_not_told_again_what_a_new_route_is_told(self):
        pager, new = self.start_with_routes("pager", "new")
        self.hub.until(lambda: {"firing 79 gpu-01", "firing 119 node1"} <= set(new.told()), "the open findings")
        node = Node(self.hub, "gpu-02").join(TOKENS["join"])
        node.report(node.finding(code="95"))
        self.hub.until(lambda: "firing 95 gpu-02" in pager.told(), "the new finding")
        self.assertEqual(pager.told(), ["firing 95 gpu-02"])

    def test_the_agent_needs_no_join_token_and_delivers_what_it_had_spooled(self):
        (pager,) = self.start_with_routes("pager")
        machine = self.new_machine()
        machine.play("gpus = 2")
        # Within one boot the agent would compare the fixture's uptimes with this machine's.
        machine.boot("second")
        shutil.copytree(FIXTURE / "agent", machine.data)
        self.hub.start_agent(machine, "node1", token="")

        def of_the_first_boot():
            return sorted((each for each in self.hub.list("findings", state="all", node="node1")
                           if each["boot"] == "first"), key=lambda each: each["id_on_node"])

        self.until_equal(self.hub, lambda: [(named(each), each["closed_because"]) for each in of_the_first_boot()], [
            ("node1 0 xid/119", "the node was rebooted"),
            ("node1 1 thermal-slowdown/software", "its cause is gone"),
            ("node1 1 xid/79", "the node was rebooted")])
        known, _, fallen = of_the_first_boot()
        self.assertEqual(known["id"], 6)
        self.assertIn("79, GPU has fallen off the bus.", fallen["evidence"][0]["text"])
        self.hub.until(lambda: "resolved 119 node1" in pager.told(), "the end of what had been told")


if __name__ == "__main__":
    unittest.main()
