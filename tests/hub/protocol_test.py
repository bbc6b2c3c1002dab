"""What a hub makes of reports that are malformed, repeated, late, missing or at odds with each other."""

import json
import math
import random
import signal
import sys
import time
import unittest

from fleet import unix_time
from protocol import HASTY, Case, Node, job, request, snappy

YEAR = 365 * 86400


def changed(message, **members):
    """A copy in which these members are replaced, or with None, left out."""
    copy = type(message)()
    copy.CopyFrom(message)
    for name in members:
        copy.ClearField(name)
    copy.MergeFrom(type(message)(**members))
    return copy


def malformed_findings(sent):
    finding = sent.finding
    lives = [{"id": 0}, {"revision": 0}, {"opened": math.nan}, {"closed": 1}]
    wrong = [{"life": None}, {"active": False}, {"rule": None}, {"rule": b"a b"}, {"code": b"x" * 257},
             {"summary": None}, {"severity": 3}, {"action": 7}, {"notes": [b"x"] * 513},
             {"notes": [b"x" * (128 << 10)]}, *({"life": changed(finding.life, **each)} for each in lives)]
    for members in [*({"finding": changed(finding, **each)} for each in wrong), {"finding": None}, {"opened_ago": -1},
                    {"opened_ago": math.inf}, {"closed_ago": math.nan}]:
        yield changed(sent, **members)


def malformed_summaries(summary):
    """Of two GPUs with one field each."""
    for members in [{"ago": -1}, {"ago": 7201}, {"ago": math.nan}, {"values": [1, 0, 0]}, {"values": [1] * 9},
                    {"reasons": [0]}, {"values": [5, -1, 0] * 2}, {"values": [5, 0, -1] * 2},
                    {"values": [2**31 - 1, 0, 2**31 - 1] * 2}, {"values": [-2**31, 2**31 - 1, 0] * 2},
                    {"present": [0] * 3, "values": [], "reasons": [0] * 3},
                    {"present": [0] * 257, "values": [], "reasons": [0] * 257}]:
        yield changed(summary, **members)


def malformed_snapshots(snapshot):
    frames = [{"gpus": [{}] * 257}, {"event_count": 1}, {"events": [{"position": 5}]}, {"node": {"gaps": [{}] * 257}},
              {"gpus": [{}, {"users": {"processes": [{}] * 513}}]}, {"gpus": [{}, {"labels": {"model": b"x" * 1025}}]}]
    for members in [*({"frame": changed(snapshot.frame, **each)} for each in frames), {"frame": None},
                    {"fields": [b"x"] * 1025}, {"fields": [b"x" * (256 << 10)]}]:
        yield snappy(changed(snapshot, **members).SerializePartialToString())
    plain = snapshot.SerializeToString()
    yield from [plain, snappy(plain)[:-1], snappy(plain[:-1]), b"\xff\xff\xff\xff\x0f\x00x"]


class Protocol(Case):
    def history(self, uuid):
        return self.hub.get("/history", gpu=uuid, fields="power_watts")

    def watts(self, uuid):
        return self.history(uuid)["fields"]["power_watts"]["median"]

    def findings(self, *members, **parameters):
        return [tuple(each[name] for name in members) for each in self.hub.list("findings", state="all", **parameters)]

    def until_heard(self, nodes, probe, what):
        """Waits while these nodes go on reporting."""
        def step():
            time.sleep(0.1)
            for node in nodes:
                node.report()
            return probe()
        return self.hub.until(step, what)

    def after_upkeep(self, node):
        """The hub looks at the whole fleet once a second. A job that is stored shows that it has done so."""
        for name in ("first", "second"):
            node.hold(-1, job(name := f"{name}-{node.sequence}"))
            self.until_heard([node], lambda: self.hub.list("workloads", job=name), "the hub's upkeep")


