"""Who may do what at a hub, how much of it, and what is written down."""

import base64
import hashlib
import json
import re
import signal
import socket
import time
import unittest

from fleet import unix_time
from protocol import PATIENT, Case, Node, job, pb, pod, process, request

PROJECTS = PATIENT + """
[projects.physics]
accounts = ["physics"]
namespaces = ["quarks"]
[projects.eastern]
accounts = ["physics"]
clusters = ["east"]
"""


class Access(Case):
    def routes(self):
        """The method and a path below /api/v1 of each that needs a token. The path names nothing that exists."""
        return [(each["method"], re.sub(r"\{\w+\}", "404", each["path"].removeprefix("/api/v1")))
                for each in self.hub.get("")["routes"] if each["role"] != "anyone"]

    def revoke(self, token):
        done = self.hub.run("token", "revoke", token, "--data-dir", self.hub.data)
        self.assertEqual(done.returncode, 0, done.stderr)

    def status(self, method, path, token):
        """It reads no body, which an event stream never ends."""
        connection = self.hub.connect()
        connection.request(method, f"/api/v1{path}", headers={"Authorization": f"Bearer {token}"})
        with connection.getresponse() as answer:
            connection.close()
            return answer.status


class Tokens(Access):
    def setUp(self):
        self.start(PROJECTS)

    def test_every_route_needs_a_good_token(self):
        basic = base64.b64encode(f"me:{self.hub.admin}".encode()).decode()
        wrong = [None, "Bearer", "Bearer gv_" + "0" * 48, f"Bearer {self.hub.admin[:-1]}", self.hub.admin,
                 f"Basic {basic}", f"Bearer {hashlib.sha256(self.hub.admin.encode()).hexdigest()}",
                 f"Bearer {self.node('gpu-01').credential[:-1]}"]
        self.assertEqual([(each["method"], each["path"]) for each in self.hub.get("")["routes"]
                          if each["role"] == "anyone"], [("POST", "/api/v1/session"), ("DELETE", "/api/v1/session")])
        for method, path in [*self.routes(), ("GET", "/nothing"), ("PUT", "/fleet")]:
            for header in wrong:
                headers = {"Authorization": header} if header else {}
                answer = request(self.hub, method, f"/api/v1{path}", headers=headers)
                self.assertEqual((answer.status, answer.getheader("WWW-Authenticate")),
                                 (401, 'Bearer realm="gpuvigil"'), (method, path, header))
        self.assert_refused(self.hub.call("GET", "/fleet", token=""), 401, "gpuvigil token create")

    def test_each_role_has_its_routes_and_no_other(self):
        routes = self.routes()
        agents = {("POST", "/agent/join"), ("POST", "/agent/report")}
        reading = {route for route in routes if route[0] == "GET"} - {("GET", "/audit")} | {("POST", "/check")}
        allowed = {"admin": (self.hub.admin, set(routes) - agents),
                   "viewer": (self.hub.token("viewer"), reading),
                   "project": (self.hub.token("viewer", "--project", "physics"), reading - {("GET", "/hub")}),
                   "join": (self.hub.token("join"), {("POST", "/agent/join")}),
                   "node": (self.node("gpu-01").credential, {("POST", "/agent/report")})}
        for role, (token, its_routes) in allowed.items():
            for route in routes:
                self.assertIn(self.status(*route, token), (200, 400, 404) if route in its_routes else (403,),
                              (role, route))

    def test_a_viewer_changes_nothing(self):
        node = self.node("gpu-01")
        finding, viewer = self.opened(node), self.hub.token("viewer")
        before = self.shown(node)
        self.assert_refused(self.hub.call("POST", f"{finding}/clear", token=viewer), 403, "role admin")
        self.assert_refused(self.hub.call("DELETE", "/nodes/default/gpu-01", token=viewer), 403, "role admin")
        self.assertEqual(self.shown(node, token=viewer), before)

    def test_a_token_counts_and_ends_at_once_while_the_hub_runs(self):
        viewer = self.hub.token("viewer")
        self.assertEqual(self.hub.get("/fleet", token=viewer)["nodes"], 0)
        events = self.listen(viewer)
        self.revoke(viewer)
        self.assert_refused(self.hub.call("GET", "/fleet", token=viewer), 401, "was revoked at")
        self.assertIsNone(events.next())
        self.assertEqual(self.hub.call("GET", "/fleet")[0], 200)

    def test_a_token_that_is_revoked_while_its_body_comes_does_nothing(self):
        finding, admin = self.opened(self.node("gpu-01")), self.hub.token("admin")
        with socket.create_connection(("127.0.0.1", self.hub.port), 60) as line, line.makefile("rb") as answers:
            line.sendall(f"POST /api/v1{finding}/clear HTTP/1.1\r\nAuthorization: Bearer {admin}\r\n"
                         "Content-Length: 2\r\nExpect: 100-continue\r\n\r\n".encode())
            self.assertEqual(answers.readline() + answers.readline(), b"HTTP/1.1 100 Continue\r\n\r\n")
            self.revoke(admin)
            line.sendall(b"{}")
            self.assertIn(b" 401 ", answers.readline())
        self.assertTrue(self.hub.get(finding)["active"])

    def test_no_secret_is_stored_logged_or_listed(self):
        node = self.node("gpu-01")
        secrets = [self.hub.admin, self.hub.token("viewer"), self.join_tokens["default"], node.credential]
        shown = json.dumps(self.hub.list("nodes") + self.hub.get("/audit")["entries"])
        shown += self.hub.run("token", "list", "--json", "--data-dir", self.hub.data).stdout
        self.hub.stop(signal.SIGKILL)
        stored = b"".join(path.read_bytes() for path in self.hub.folder.rglob("*") if path.is_file()) + shown.encode()
        self.assertNotIn(node.secret, stored)
        for secret in secrets:
            self.assertFalse(secret[-32:].encode() in stored, secret)
            self.assertTrue(hashlib.sha256(secret.encode()).hexdigest().encode() in stored, secret)

    def test_only_the_hubs_user_can_read_its_database(self):
        files = [path for path in self.hub.data.iterdir() if ".db" in path.name]
        self.assertEqual({oct(path.stat().st_mode & 0o077) for path in files}, {"0o0"}, files)


