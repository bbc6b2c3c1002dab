"""Repairs in the hub, with nodes that the test plays. They join as simulated, so no scheduler is needed."""

import json
import signal
import time
import unittest

from loopback import Receiver, route
from protocol import COMMANDS, PATIENT, Case
from stand_in_schedulers import Slurm

AUTO = '[[repair]]\nmode = "auto"\npoll_seconds = 0.2\nmost_out_percent = 100\n'


class RepairCase(Case):
    def faulty(self, name="a", simulated=True, **finding):
        node = self.node(name, simulated=simulated)
        node.fault = node.finding(**{"code": "48", "action": "reset-gpu", **finding})
        node.report(node.fault)
        self.hub.until(lambda: self.hub.list("repairs", node=name), "its repair")
        return node

    def repair(self, node):
        return self.hub.get("/repairs", node=node.name, state="all", limit=1)["repairs"][0]

    def until_state(self, node, state):
        self.hub.until(lambda: node.report() and self.repair(node)["state"] == state, f"the state {state}")

    def expect(self, node, kind):
        command = self.hub.until(node.command, f"the command {kind}")
        self.assertEqual(COMMANDS[command.kind], kind)
        return command

    def cli(self, *arguments, status=0):
        done = self.hub.run("repair", *arguments)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr if status else done.stdout

    def settle(self, node):
        """Several of the hub's seconds, in which the node gets no command."""
        for _ in range(12):
            self.assertIsNone(node.command())
            time.sleep(0.2)