class Reports(Protocol):
    def setUp(self):
        self.start()
        self.one = self.node("gpu-01")

    def everything(self):
        return (self.shown(self.one), self.hub.list("findings", state="all"), self.hub.get("/hub")["reports"],
                self.watts(self.one.uuid(0)), self.hub.get("/audit"))

    def test_a_malformed_report_is_refused_whole(self):
        node = self.one
        self.opened(node, 1, "48")
        before, events = self.everything(), self.listen()
        # Each of its sound parts would change something.
        node.hold(0, job("17"))
        node.clock_error = 1000
        summary, sent = node.summary(power_watts=300), node.finding()
        sound = changed(node.draft(node.close(node.findings[0]), sent, summaries=[summary]), sequence=1000)
        reports = [b"", b"{}", b"\xff" * 64, sound.SerializeToString()[:-1]] + [changed(sound, **each) for each in [
            *({name: None} for name in ("node", "run", "sequence", "time", "shape")),
            {"version": b"1" * 65}, {"findings": [sent] * 257}, {"summaries": [summary] * 721}, {"open": [{}] * 4097},
            *({"findings": [*sound.findings, each]} for each in malformed_findings(sent)),
            *({"summaries": [summary, each]} for each in malformed_summaries(summary)),
            *({"snapshot": each} for each in malformed_snapshots(node.snapshot())),
            {"time": math.nan}, {"time": math.inf}]]
        for number, report in enumerate(reports):
            status, error = node.send(report)
            self.assertEqual(status, 400, f"report {number}: {report!r:.2000}")
            self.assertIn("the report is malformed: ", error)
            self.assertEqual(self.everything(), before, f"report {number}: {error}")
        self.node("gpu-02")
        self.assertEqual(events.next()[1]["name"], "gpu-02")
        self.assertEqual(node.send(changed(sound, sequence=node.sequence))[0], 200)
        self.assertEqual(self.findings("code", "active"), [("79", True), ("48", False)])

    def test_a_damaged_report_is_taken_or_refused_and_the_hub_goes_on(self):
        node, dice = self.one, random.Random(1)
        node.hold(0, job("17"))
        sent, statuses = node.finding(), set()
        for _ in range(150):
            node.restart()
            report = bytearray(node.draft(sent, summaries=[node.summary(power_watts=300)]).SerializeToString())
            report[dice.randrange(len(report))] = dice.randrange(256)
            statuses.add(node.send(bytes(report))[0])
            self.assertEqual(self.shown(node)["name"], "gpu-01")
        self.assertEqual(statuses - {403}, {200, 400})
        self.assertEqual(self.hub.stop(), 0)

    def test_any_bytes_in_a_text_come_out_as_printable_json(self):
        odd = b"a\xff\x00\x1b[2J\"\n"
        self.one.facts.driver = self.one.gpus[0].labels.model = odd
        self.one.hold(0, job(odd, account=odd, user=odd))
        self.opened(self.one, code=odd, summary=odd, evidence=[{"text": odd}])
        node, (workload,) = self.shown(self.one), self.workloads(1)
        finding = node["findings"][0]
        for text in (node["driver"], node["models"][0], workload["job"], workload["user"], finding["code"],
                     finding["summary"], finding["evidence"][0]["text"]):
            self.assertTrue(text.isprintable() and "[2J" in text, text)

    def test_the_largest_numbers_come_out_as_json(self):
        self.one.read(0, fan_percent=sys.float_info.max)
        self.one.report(self.one.finding(count=2**64 - 1))
        self.one.send(changed(self.one.draft(), time=sys.float_info.max))
        answer = request(self.hub, "GET", "/api/v1/nodes/default/gpu-01", token=self.hub.admin)
        self.assertEqual(json.loads(answer.content, parse_constant=self.fail)["findings"][0]["count"], 2**64 - 1)

    def test_what_a_newer_agent_adds_is_passed_over(self):
        self.one.read(0, future_field=1)
        summary = changed(self.one.summary(), present=[1 << 2 | 1 << 60] * 2, values=[300, 0, 0, 7, 0, 0] * 2)
        report, unknown_member = self.one.draft(summaries=[summary]).SerializeToString(), b"\xf8\x07\x01"
        self.assertEqual(self.one.send(report + unknown_member)[0], 200)
        self.assertEqual((self.watts(self.one.uuid(1)), self.shown(self.one)["status"]), ([300], "ok"))

    def test_a_resend_doubles_nothing_whoever_has_restarted(self):
        node, moment = self.one, time.time() // 10 * 10 - 60
        findings = [node.finding(), node.close(node.finding(1, "48"))]

        def resend():
            node.report(*findings, summaries=[node.summary(time.time() - moment, power_watts=300)])
            return self.hub.list("findings", state="all"), self.watts(node.uuid(0))

        first = resend()
        self.assertEqual((len(first[0]), first[1]), (2, [300]))
        node.sequence -= 1
        self.assertEqual(resend(), first)
        node.restart()
        self.assertEqual(resend(), first)
        self.hub.stop()
        self.hub.start()
        self.assertEqual(resend(), first)
        self.hub.stop(signal.SIGKILL)
        self.hub.start()
        self.assertEqual(resend(), first)

    def test_an_older_state_of_a_finding_does_not_undo_a_newer(self):
        node = self.one
        late = node.draft(sent := node.finding())
        node.report(node.close(node.revise(sent, count=5)))
        self.assert_refused(node.send(late), 409, "a later report has overtaken it")
        node.report(late.findings[0])
        self.assertEqual(self.findings("active", "count"), [(False, 5)])

    def test_an_agent_that_lost_its_state_carries_a_finding_on_until_a_reboot(self):
        node = self.one
        path = self.opened(node)
        for boot, same in ((b"first", True), (b"second", False)):
            node.restart()
            node.findings, node.facts.boot = [], boot
            self.assertEqual(self.opened(node) == path, same)
        self.assertEqual(self.findings("closed_because"), [(None,), ("the node was rebooted",)])

    def test_an_id_that_is_given_twice_is_two_findings(self):
        self.one.report(self.one.close(self.one.finding(ago=60)))
        self.one.restart()
        self.one.findings = []
        self.opened(self.one, 1, "48")
        self.assertEqual(self.findings("id_on_node", "code"), [(1, "48"), (1, "79")])

    def test_a_finding_that_its_node_no_longer_has_closes_once_the_node_is_sure(self):
        self.opened(self.one)
        self.one.findings = []
        for unsure in ("settled", "caught_up"):
            self.one.send(changed(self.one.draft(), **{unsure: False}))
            self.assertEqual(self.findings("active"), [(True,)])
        self.one.report()
        self.assertEqual(self.findings("closed_because"), [("its node no longer reports it",)])

    def test_a_node_is_unknown_while_the_hub_lacks_its_snapshot_or_findings(self):
        def outcome(**members):
            reply = self.one.send(changed(self.one.draft(), **members))[1]
            return reply.wants_snapshot, reply.wants_findings, self.shown(self.one)["status"]

        self.assertEqual(outcome(snapshot=None), (False, False, "ok"))
        self.assertEqual(outcome(snapshot=None, shape=1, summaries=[self.one.summary(power_watts=1)]),
                         (True, False, "unknown"))
        self.assertEqual(self.watts(self.one.uuid(0)), [])
        self.assertEqual(outcome(caught_up=False), (False, False, "unknown"))
        sent = self.one.finding()
        self.assertEqual(outcome(), (False, True, "unknown"))
        self.assertEqual(outcome(findings=[sent]), (False, False, "critical"))

    def test_the_older_of_two_agents_with_one_credential_is_refused(self):
        older = self.one.draft()
        self.one.restart()
        self.one.report()
        self.assert_refused(self.one.send(older), 409, "Is its data directory copied or shared?")

    def test_a_wrong_clock_is_shown_and_reorders_nothing(self):
        node, began = self.one, time.time()
        errors = {300: YEAR, 200: -20 * YEAR, 100: 0}
        for ago, node.clock_error in errors.items():
            node.report(node.close(node.finding(code=str(ago), ago=ago), ago - 50),
                        summaries=[node.summary(ago, power_watts=ago)])
            self.assertAlmostEqual(self.shown(node)["clock_error_seconds"], node.clock_error,
                                   delta=time.time() - began + 1)
        self.assertEqual(self.watts(node.uuid(0)), list(errors))
        findings = self.findings("code", "opened", "closed")[::-1]
        self.assertEqual([int(code) for code, _, _ in findings], list(errors))
        for ago, point, (_, opened, closed) in zip(errors, self.history(node.uuid(0))["times"], findings):
            self.assertTrue(began - 1 <= unix_time(opened) + ago <= time.time(), opened)
            self.assertEqual(unix_time(closed) - unix_time(opened), 50)
            self.assertTrue(began - 15 <= point + ago <= time.time() + 5, point)

    def test_an_age_by_the_wall_clock_does_not_reach_before_the_last_full_report(self):
        self.opened(self.one, 0, "first")
        sent = self.one.finding(1, "second", ago=YEAR)
        sent.by_wall_clock = True
        self.one.report(sent)
        self.assertEqual(self.findings("code"), [("second",), ("first",)])