class Joining(Access):
    def setUp(self):
        self.start()

    def test_a_join_token_lasts_a_day_and_is_for_the_default_cluster(self):
        made = json.loads(self.hub.token("join", "--json"))
        self.assertEqual(unix_time(made["expires"]) - unix_time(made["created"]), 86400)
        self.assertEqual(Node(self.hub, "gpu-01").join(made["token"]).cluster, "default")

    def test_an_expired_join_token_enrols_nothing(self):
        token = self.hub.token("join", "--expires", "1s")
        self.hub.until(lambda: self.status("POST", "/agent/join", token) == 401, "the token's end")
        self.assert_refused(Node(self.hub, "gpu-01").try_to_join(token), 401, "expired at")
        self.assertEqual(self.hub.list("nodes"), [])

    def test_a_node_outlasts_its_join_token_and_a_restart(self):
        node = self.node("gpu-01")
        self.revoke(self.join_tokens["default"])
        self.assert_refused(Node(self.hub, "gpu-02").try_to_join(self.join_tokens["default"]), 401, "was revoked")
        self.hub.stop(signal.SIGKILL)
        self.hub.start()
        self.assertEqual(node.send(node.draft())[0], 200)

    def test_one_name_in_two_clusters_is_two_nodes(self):
        east, west = self.node("gpu-01", "east"), Node(self.hub, "gpu-01")
        west.secret = east.secret
        west.join(self.hub.token("join", "--cluster", "west")).report()
        self.opened(west)
        self.assertNotEqual(east.credential, west.credential)
        self.assertEqual([(each["cluster"], each["status"]) for each in self.hub.list("nodes")],
                         [("east", "ok"), ("west", "critical")])

    def test_a_join_token_cannot_replace_a_node_until_it_is_forgotten(self):
        first, second = self.node("gpu-01"), Node(self.hub, "gpu-01")
        for token in (self.join_tokens["default"], self.hub.token("join")):
            self.assert_refused(second.try_to_join(token), 409, "gpuvigil nodes forget gpu-01 --cluster default")
        self.assertEqual(first.send(first.draft())[0], 200)
        self.assertEqual(self.hub.call("DELETE", "/nodes/default/gpu-01")[0], 200)
        self.assert_refused(first.send(first.draft()), 401, "must join again")
        second.join().report()
        self.assertEqual(first.send(first.draft())[0], 401)
        self.assertEqual([each["uuid"] for each in self.hub.list("gpus")], [second.uuid(0), second.uuid(1)])

    def test_a_join_whose_answer_was_lost_can_be_repeated(self):
        node = self.node("gpu-01")
        credential = node.credential
        self.assertEqual(node.join().credential, credential)
        self.assertEqual([each["status"] for each in self.hub.list("nodes")], ["ok"])

    def test_a_malformed_join_enrols_nothing(self):
        token = self.hub.token("join")
        bodies = [pb.JoinRequest(node=name, secret=bytes(32)).SerializeToString()
                  for name in (b"", b"..", b"a/b", b"a b", b"gpu-[1-2]", b"a\n", b"a\0", b"\xff", b"a" * 254)]
        for body in [*bodies, pb.JoinRequest(node=b"a", secret=bytes(31)).SerializeToString(), b"", b"{}"]:
            self.assert_refused(self.hub.call("POST", "/agent/join", body, token), 400, "malformed")
        self.assertEqual(self.hub.list("nodes"), [])

    def test_no_node_speaks_for_another(self):
        honest, other = self.node("gpu-01"), self.node("gpu-02")
        finding = self.opened(honest)
        before = self.shown(honest)
        self.assert_refused(other.send(honest.draft(honest.close(honest.findings[0]))), 403, "for gpu-02 alone")
        other.facts.name = b"gpu-01"
        other.report(honest.findings[0])
        self.assertEqual(self.shown(honest), before)
        self.assertTrue(self.hub.get(finding)["active"])


