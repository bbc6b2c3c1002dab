"""Notices from a real hub, of faults in simulated nodes, as receivers on loopback get them."""

import json
import signal
import socket
import unittest

from fleet import BRISK, Hub
from loopback import Receiver, certify, route
from machine import DIRECT

SECRET = "s3cr3t-word"


def slack_texts(message, kind="plain_text"):
    return [block["text"]["text"] for block in message["blocks"] if block["text"]["type"] == kind]


class Case(unittest.TestCase):
    """Each test has a hub of its own, and a receiver called `hook`."""

    maxDiff = None

    def setUp(self):
        self.hook = self.receiver()
        self.hub = self.enterContext(Hub())

    def receiver(self, certificate=None):
        return self.enterContext(Receiver(f"/hooks/{SECRET}", certificate=certificate))

    def configure(self, *routes, settings=BRISK):
        self.hub.write("hub.toml", settings + "".join(routes))

    def start(self, *routes, nodes=2, settings=BRISK):
        self.configure(*routes or [route("hook", self.hook)], settings=settings)
        self.hub.start()
        return self.hub.simulate(nodes) if nodes else None

    def reload(self, *routes):
        before = self.hub.running.log().count("reloaded")
        self.configure(*routes)
        self.hub.running.process.send_signal(signal.SIGHUP)
        self.hub.until(lambda: self.hub.running.log().count("reloaded") > before, "the reload")

    def health(self, name="hook"):
        return next(each for each in self.hub.get("/hub")["alert_routes"] if each["name"] == name)

    def mark(self, finding, how, method="POST", **body):
        status, answer = self.hub.call(method, f"/findings/{finding['id']}/{how}", body)
        self.assertEqual(status, 200, answer)

    def expect(self, *told, by=None):
        """Waits until the receiver has taken as many notices, and holds that they are just these."""
        receiver = by or self.hook
        self.hub.until(lambda: len(receiver.told()) >= len(told), f"the notices {told}")
        self.assertEqual(receiver.told(), list(told))

    def after_heartbeats(self, count):
        """The hub's own clock: the way to show that something is not sent."""
        target = len(self.hook.taken("heartbeat")) + count
        self.hub.until(lambda: len(self.hook.taken("heartbeat")) >= target, "more heartbeats")

    def open_page(self, link):
        with DIRECT.open(link, timeout=60) as answer:
            self.assertIn(b"/assets/app.js", answer.read())

    def open_link(self, link):
        """The finding that the page at this address asks the hub for."""
        self.open_page(link)
        return self.hub.get(link.removeprefix(self.hub.url))


class Forms(Case):
    def test_a_webhook_gets_the_evidence_the_job_and_a_link_that_opens_and_then_the_resolution(self):
        self.start(route("hook", self.hook, headers={"X-Key": "abc"}))
        self.hub.inject("sim-001", "off-bus", 5)
        self.expect("firing 79 sim-001")
        (post,) = self.hook.posts
        self.assertEqual((post.path, post.headers["Content-Type"], post.headers["X-Key"]),
                         (f"/hooks/{SECRET}", "application/json", "abc"))
        notice = post.body
        self.assertRegex(notice["title"], r"^\[SIMULATED\] CRITICAL in default: sim-001: GPU 5 .*bus")
        self.assertEqual([notice[key] for key in ("route", "cluster", "rule", "severity", "simulated", "repeat")],
                         ["hook", "default", "xid", "critical", True, False])
        (alert,) = notice["firing"]["alerts"]
        self.assertIn("GPU has fallen off the bus", alert["finding"]["evidence"][0]["text"])
        (job,) = self.hub.until(lambda: self.hub.list("workloads", node="sim-001"), "its job")
        self.assertEqual(notice["firing"]["workload_names"], [f"job {job['job']} ({job['user']})"])

        self.assertEqual({notice["link"], alert["link"]}, {f"{self.hub.url}/findings/{alert['id']}"})
        self.assertIn("GPU has fallen off the bus", self.open_link(notice["link"])["evidence"][0]["text"])

        self.hub.inject("sim-001", "repair")
        self.expect("firing 79 sim-001", "resolved 79 sim-001")
        (ended,) = self.hook.taken()[1]["resolved"]["alerts"]
        self.assertEqual(ended["id"], alert["id"])
        self.assertRegex(ended["resolved_because"], "boot")
        self.assertGreaterEqual(ended["resolved"], ended["opened"])
        self.assertFalse(self.open_link(ended["link"])["active"])

    def test_slack_gets_the_same_as_blocks_with_a_link_to_the_public_url(self):
        self.start(route("hook", self.hook, kind="slack"), settings=BRISK + 'public_url = "https://gpus.test/"\n')
        finding = self.hub.raise_finding("sim-001", "off-bus")
        (message,) = self.hub.until(self.hook.taken, "a message")
        self.assertRegex(message["text"], "SIMULATED.* CRITICAL in default: sim-001")
        text = "\n".join(slack_texts(message))
        (job,) = self.hub.until(lambda: self.hub.list("workloads", node="sim-001"), "its job")
        self.assertIn(f"Affects: job {job['job']}", text)
        self.assertRegex(text, "Evidence: .*name=&lt;unknown&gt;, GPU has fallen off the bus")
        self.assertEqual(slack_texts(message, "mrkdwn"),
                         [f"<https://gpus.test/findings/{finding['id']}|Open in gpuvigil>"])
        self.hub.inject("sim-001", "repair")
        (ended,) = self.hub.until(lambda: self.hook.taken()[1:], "a second message")
        self.assertIn("RESOLVED in default: sim-001", ended["text"])

    def test_a_hundred_nodes_with_one_cause_make_one_notice(self):
        slack = self.receiver()
        self.start(route("hook", self.hook, group_wait_seconds=None),
                   route("slack", slack, kind="slack", group_wait_seconds=None),
                   nodes=100, settings="[hub]\nreport_seconds = 2\nsilent_seconds = 600\n")
        self.hub.inject("sim-[001-100]", "off-bus")
        self.expect(" ".join(["firing 79", *(f"sim-{number:03}" for number in range(1, 101))]))
        (notice,) = self.hook.taken()
        self.assertEqual([notice["firing"][key] for key in ("count", "nodes", "gpus")], [100, 100, 100])
        self.assertRegex(notice["link"], f"^{self.hub.url}/")
        self.open_page(notice["link"])
        (message,) = self.hub.until(slack.taken, "a message")
        self.assertIn("100 nodes, 100 GPUs", message["text"])