class Silence(Protocol):
    def test_a_silent_node_is_unknown_with_a_finding_until_it_is_heard(self):
        self.start(HASTY)
        node = self.node("gpu-01")
        node.hold(0, job("17"))
        self.assertEqual(node.report(summaries=[node.summary(power_watts=300)]).report_seconds, 0.1)
        self.hub.until(lambda: self.shown(node)["contact"] == "silent" and self.hub.list("findings"), "its silence")
        shown, fleet = self.shown(node), self.hub.get("/fleet")
        self.assertEqual((shown["status"], fleet["status"], fleet["silent_nodes"]), ("unknown", "unknown", 1))
        for gpu in shown["gpus"] + self.hub.list("gpus"):
            self.assertEqual((gpu["status"], gpu["stale"], gpu["readings"]), ("unknown", True, {}))
        self.assertEqual(self.workloads(1)[0]["status"], "unknown")
        finding, = self.hub.list("findings")
        self.assertEqual(finding["rule"], "node-silent")

        self.assertEqual(self.hub.call("POST", f"/findings/{finding['id']}/clear")[0], 200)
        self.assertEqual(node.send(b"malformed")[0], 400)
        self.assertEqual(self.shown(node)["status"], "unknown")
        self.until_heard([node], lambda: self.shown(node)["status"] == "ok" and
                         self.hub.get(f"/findings/{finding['id']}")["closed"], "its return")

    def test_silence_mends_no_critical_fault_and_a_node_never_heard_is_silent_too(self):
        self.start(HASTY)
        self.opened(self.node("gpu-01"))
        Node(self.hub, "gpu-02").join()
        self.hub.until(lambda: self.hub.get("/fleet")["silent_nodes"] == 2, "their silence")
        self.assertEqual([each["status"] for each in self.hub.list("nodes")], ["critical", "unknown"])
        self.assertEqual([each["status"] for each in self.hub.list("gpus")], ["critical", "unknown"])

    def test_after_the_hubs_restart_a_node_is_unknown_until_it_is_heard(self):
        self.start()
        node = self.node("gpu-01")
        self.hub.stop()
        self.hub.start()
        shown = self.shown(node)
        self.assertEqual((shown["contact"], shown["status"], shown["gpus_by_status"]["unknown"]),
                         ("awaited", "unknown", 2))
        self.assertFalse(node.send(changed(node.draft(), snapshot=None))[1].wants_snapshot)
        self.assertEqual(self.shown(node)["status"], "ok")