class Projects(Access):
    """All that is another project's has "secret" in its name, or is in `hidden`."""

    def setUp(self):
        self.start(PROJECTS)
        self.viewer = self.hub.token("viewer", "--project", "physics")
        self.mixed, self.foreign = self.node("mixed", gpus=4), self.node("secret-node", "secret-cluster")
        self.theirs = job("secret-job", account="secret-account", user="secret-user", partition="secret-partition")
        their_process = process(9, "secret-program", user="secret-user", command="secret-command")
        self.mixed.hold(0, job("17"))
        self.mixed.hold(1, pod("train-0", "quarks"), pod("secret-pod", "secret-space"), processes=[their_process])
        self.mixed.hold(2, self.theirs, processes=[their_process])
        self.foreign.hold(0, pod("secret-namesake", "physics"))
        self.hidden = [self.mixed.uuid(2), self.mixed.uuid(3), self.foreign.uuid(0)]

    def open_findings(self):
        told = {"evidence": [{"text": b"name=secret-program"}], "notes": [b"secret-note"],
                "steps": [{"text": b"Requeue", "command": b"scontrol requeue secret-job"}]}
        self.others = [self.opened(self.mixed, 2, **told), self.opened(self.mixed, 3), self.opened(self.foreign)]
        self.shared = self.opened(self.mixed, 1, **told)
        self.own = self.opened(self.mixed, 0, evidence=[{"text": b"Xid 79"}])
        for finding in (self.own, self.shared):
            self.hub.call("POST", f"{finding}/acknowledge", {"comment": "secret-user did it"})

    def assert_discreet(self, answer):
        self.assertNotRegex(str(answer), "|".join(["secret", *self.hidden]))

    def seen(self, name, member, **parameters):
        return [each[member] for each in self.hub.list(name, **{"token": self.viewer, **parameters})]

    def test_lists_and_counts_have_its_own_alone(self):
        self.open_findings()
        self.workloads(5)
        self.assertEqual(self.seen("nodes", "name"), ["mixed"])
        self.assertEqual(self.seen("gpus", "index"), [0, 1])
        self.assertEqual(self.seen("workloads", "scheduler"), ["kubernetes", "slurm"])
        self.assertEqual([f"/findings/{each}" for each in self.seen("findings", "id", limit=1)],
                         [self.own, self.shared])
        fleet = self.hub.get("/fleet", token=self.viewer)
        self.assertEqual((fleet["nodes"], fleet["gpus"], fleet["gpus_in_use"], fleet["findings"]["critical"]),
                         (1, 2, 2, 2))
        self.assertEqual([self.hub.get(f"/{name}", token=self.viewer)["total"] for name in ("nodes", "gpus")], [1, 2])
        self.assertEqual(self.hub.get(self.own, token=self.viewer)["evidence"][0]["text"], "Xid 79")

    def test_no_answer_names_another_project(self):
        self.open_findings()
        self.workloads(5)
        paths = ["/fleet", "/nodes", "/nodes/default/mixed", "/gpus", "/workloads?state=all", "/findings?state=all",
                 self.own, self.shared, *(f"/workloads/{each}" for each in self.seen("workloads", "id")),
                 *(route + self.mixed.uuid(gpu) for route in ("/gpus/", "/history?gpu=") for gpu in (0, 1))]
        for path in paths:
            self.assert_discreet(self.hub.get(path, token=self.viewer))
        self.assertIn("secret-note", str(self.hub.get(self.shared)))

    def test_what_is_anothers_does_not_exist(self):
        self.open_findings()
        theirs = {each["id"] for each in self.workloads(5)} - set(self.seen("workloads", "id"))
        for path in ["/nodes/secret-cluster/secret-node", *self.others, *(f"/workloads/{each}" for each in theirs),
                     *(route + uuid for route in ("/gpus/", "/history?gpu=") for uuid in self.hidden)]:
            self.assertEqual(self.hub.call("GET", path)[0], 200, path)
            self.assert_refused(self.hub.call("GET", path, token=self.viewer), 404, "there is no")

    def test_a_filter_does_not_tell_whom_it_shares_with(self):
        self.open_findings()
        self.workloads(5)
        for name in ("gpus", "findings", "workloads"):
            self.assertEqual(len(self.hub.list(name, job="secret-pod")), 1)
            self.assertEqual(self.seen(name, "cluster", job="secret-pod"), [])
            self.assertEqual(self.seen(name, "cluster", job="train-0"), ["default"])

    def test_a_search_by_a_name_that_two_projects_use_pages_through_all_of_its_own(self):
        self.mixed.hold(0, pod("train-0", "quarks"))
        self.mixed.hold(1, job("17"), pod("train-0", "secret-space"))
        for gpu, code in [(0, "1"), (0, "2"), (1, "3"), (1, "4")]:
            self.opened(self.mixed, gpu, code)
        self.assertEqual(self.seen("findings", "code", job="train-0", limit=1), ["2", "1"])

    def test_its_events_are_its_own_alone(self):
        events = self.listen(self.viewer)
        self.open_findings()
        self.hub.call("DELETE", "/nodes/secret-cluster/secret-node")
        self.hub.call("DELETE", "/nodes/default/mixed")
        seen = events.until("node", contact="forgotten")
        self.assertEqual({f"/findings/{data['id']}" for kind, data in seen if kind == "finding"},
                         {self.own, self.shared})
        self.assert_discreet([events.greeting, seen])

    def test_it_sees_a_gpus_history_only_while_it_had_the_gpu(self):
        def watts(token):
            history = self.hub.get("/history", token=token, gpu=self.mixed.uuid(0), step=10)
            return set(history["fields"]["power_watts"]["median"])

        def has_a_point():
            self.mixed.report(summaries=[self.mixed.summary(power_watts=200)])
            time.sleep(0.2)
            return watts(self.viewer)

        self.mixed.report(summaries=[self.mixed.summary(60, power_watts=100)])
        self.workloads(4)
        self.assertEqual(self.hub.until(has_a_point, "a point after the job's start"), {200})
        self.assertEqual(watts(self.hub.admin), {100, 200})

    def test_a_job_that_ended_while_the_hub_was_away_held_its_gpu_only_until_it_was_last_seen(self):
        self.mixed.report()
        self.workloads(4)
        last_seen = self.hub.get("/nodes/default/mixed")["last_seen"]
        self.hub.stop()
        self.hub.write("hub.toml", "[hub]\nreport_seconds = 0.2\n")
        self.hub.start()
        self.hub.until(lambda: self.hub.get("/fleet")["time"] > last_seen, "a later second")
        time.sleep(0.5)
        self.mixed.hold(0, self.theirs)
        self.mixed.report()
        ended, = self.hub.until(lambda: self.hub.list("workloads", state="ended"), "its end")
        self.assertEqual((ended["job"], ended["ended"]), ("17", last_seen))

    def test_a_gpu_that_it_has_left_is_hidden_and_its_past_stays(self):
        self.open_findings()
        self.workloads(5)
        self.mixed.hold(0, self.theirs)
        later = self.opened(self.mixed, 0, "48")
        self.workloads(4)
        for path in (f"/gpus/{self.mixed.uuid(0)}", later):
            self.assertEqual(self.hub.call("GET", path, token=self.viewer)[0], 404)
        self.assertEqual(self.seen("workloads", "job", state="ended"), ["17"])
        self.assert_discreet(self.hub.get(self.own, token=self.viewer))

    def test_a_project_can_be_limited_to_clusters_and_an_unknown_one_has_nothing(self):
        self.open_findings()
        east = self.node("east-01", "east")
        east.hold(0, job("17"))
        self.opened(east)
        self.workloads(6)
        for project, clusters in {"eastern": ["east"], "misspelt": []}.items():
            token = self.hub.token("viewer", "--project", project)
            for name in ("nodes", "gpus", "workloads", "findings"):
                self.assertEqual(self.seen(name, "cluster", token=token), clusters, (project, name))

    def test_a_reload_takes_a_project_away(self):
        self.open_findings()
        self.hub.write("hub.toml", PATIENT)
        self.hub.running.process.send_signal(signal.SIGHUP)
        self.hub.running.until_logged("reloaded")
        self.assertEqual(self.seen("nodes", "name") + self.seen("findings", "id"), [])