class Steps(RepairCase):
    def test_a_killed_hub_gives_the_same_command_again_and_audits_each_step_once(self):
        self.start(PATIENT + AUTO)
        node = self.faulty()
        for kind in ("evidence", "reset", "diag"):
            command = self.expect(node, kind)
            self.hub.stop(signal.SIGKILL)
            self.hub.start()
            self.assertEqual(self.expect(node, kind), command)
            self.assertEqual(command.gpus, [] if kind == "diag" else [node.uuid(0).encode()])
            node.obey(command, findings=[node.close(node.fault)] if kind == "reset" else [])
        self.assertEqual(command.level, 2)
        self.until_state(node, "done")
        audited = [each["what"] for each in self.hub.get("/audit", limit=1000)["entries"][::-1]
                   if each["what"].startswith("repair-")]
        self.assertEqual(audited, [f"repair-{each['what']}" for each in self.repair(node)["timeline"]])
        self.assertEqual(audited.count("repair-reset"), 2)

    def test_a_reboot_is_done_only_in_the_next_boot_and_closes_nothing(self):
        self.start(PATIENT + AUTO)
        node = self.faulty(code="79", action="reboot-node")
        node.obey(self.expect(node, "evidence"))
        node.obey(self.expect(node, "reboot"))
        self.assertEqual(self.repair(node)["step"], "reboot")
        node.facts.boot = b"second"
        node.restart()
        node.report(node.close(node.fault))
        self.assertEqual(self.expect(node, "diag").boot, b"second")
        self.assertEqual(self.repair(node)["state"], "verifying")

    def test_a_failed_test_ends_in_a_ticket_that_is_sent_until_it_is_taken(self):
        desk, pager = self.enterContext(Receiver(status=500)), self.enterContext(Receiver())
        self.start(PATIENT + AUTO + f'ticket_url = "{desk.url}"\nticket_headers.X-Key = "k"\n' + route("pager", pager))
        node = self.node("a", simulated=True)
        self.cli("start", "a", "--comment", "a new cable")
        command = self.expect(node, "diag")
        self.assertEqual(command.level, 1)
        node.obey(command, "failed", "GPU 0 links")
        node.obey(self.expect(node, "evidence"), detail="/var/bundle.tar.gz")
        self.hub.until(lambda: "answers 500" in str(self.repair(node)["waiting"]), "the webhook's refusal")
        desk.status = 200
        [ticket] = self.hub.until(desk.taken, "the ticket")
        self.assertEqual((ticket["title"], ticket["repair"]["bundle"], {post.body["key"] for post in desk.posts}),
                         ("Simulated: a: the step verify failed: GPU 0 links", "/var/bundle.tar.gz", {ticket["key"]}))
        self.assertEqual(desk.posts[-1].headers["X-Key"], "k")
        self.hub.until(lambda: "repair-needs-person" in json.dumps(pager.taken()), "the alert")
        self.cli("done", "a")
        self.assertEqual(self.expect(node, "diag").level, 3)

    def test_each_repair_that_waits_has_its_own_alert_and_an_approval_is_of_its_plan(self):
        pager = self.enterContext(Receiver())
        self.start(PATIENT + '[[repair]]\nmode = "approve"\n' + route("pager", pager))

        def told(part):
            return {name for notice in pager.taken("notice") if notice["rule"] == "repair-needs-person"
                    for name in notice[part]["node_names"]}
        for name in "ab":
            node = self.faulty(name)
            self.hub.until(lambda: name in told("firing"), "its alert")
        shown = self.repair(node)
        node.report(node.finding(gpu=1))
        path = f"/repairs/{shown['id']}/approve"
        self.hub.until(lambda: self.repair(node)["plan"] != shown["plan"], "a graver plan")
        self.assert_refused(self.hub.call("POST", path, {"plan": shown["plan"]}), 409, "plan has changed")
        self.assertEqual(self.hub.call("POST", path, {"plan": self.repair(node)["plan"]})[0], 200)
        self.assertEqual(self.hub.until(lambda: told("resolved"), "the end of its alert"), {"b"})

    def test_a_tripped_breaker_and_a_scheduler_of_no_nodes_cluster_are_problems_of_the_hub(self):
        self.start(PATIENT + AUTO)
        slurm = Slurm(self.hub.folder / "slurm")
        slurm.node("a", "gpu:2")
        self.hub.stop()
        self.hub.write("hub.toml", PATIENT + AUTO + f'[[slurm]]\ncluster = "train"\nprograms = "{slurm.folder}"\n')
        self.hub.start()
        for name in "abc":
            self.faulty(name)
        self.hub.until(lambda: len(self.hub.get("/hub")["problems"]) == 2, "both problems")
        self.assertRegex(" ".join(self.hub.run("status").stdout.split()),
                         "cluster train, which no node has joined.*a breaker has tripped in default")

    def test_a_node_that_it_reboots_is_not_told_as_silent(self):
        pager = self.enterContext(Receiver())
        self.start("[hub]\nreport_seconds = 0.5\nsilent_seconds = 5\n" + AUTO + route("pager", pager))
        node = self.faulty(code="79", action="reboot-node")
        node.obey(self.expect(node, "evidence"))
        node.obey(self.expect(node, "reboot"))
        self.hub.until(lambda: self.hub.list("findings", rule="node-silent"), "its silence")
        self.node("b", simulated=True)

        def silent():
            return [each.split()[-1] for each in pager.told() if " 79 " not in each]
        self.assertEqual(self.hub.until(silent, "the other's silence"), ["b"])

    def test_a_node_answers_only_for_its_own_step(self):
        self.start(PATIENT + AUTO)
        first, second = self.faulty("a"), self.node("b", simulated=True)
        second.obey(self.expect(first, "evidence"))
        self.assertEqual(self.repair(first)["step"], "evidence")

    def test_a_real_node_with_no_scheduler_gets_no_command_and_the_cause_is_shown(self):
        self.start(PATIENT + AUTO)
        node = self.faulty(simulated=False)
        self.hub.until(lambda: "has no [[slurm]] or [[kubernetes]]" in self.cli("list"), "the cause")
        self.settle(node)