class Choice(Case):
    def test_routes_choose_by_severity_and_cluster(self):
        pager, east = self.receiver(), self.receiver()
        self.start(route("hook", self.hook), route("pager", pager, severities=["critical"]),
                   route("east", east, clusters=["east"]), nodes=1)
        self.hub.simulate(1, "--prefix", "east-", token=self.hub.token("join", "--cluster", "east"))
        self.assertEqual(self.hub.raise_finding("east-001", "program")["severity"], "info")
        told = []
        for node, fault, code in [("east-001", "xid-999", 999), ("sim-001", "off-bus", 79),
                                  ("east-001", "off-bus", 79)]:
            self.hub.inject(node, fault, 1 + len(told))
            told.append(f"firing {code} {node}")
            self.expect(*told)
        self.assertEqual([notice["severity"] for notice in self.hook.taken()], ["warning", "critical", "critical"])
        self.expect(told[1], told[2], by=pager)
        self.expect(told[0], told[2], by=east)

    def test_a_silent_node_alerts_and_only_its_return_resolves_that(self):
        self.start(route("hook", self.hook, heartbeat_seconds=0.5), nodes=1)
        self.hub.inject("sim-001", "silent")
        self.hub.stop()
        self.start(route("hook", self.hook, heartbeat_seconds=0.5), nodes=0,
                   settings="[hub]\nreport_seconds = 0.2\nsilent_seconds = 0.5\n")
        self.expect("firing agent sim-001")
        (notice,) = self.hook.taken("notice")
        self.assertEqual((notice["rule"], notice["severity"]), ("node-silent", "warning"))
        self.assertIn("last heard at", notice["firing"]["alerts"][0]["finding"]["evidence"][0]["text"])
        self.after_heartbeats(1)

        self.hub.stop()
        self.start(route("hook", self.hook, heartbeat_seconds=0.5), nodes=0)
        self.after_heartbeats(4)
        self.expect("firing agent sim-001")
        self.hub.inject("sim-001", "repair")
        self.expect("firing agent sim-001", "resolved agent sim-001")

    def test_a_route_without_severities_gets_the_heartbeat_alone(self):
        other = self.receiver()
        self.start(route("hook", self.hook, severities=[], heartbeat_seconds=0.2), route("other", other))
        self.hub.inject("sim-001", "off-bus")
        self.expect("firing 79 sim-001", by=other)
        self.after_heartbeats(3)
        self.assertEqual({(beat["type"], beat["route"], beat["link"]) for beat in self.hook.taken()},
                         {("heartbeat", "hook", self.hub.url + "/")})
        self.assertEqual(other.taken("heartbeat"), [])

    def test_a_finding_is_repeated_unless_it_is_acknowledged_or_silenced(self):
        self.start(route("hook", self.hook, repeat_seconds=0.3, heartbeat_seconds=0.2))
        finding = self.hub.raise_finding("sim-001", "off-bus")
        for how, body in [("acknowledge", {}), ("silence", {"seconds": 3600})]:
            before = len(self.hook.told())
            self.hub.until(lambda: any(each["repeat"] for each in self.hook.taken("notice")[before:]), "a repeat")
            self.mark(finding, how, **body)
            self.after_heartbeats(1)
            told = self.hook.told()
            self.after_heartbeats(4)
            self.assertEqual(self.hook.told(), told)
            self.mark(finding, how, "DELETE")
        self.assertEqual(set(self.hook.told()), {"firing 79 sim-001"})

    def test_a_silenced_finding_is_not_told_until_its_silence_ends(self):
        self.start(route("hook", self.hook, group_wait_seconds=3600))
        finding = self.hub.raise_finding("sim-001", "off-bus")
        self.mark(finding, "silence", seconds=3600)
        self.reload(route("hook", self.hook))
        self.hub.inject("sim-002", "xid-48")
        self.expect("firing 48 sim-002")
        self.mark(finding, "silence", seconds=0.5)
        self.expect("firing 48 sim-002", "firing 79 sim-001")

    def test_the_end_of_a_silenced_or_cleared_finding_is_told_once(self):
        self.start()
        silenced = self.hub.raise_finding("sim-001", "off-bus")
        self.expect("firing 79 sim-001")
        cleared = self.hub.raise_finding("sim-002", "xid-48")
        self.expect("firing 79 sim-001", "firing 48 sim-002")
        self.mark(silenced, "silence", seconds=3600)
        self.mark(cleared, "clear")
        self.expect("firing 79 sim-001", "firing 48 sim-002", "resolved 48 sim-002")
        self.assertIn("cleared by", self.hook.taken()[2]["resolved"]["alerts"][0]["resolved_because"])
        self.hub.inject("sim-002", "repair")
        self.hub.until(lambda: not self.hub.get(f"/findings/{cleared['id']}")["active"], "its end")
        self.hub.inject("sim-001", "repair")
        self.expect("firing 79 sim-001", "firing 48 sim-002", "resolved 48 sim-002", "resolved 79 sim-001")


