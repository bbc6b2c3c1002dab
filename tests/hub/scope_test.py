"""What a project's viewer sees, and that it learns nothing of another project."""

import signal
import time
import unittest

from protocol import PATIENT, Case, job, pod, process

PROJECTS = PATIENT + """
[projects.physics]
accounts = ["physics"]
namespaces = ["quarks"]
[projects.eastern]
accounts = ["physics"]
clusters = ["east"]
"""


class Projects(Case):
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


class Pools(Case):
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


if __name__ == "__main__":
    unittest.main()