class Cards(Protocol):
    def setUp(self):
        self.start()
        self.old, self.new = self.node("old", "east"), self.node("new", "west")
        self.uuid = self.old.uuid(0)
        self.old.report(summaries=[self.old.summary(120, power_watts=100)])
        self.after_upkeep(self.old)
        self.new.gpus[0].labels.id.uuid = self.uuid.encode()

    def conflicts(self):
        return sorted((each["node"], each["gpu"]["uuid"]) for each in self.hub.list("findings", rule="uuid-conflict"))

    def places(self):
        gpu = self.hub.get(f"/gpus/{self.uuid}")
        return gpu["node"], [(each["node"], each["ended"] is None) for each in gpu["placements"]]

    def test_history_and_findings_follow_a_card_to_another_node(self):
        self.old.report(self.old.close(self.old.finding()))
        del self.old.gpus[0]
        self.after_upkeep(self.old)
        self.assertEqual((self.places(), self.watts(self.uuid)), ((None, [("old", False)]), [100]))
        self.new.report(self.new.finding(), summaries=[self.new.summary(power_watts=200)])
        self.after_upkeep(self.new)
        self.assertEqual(self.watts(self.uuid), [100, 200])
        self.assertEqual(self.places(), ("new", [("new", True), ("old", False)]))
        self.assertEqual(self.findings("node", "rule", gpu=self.uuid), [("new", "xid"), ("old", "xid")])

    def test_a_card_from_a_node_that_was_switched_off_has_moved_without_a_conflict(self):
        self.after_upkeep(self.new)
        self.hub.write("hub.toml", HASTY)
        self.hub.running.process.send_signal(signal.SIGHUP)
        self.until_heard([self.new], lambda: self.places() == ("new", [("new", True), ("old", False)]), "the move")
        self.new.report(summaries=[self.new.summary(power_watts=200)])
        self.assertEqual(self.watts(self.uuid), [100, 200])
        self.assertEqual(self.findings("node", rule="uuid-conflict"), [])
        self.assertEqual(self.hub.get("/fleet")["gpus"], 3)

    def test_one_uuid_on_two_live_nodes_is_a_conflict_until_one_gives_it_up(self):
        self.until_heard([self.new, self.old], lambda: len(self.conflicts()) == 2, "the conflict")
        self.assertEqual(self.conflicts(), [("new", self.uuid), ("old", self.uuid)])
        self.assertIn("east/old and west/new", self.hub.list("findings")[0]["evidence"][0]["text"])
        self.hub.until(lambda: [each["status"] for each in self.hub.list("gpus")] == ["warning", "ok"] * 2, "warnings")
        self.new.report(summaries=[self.new.summary(60, power_watts=999)])
        self.old.report(summaries=[self.old.summary(30, power_watts=110)])
        self.assertEqual(self.watts(self.uuid), [100, 110])
        del self.new.gpus[0]
        self.until_heard([self.new], lambda: self.hub.get("/fleet")["status"] == "ok", "the conflict's end")
        self.assertEqual(self.findings("active"), [(False,)] * 2)


if __name__ == "__main__":
    unittest.main()