class Delivery(Case):
    def test_a_notice_is_retried_under_one_id_until_it_is_taken_and_other_routes_do_not_wait(self):
        other = self.receiver()
        self.hook.status = 503
        self.start(route("hook", self.hook, headers={"Authorization": f"Bearer {SECRET}"}), route("other", other))
        self.hub.inject("sim-001", "off-bus")
        self.expect("firing 79 sim-001", by=other)
        self.hub.until(lambda: self.health()["failed"] >= 2, "a second attempt")
        self.assertRegex(" ".join(self.hub.get("/hub")["problems"]), "route hook .* 503")
        self.hook.status = 200
        self.expect("firing 79 sim-001")
        self.assertEqual(len({post.body["id"] for post in self.hook.posts}), 1)
        self.hub.running.until_logged("alert route hook: it delivers again")
        self.assertEqual(self.hub.get("/hub")["problems"], [])
        self.assertEqual(self.hub.running.log().count("answered 503"), 1)
        self.assertNotIn(SECRET, self.hub.running.log())

    def test_https_is_verified_against_the_routes_ca_file(self):
        certificate = certify(self.hub.folder / "receiver.pem", "-addext", "subjectAltName=IP:127.0.0.1")
        secure = self.receiver(certificate)
        self.start(route("trusting", secure, ca_file=str(certificate)), route("doubting", secure),
                   route("misnamed", secure, ca_file=str(certificate),
                         url=secure.url.replace("127.0.0.1", "localhost")))
        self.hub.inject("sim-001", "off-bus")
        for name in ("doubting", "misnamed"):
            self.assertIn("certificate", self.hub.until(lambda: self.health(name)["problem"], "a refusal"))
        self.expect("firing 79 sim-001", by=secure)
        self.assertEqual(secure.taken()[0]["route"], "trusting")