class Safety(RepairCase):
    def test_dry_run_is_the_default_and_shows_the_whole_plan(self):
        self.start(PATIENT)
        node = self.faulty(simulated=False, summary="is \x1b[2Jbroken")
        [listed] = json.loads(self.cli("list", "--json"))["repairs"]
        self.assertEqual((listed["node"], listed["mode"], listed["state"]), ("a", "dry-run", "planned"))
        shown = self.cli("show", "a")
        self.assertRegex(shown, r'(?s)1\. Drain .*"gpuvigil: Xid 48 on GPU 0".*Reset GPU-.*diag -r 2.*10\. Return')
        self.assertNotIn("\x1b", shown)
        self.assertIn("is in dry run", self.cli("approve", listed["id"], status=3))
        self.settle(node)
        node.report(node.close(node.fault))
        self.until_state(node, "cancelled")

    def test_a_pause_outlasts_a_restart_and_a_restored_backup_starts_with_one(self):
        self.start(PATIENT + AUTO)
        self.cli("pause", "--comment", "power work")
        self.hub.stop(signal.SIGKILL)
        self.hub.start()
        node = self.faulty()
        self.settle(node)
        self.assertRegex(self.repair(node)["waiting"], "paused, by .*: power work")
        self.cli("resume")
        self.expect(node, "evidence")
        copy = self.hub.data.parent / "copy"
        self.assertEqual(self.hub.run("hub", "backup", copy, "--data-dir", self.hub.data).returncode, 0)
        self.assertIsNone(self.hub.get("/repairs")["paused"])
        self.hub.stop()
        self.hub.data = copy
        self.hub.start()
        self.settle(node)
        self.assertIn("from a backup", self.cli("list"))

    def test_the_breaker_calls_a_person(self):
        pager = self.enterContext(Receiver())
        self.start(PATIENT + AUTO + route("pager", pager))
        nodes = [self.faulty(name) for name in "abc"]
        self.hub.until(lambda: "3 nodes had the fault xid/48" in json.dumps(pager.taken()), "the alert")
        self.assertEqual(self.repair(nodes[2])["state"], "queued")
        self.cli("resume")
        self.expect(nodes[2], "evidence")

    def test_exempt_nodes_get_no_repair_and_a_window_suspends_alerts_too(self):
        pager = self.enterContext(Receiver())
        config = PATIENT + AUTO + 'exempt = "e[1-2]"\n' + route("pager", pager)
        self.start(config + '[[maintenance]]\nnodes = "m"\nuntil = 2999-01-01T00:00:00+02:00\n')
        exempt, resting = self.node("e1", simulated=True), self.node("m", simulated=True)
        for node, code in (resting, "79"), (exempt, "48"):
            node.report(node.finding(code=code))
        self.settle(resting)
        self.assertEqual((self.hub.until(pager.told, "an alert"), self.hub.list("repairs")), (["firing 48 e1"], []))
        self.assertIn("exempt", self.cli("start", "e1", status=3))
        self.hub.write("hub.toml", config)
        self.hub.running.process.send_signal(signal.SIGHUP)
        self.hub.until(lambda: "firing 79 m" in pager.told(), "the alert that was held")
        self.expect(resting, "evidence")

    def test_mistakes_are_named(self):
        self.start(PATIENT + AUTO)
        node = self.faulty()
        for arguments, words in [(("show", 99), "no repair 99"), (("approve", "a"), "needs no approval"),
                                 (("done", "a"), "waits for nobody"), (("start", "a"), "has repair 1 already"),
                                 (("start", "z"), "knows no node z"), (("start", "a", "--action", "kick"), "none,"),
                                 (("start", "a", "--action", "reset-gpu", "-i", 7), 'no GPU "7"')]:
            self.assertIn(words, self.cli(*arguments, status=3))
        self.cli("cancel", "a")
        self.settle(node)
        self.assertEqual((self.hub.list("repairs"), self.repair(node)["state"]), ([], "cancelled"))
        for text, words in [('[repair]\nmode = "auto"', "double brackets"), ('[[repair]]\nmode = "on"', "dry-run, app"),
                            ("[[maintenance]]\nuntil = 2030-01-01T00:00:00", "with its offset"),
                            ('[[repair]]\nsignal = "KILL"', "must be one of")]:
            self.assertIn(words, self.hub.run("explain", "--config", self.hub.write("bad.toml", text)).stderr)


if __name__ == "__main__":
    unittest.main()