class Pools(Access):
    """The viewer's project has the pool "mine". All that is another's has "secret" in its name, or is in `hidden`."""

    def setUp(self):
        self.start(PROJECTS + """
            [projects.secret-project]
            accounts = ["secret-account"]
            namespaces = ["secret-space"]
            [pools.mine]
            project = "physics"
            select = [{ nodes = "own", gpus = [0, 1, 2] }, { nodes = "split", gpus = [0], profile = "1g.10gb" }]
            [pools.secret-pool]
            project = "secret-project"
            select = [{ nodes = "secret-node,visited" }, { nodes = "split", profile = "3g.40gb" }]
            [pools.secret-spare]
            select = [{ nodes = "own", gpus = [3] }]
            """)
        self.viewer = self.hub.token("viewer", "--project", "physics")
        self.own, self.split = self.node("own", gpus=4), self.node("split")
        self.visited, self.foreign = self.node("visited"), self.node("secret-node", simulated=True)
        theirs = job("secret-job", account="secret-account", user="secret-user", partition="secret-partition")
        self.their_process = process(9, "secret-program", user="secret-user", command="secret-command")
        self.own.hold(0, job("17"))
        self.own.hold(1, theirs, processes=[self.their_process])
        self.split.split(0, "3g.40gb", "1g.10gb", "1g.10gb", "1g.10gb")
        self.split.hold(0, pod("secret-pod", "secret-space", gpu_instance=1, controller="Job/secret"),
                        pod("train-0", "quarks", gpu_instance=2), pod("secret-guest", "secret-space", gpu_instance=3))
        self.visited.hold(0, job("17"))
        self.visited.hold(1, theirs)
        self.foreign.hold(0, theirs)
        self.nodes = [self.own, self.split, self.visited, self.foreign]
        for node in self.nodes:
            node.report(summaries=[node.summary(power_watts=300)])
        self.workloads(5)
        self.hidden = [self.own.uuid(3), self.split.uuid(1), self.visited.uuid(1), *map(self.foreign.uuid, (0, 1))]

    def get(self, path, **parameters):
        """As the viewer. No answer may name another project."""
        answer = self.hub.get(path, token=self.viewer, **parameters)
        self.assertNotRegex(str(answer), "|".join(["secret", *self.hidden]), path)
        return answer

    def open_findings(self):
        """Those that the viewer sees, and the others. They are worded as the rules word them."""
        told = {"evidence": [{"text": b"name=secret-program"}], "notes": [b"secret-note"],
                "steps": [{"text": b"Requeue", "command": b"scontrol requeue secret-job"}]}
        warning = {"severity": "warning", "action": "inspect", **told}
        stray = {"rule": "busy-without-job", "processes": [self.their_process], **warning,
                 "summary": "is busy while Slurm has no job on it: secret-program (pid 9, user secret-user)"}
        shown = [self.opened(self.own, 1, **told), self.opened(self.own, 2, **told),
                 self.opened(self.own, None, **told),
                 self.opened(self.own, 1, "idle", rule="idle-allocation", **warning,
                             summary="is allocated to job secret-job (secret-user), and idle"),
                 self.opened(self.own, 2, "no-job", **stray), self.opened(self.own, 0, "no-job", **stray),
                 self.opened(self.split, 0, **told)]
        return shown, [self.opened(self.own, 3), self.opened(self.visited, 1), self.opened(self.foreign),
                       self.opened(self.own, 1, "13", severity="info", action="restart-app")]

    def test_it_sees_its_pools_gpus_whoever_uses_them_and_the_one_that_it_uses_elsewhere(self):
        self.assertEqual([(each["node"], each["index"], each["pools"], each["outside"], len(each["workloads"]))
                          for each in self.get("/gpus")["gpus"]],
                         [("own", 0, ["mine"], False, 1), ("own", 1, ["mine"], True, 0), ("own", 2, ["mine"], False, 0),
                          ("split", 0, ["mine"], True, 1), ("visited", 0, [], False, 1)])
        for gpu in self.get("/gpus")["gpus"]:
            self.get(f"/gpus/{gpu['uuid']}")
            self.get(f"/nodes/default/{gpu['node']}")
            self.get("/history", gpu=gpu["uuid"])
        for each in self.get("/workloads")["workloads"]:
            self.assertEqual(self.get(f"/workloads/{each['id']}")["project"], "physics")

    def test_the_map_has_those_gpus_alone(self):
        self.opened(self.own, 2)
        shown = self.get("/map", field="power_watts")
        self.assertEqual((shown["simulated"], shown["clusters"]), (False, [{
            "name": "default", "nodes": ["own", "split", "visited"], "node_status": "300", "gpu_counts": [3, 1, 1],
            "gpu_status": "00300", "gpu_indexes": None, "values": [300] * 5}]))

    def test_the_search_finds_its_own_alone(self):
        def kinds(answer):
            return {each["kind"] for each in answer["results"]}

        self.assertEqual(kinds(self.hub.get("/search", q="secret")), {"node", "workload", "user", "pool", "project"})
        for text in ("secret", "secret-job", "secret-space/", *self.hidden):
            self.assertTrue(kinds(self.hub.get("/search", q=text)), text)
            self.assertEqual(self.get("/search", q=text)["results"], [])
        self.assertEqual(set().union(*(kinds(self.get("/search", q=text)) for text in ("i", "a", "gpu"))),
                         {"node", "gpu", "workload", "user", "pool", "project"})

    def test_anothers_use_of_its_pool_has_no_name(self):
        pool, = self.get("/pools")["pools"]
        self.assertEqual((pool["name"], pool["total"], pool["foreign"]), ("mine", 6, 2))
        self.assertEqual([each["name"] for each in self.get("/projects")["projects"]], ["physics"])
        self.assertEqual([(each["kind"], each["pool"], each["nodes"], each["workload"] and each["workload"]["job"])
                          for each in self.get("/projects/physics")["flags"]],
                         [("foreign", "mine", "own,split", None), ("outside", None, "visited", "17")])
        slots = self.get("/pools/mine/nodes")["nodes"][1]["gpus"][0]["slots"]
        self.assertEqual([(each["state"], each["pool"], len(each["workloads"])) for each in slots],
                         [("outside", None, 0), ("in-use", "mine", 1), ("outside", "mine", 0), ("idle", "mine", 0)])
        self.assertEqual([each["outside"] for each in self.get("/pools/mine/slots")["slots"]],
                         [False, True, False, True])

    def test_neither_a_filter_nor_an_order_tells_a_name(self):
        self.open_findings()
        for path, name, query in [("/pools/mine/slots", "slots", {"q": "secret"}),
                                  ("/gpus", "gpus", {"job": "secret-job"}),
                                  ("/findings", "findings", {"job": "secret-job"})]:
            self.assertTrue(self.hub.get(path, **query)[name])
            self.assertEqual(self.get(path, **query)[name], [])
        for order in ("name", "-name"):
            self.assertEqual([each["node"] for each in self.get("/pools/mine/slots", sort=order)["slots"][2:]],
                             ["own", "split"])

    def test_anothers_pool_or_project_is_refused_as_one_that_does_not_exist(self):
        of_pools = ["/pools/{}", "/pools/{}/nodes", "/pools/{}/slots"]
        of_projects = ["/projects/{}", "/pools?project={}", "/workloads?project={}"]
        for name, paths in {"secret-pool": of_pools, "secret-spare": of_pools, "secret-project": of_projects}.items():
            for path in paths:
                self.hub.get(path.format(name))
                status, body = self.hub.call("GET", path.format(name), token=self.viewer)
                self.assertEqual((status, body["error"].replace(name, "nothing")),
                                 (404, self.hub.call("GET", path.format("nothing"))[1]["error"]))

    def test_of_a_shared_gpu_it_sees_its_own_instances_history_alone(self):
        self.assertEqual([self.hub.call("GET", "/history", token=self.viewer, gpu=self.split.uuid(0), instance=each)[0]
                          for each in (1, 2, 4)], [404, 200, 200])

    def test_it_sees_its_pools_faults_with_no_name_in_them(self):
        events = self.listen(self.viewer)
        shown, others = self.open_findings()
        listed = self.get("/findings", state="all")["findings"]
        self.assertCountEqual([f"/findings/{each['id']}" for each in listed], shown)
        for path in [*shown, "/nodes/default/own", "/nodes/default/split"]:
            self.get(path)
        for path in others:
            self.assertEqual(self.hub.call("GET", path, token=self.viewer)[0], 404, path)
        for node in self.nodes:
            node.report(*map(node.close, node.findings))
        self.hub.call("PUT", "/projects/secret-new", {"accounts": ["secret"]})
        seen = events.until("pools")
        self.assertEqual({f"/findings/{data['id']}" for kind, data in seen if kind == "finding"}, set(shown))
        self.assertNotRegex(str([events.greeting, seen]), "|".join(["secret", *self.hidden]))
        self.get("/findings", state="all")

    def test_a_pool_that_is_given_away_is_gone_at_once(self):
        spare = self.node("spare")
        for project, status in [("physics", 200), ("secret-project", 404)]:
            self.hub.call("PUT", "/pools/lent", {"project": project, "select": [{"nodes": "spare"}]})
            self.assertEqual("spare" in self.get("/map")["clusters"][0]["nodes"], status == 200)
            for path in ("/pools/lent", "/nodes/default/spare", f"/gpus/{spare.uuid(0)}"):
                self.assertEqual(self.hub.call("GET", path, token=self.viewer)[0], status, path)