class Restart(Case):
    def setUp(self):
        super().setUp()
        self.start()

    def tell(self):
        self.hub.inject("sim-001", "off-bus")
        self.hub.until(lambda: self.health()["delivered"], "the receiver's answer")

    def test_nothing_is_repeated_and_an_end_while_the_hub_was_away_is_told(self):
        self.tell()
        self.hub.stop()
        self.hub.start()
        self.hub.inject("sim-002", "xid-48")
        self.expect("firing 79 sim-001", "firing 48 sim-002")
        self.hub.until(lambda: self.health()["delivered"], "the receiver's answer")
        self.hub.stop()
        self.hub.inject("sim-001", "repair")
        self.hub.start()
        self.expect("firing 79 sim-001", "firing 48 sim-002", "resolved 79 sim-001")

    def test_a_notice_and_a_resolution_that_were_waiting_outlast_a_kill(self):
        self.tell()
        self.hook.status = 503
        self.hub.inject("sim-001", "repair")
        self.hub.until(lambda: not self.hub.list("findings"), "its end")
        self.hub.raise_finding("sim-002", "xid-48")
        self.hub.until(lambda: self.health()["failed"], "an attempt")
        self.hub.stop(signal.SIGKILL)
        self.hook.status = 200
        self.hub.start()
        self.hub.until(lambda: len(self.hook.told()) >= 3, "both")
        self.assertCountEqual(self.hook.told(), ["firing 79 sim-001", "resolved 79 sim-001", "firing 48 sim-002"])


class Reload(Case):
    def test_a_new_route_hears_of_what_is_open_a_kept_one_not_again_and_a_removed_one_no_more(self):
        removed, added = self.receiver(), self.receiver()
        self.start(route("hook", self.hook), route("removed", removed))
        self.hub.inject("sim-001", "off-bus")
        self.expect("firing 79 sim-001")
        self.expect("firing 79 sim-001", by=removed)
        self.reload(route("hook", self.hook, headers={"X-Key": "new"}), route("added", added))
        self.expect("firing 79 sim-001", by=added)
        self.hub.inject("sim-001", "repair")
        for receiver in (self.hook, added):
            self.expect("firing 79 sim-001", "resolved 79 sim-001", by=receiver)
        self.assertEqual(self.hook.posts[-1].headers["X-Key"], "new")
        self.assertEqual(removed.told(), ["firing 79 sim-001"])

    def test_a_wrong_file_leaves_the_routes_in_force_and_a_mended_url_gets_what_was_refused(self):
        wrong = self.receiver()
        wrong.status = 404
        self.start(route("hook", wrong))
        self.configure(route("hook", self.hook, kind="pigeon"))
        self.hub.running.process.send_signal(signal.SIGHUP)
        self.hub.running.until_logged(r"hub\.toml:\d+.*kind.*The old settings stay in force")
        self.hub.inject("sim-001", "off-bus")
        self.hub.running.until_logged("refused a notice with 404: check url")
        self.reload(route("hook", self.hook))
        self.expect("firing 79 sim-001")
        self.hub.until(lambda: self.hub.get("/hub")["problems"] == [], "no problem")


class Trial(Case):
    def setUp(self):
        super().setUp()
        self.bad = self.receiver()
        self.bad.status = 403
        unheard = self.enterContext(socket.socket())
        unheard.bind(("127.0.0.1", 0))
        self.routes = [route("good", self.hook), route("bad", self.bad),
                       route("away", self.bad, url=f"http://127.0.0.1:{unheard.getsockname()[1]}/{SECRET}")]
        self.configure(*self.routes)

    def check_routes(self, *arguments):
        good = self.hub.run("alert", "test", "good", *arguments)
        self.assertEqual((good.returncode, good.stdout), (0, "good (webhook): the receiver took the test notice\n"))
        (test,) = self.hook.taken()
        self.assertEqual((test["type"], test["route"], self.bad.posts), ("test", "good", []))
        self.assertIn("TEST", test["title"])

        every = self.hub.run("alert", "test", *arguments)
        self.assertEqual(every.returncode, 2)
        self.assertRegex(every.stdout, r"^good .* took .*\nbad .*FAILED.* 403: check the credentials.*\n"
                                       r"away .*FAILED: cannot reach .*refused\n$")
        self.assertNotIn(SECRET, every.stdout + every.stderr)
        self.assertEqual(len(self.bad.posts), 1)

        unknown = self.hub.run("alert", "test", "typo", *arguments)
        self.assertEqual(unknown.returncode, 3)
        self.assertIn("The routes are: good, bad, away", unknown.stderr)

    def test_routes_are_proved_from_a_file_with_no_hub(self):
        self.check_routes("--config", self.hub.config)

    def test_routes_are_proved_by_the_running_hub_for_an_admin_alone(self):
        self.hub.start()
        self.assertEqual(self.hub.run("alert", "test", token=self.hub.token("viewer")).returncode, 3)
        self.check_routes()
        self.reload(route("fresh", self.hook))
        self.assertEqual(json.loads(self.hub.run("alert", "test", "--json").stdout)["routes"],
                         [{"name": "fresh", "kind": "webhook", "delivered": True, "problem": None}])


if __name__ == "__main__":
    unittest.main()