class Limits(Access):
    def assert_put_off(self, answer, status, text):
        self.assert_refused((answer.status, json.loads(answer.content)), status, text)
        self.assertGreater(int(answer.getheader("Retry-After")), 0)

    def test_a_body_is_limited_before_it_is_read(self):
        self.start()
        node = self.node("gpu-01")
        for path, token, limit in [("/agent/report", node.credential, 1 << 20),
                                   ("/agent/join", self.join_tokens["default"], 4096),
                                   ("/findings/1/clear", self.hub.admin, 4096)]:
            announced = request(self.hub, "POST", f"/api/v1{path}", token=token, headers={"Content-Length": limit + 1})
            chunked = request(self.hub, "POST", f"/api/v1{path}", iter([b"x" * limit, b"x"]), token)
            for answer in (announced, chunked):
                self.assert_refused((answer.status, json.loads(answer.content)), 413, f"may have {limit} bytes")
            self.assertEqual(self.hub.call("POST", path, b"x" * limit, token)[0], 400)

    def test_a_long_address_is_refused_with_the_limit(self):
        self.start()
        self.assert_refused(self.hub.call("GET", "/nodes", node="x" * 9000), 431, "8192 bytes")

    def test_a_token_has_a_rate_of_its_own_and_recovers(self):
        self.start(PATIENT + "requests_per_second = 1\n")
        viewer = self.hub.token("viewer")
        answers = [request(self.hub, "GET", "/api/v1/fleet", token=viewer) for _ in range(40)]
        self.assertEqual([each.status for each in answers[:5]], [200] * 5)
        self.assert_put_off(max(answers, key=lambda each: each.status), 429, "a token may make 1 a second")
        self.assertEqual(self.hub.call("GET", "/fleet")[0], 200)
        self.hub.until(lambda: self.status("GET", "/fleet", viewer) == 200, "the token's next turn")

    def test_a_node_has_a_rate_of_its_own(self):
        self.start()
        eager, calm = self.node("gpu-01"), self.node("gpu-02")
        head = f"POST /api/v1/agent/report HTTP/1.1\r\nAuthorization: Bearer {eager.credential}\r\n"
        # They are sent in one go, so that this test's own speed does not count.
        with socket.create_connection(("127.0.0.1", self.hub.port), 60) as line, line.makefile("rb") as answers:
            line.sendall((f"{head}\r\n" * 400 + f"{head}Connection: close\r\n\r\n").encode())
            self.assertTrue(b"a node may make 40 a second" in answers.read())
        self.assertEqual(calm.send(calm.draft())[0], 200)

    def test_a_connection_too_many_is_told_so_until_one_closes(self):
        self.start(PATIENT + "most_connections = 2\n")
        streams = [self.listen(), self.listen()]
        self.assert_put_off(request(self.hub, "GET", "/api/v1/fleet", token=self.hub.admin), 503,
                            "as many connections as it may: 2")
        self.hub.running.until_logged("Raise most_connections")
        streams[0].close()
        self.hub.until(lambda: self.status("GET", "/fleet", self.hub.admin) == 200, "a free connection")

    def test_idle_connections_without_a_token_keep_nobody_out(self):
        self.start(PATIENT + "most_connections = 8\n")
        events = self.listen()
        for _ in range(60):
            self.addCleanup(socket.create_connection(("127.0.0.1", self.hub.port), 60).close)
        self.node("gpu-01")
        self.assertEqual(events.until("node", status="ok")[-1][1]["name"], "gpu-01")

    def test_event_streams_are_limited_until_one_closes(self):
        self.start()
        streams = [self.listen() for _ in range(256)]
        self.assert_put_off(request(self.hub, "GET", "/api/v1/events", token=self.hub.admin), 503,
                            "as many event streams as it may: 256")
        streams[0].close()
        self.hub.until(lambda: self.status("GET", "/events", self.hub.admin) == 200, "a free stream")


class Audit(Access):
    def setUp(self):
        self.start()

    def entries(self, *members, **parameters):
        return [tuple(each[name] for name in members) for each in self.hub.get("/audit", **parameters)["entries"]]

    def test_it_says_who_did_what_and_outlasts_a_crash(self):
        began = int(time.time())
        ada = self.hub.token("admin", "--name", "ada")
        finding = self.opened(self.node("gpu-01", "east"))
        for _ in range(3):
            Node(self.hub, "gpu-01").try_to_join(self.join_tokens["east"])
        for mark, body in {"acknowledge": {"comment": "seen"}, "silence": {"seconds": 60}, "clear": None}.items():
            self.hub.call("POST", f"{finding}/{mark}", body, ada)
            self.hub.call("DELETE", f"{finding}/{mark}", None, ada)
        self.hub.call("DELETE", "/nodes/east/gpu-01", token=ada)
        self.revoke("2")
        self.hub.stop(signal.SIGKILL)
        self.hub.start()
        shell, = self.entries("who", what="revoke-token")[0]
        self.assertRegex(shell, r"^the command line \(uid \d+\)$")
        self.assertEqual(self.entries("who", "what", "subject")[::-1], [
            *((shell, "create-token", token) for token in ("token 1", "token 2 (ada)", "token 3")),
            ("token 3", "join", "east/gpu-01"), ("token 3", "refuse-join", "east/gpu-01"),
            *(("token 2 (ada)", undo + mark, "finding 1")
              for mark in ("acknowledge", "silence", "clear") for undo in ("", "un")),
            ("token 2 (ada)", "forget", "east/gpu-01"), (shell, "revoke-token", "token 2 (ada)")])
        self.assertEqual(self.entries("detail", what="acknowledge"), [("seen",)])
        self.assertRegex(self.entries("detail", what="silence")[0][0], r"^until \S+Z$")
        self.assertTrue(began <= unix_time(self.entries("time")[0][0]) <= time.time())

    def test_it_is_paged_and_filtered_by_time(self):
        self.node("gpu-01")
        first = self.hub.get("/audit", limit=2)
        second = self.hub.get("/audit", limit=2, after=first["next"])
        self.assertEqual([each["id"] for each in first["entries"] + second["entries"]], [3, 2, 1])
        self.assertIsNone(second["next"])
        self.assertEqual([len(self.entries(since=since)) for since in ("-1h", time.time() + 60)], [3, 0])


if __name__ == "__main__":
    unittest.main()
