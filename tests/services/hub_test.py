"""The hub's history in real VictoriaMetrics and Prometheus, and its alerts in a real Alertmanager."""

import collections
import functools
import http.client
import operator
import random
import signal
import statistics
import time

import sandbox
from daemons import Daemons
from loopback import Receiver, Server
from metrics_stack import (ALERTMANAGER, PROMETHEUS, VICTORIA_METRICS, get, start_alertmanager, start_prometheus,
                           start_victoria_metrics)
from protocol import PATIENT, SUMMARY_FIELDS, Case

RECEIVER = "--web.enable-remote-write-receiver"


class Relay(Server):
    """It keeps each POST, and answers with the next of `refusals`, or else as `target` does."""

    method = "POST"
    protocol = "HTTP/1.1"

    def __init__(self, target):
        super().__init__()
        self.target = target
        self.refusals = []  # Each a status and headers.
        self.posts = []
        self.statuses = []

    def answer(self, post):
        self.posts.append(post)
        answer = (*self.refusals.pop(0), b"not this time") if self.refusals else self.forward(post)
        self.statuses.append(answer[0])
        return answer

    def forward(self, post):
        connection = http.client.HTTPConnection(self.target, timeout=60)
        try:
            connection.request("POST", post.path, post.body, dict(post.headers))
            answer = connection.getresponse()
            return answer.status, {}, answer.read()
        finally:
            connection.close()


def made_up(first, count):
    """Summaries 10 s apart by their times, in the wire's steps. Some lack a field."""
    dice = random.Random(first)
    summaries = {}
    for at in range(first, first + 10 * count, 10):
        summaries[at] = {"reasons": dice.choice([0] * 30 + [0x4, 0x20, 0x88])}
        for name in dice.sample(SUMMARY_FIELDS, len(SUMMARY_FIELDS) - (dice.random() < 0.1)):
            minimum, median, maximum = sorted(dice.randrange(1001) for _ in range(3))
            summaries[at][name] = median, minimum, maximum
    return summaries


def count_values(summaries):
    return sum(1 + 3 * (len(each) - 1) for each in summaries.values())


def expected_points(summaries, step):
    groups = collections.defaultdict(list)
    for at, summary in summaries.items():
        groups[at // step * step].append(summary)
    points = {}
    for at, group in groups.items():
        points[at] = {"reasons": functools.reduce(operator.or_, (each["reasons"] for each in group))}
        for name in SUMMARY_FIELDS:
            if spreads := [each[name] for each in group if name in each]:
                medians, minima, maxima = zip(*spreads)
                points[at][name] = tuple(value / (1000 if name.endswith("_ratio") else 1)
                                         for value in (int(statistics.median(medians)), min(minima), max(maxima)))
    return points


@sandbox.required
class History(Case):
    """A node with one GPU, whose requests therefore go one after another."""

    address = PROMETHEUS

    def setUp(self):
        self.daemons = self.enterContext(Daemons())
        self.now = int(time.time()) // 10 * 10

    def start_engine(self):
        start_prometheus(self.daemons, {"storage": {"tsdb": {"out_of_order_time_window": "1d"}}}, RECEIVER)

    def connect(self, address=None, more=""):
        self.start(f'{PATIENT}[history]\nremote_write = "http://{address or self.address}/api/v1/write"\n{more}')
        self.reporter = self.node("gpu-01", cluster="east", gpus=1)

    def report(self, minutes_ago, count, node=None):
        summaries = made_up(self.now - 60 * minutes_ago, count)
        now = time.time()
        node = node or self.reporter
        node.report(summaries=[node.summary(now - at, **summary) for at, summary in summaries.items()])
        return summaries

    def figure(self, name):
        return self.hub.get("/hub")["history"][f"remote_{name}"]

    def until_sent(self, summaries):
        self.hub.until(lambda: self.figure("values_sent") >= count_values(summaries), "the writes")
        self.assertEqual(self.figure("values_sent"), count_values(summaries))

    def points(self, step=10, hours=3):
        answer = self.hub.get("/history", gpu=self.reporter.uuid(0), from_=self.now - 3600 * hours, step=step)
        points = {at: {"reasons": reasons} for at, reasons in zip(answer["times"], answer["clock_event_reasons"])}
        for name, field in answer["fields"].items():
            for at, *spread in zip(answer["times"], field["median"], field["minimum"], field["maximum"]):
                if spread[0] is not None:
                    points[at][name] = tuple(spread)
        return points

    def restart_hub(self):
        """From then on only the engine has what was reported."""
        self.assertEqual(self.hub.stop(), 0)
        self.hub.start()

    def assert_kept(self, summaries, step=10, hours=3):
        """VictoriaMetrics shows a sample only some seconds after it took it."""
        expected = expected_points(summaries, step)
        try:
            self.daemons.until(lambda: self.points(step, hours) == expected, "the history")
        except AssertionError:
            found = self.points(step, hours)
            self.assertEqual(sorted(found), sorted(expected))
            for at in expected:
                self.assertEqual(found[at], expected[at], at)


class RoundTrip:
    """For each engine."""

    def series(self, expression, at):
        found = get(self.address, "/api/v1/query", {"query": expression, "time": at, "nocache": 1})
        return [(each["metric"], float(each["value"][1])) for each in found["data"]["result"]]

    def test_what_was_reported_comes_back_at_every_step(self):
        self.start_engine()
        self.connect()
        # Another node is up to date, so that these are a back-fill.
        self.until_sent(self.report(4, 1, self.node("gpu-02", gpus=1)))
        summaries = self.report(118, 300) | self.report(50, 301)
        self.assertEqual(self.points(), expected_points(summaries, 10))
        self.restart_hub()
        # The hub rolls up a short range itself, and has the engine do so for a long one.
        for step, hours in [(10, 3), (10, 9), (60, 3), (60, 9), (300, 48), (3600, 48)]:
            with self.subTest(step=step, hours=hours):
                self.assert_kept(summaries, step, hours)
        self.assertEqual(list(self.hub.data.glob("history/*")), [])

    def test_history_follows_a_gpu_to_another_node_and_its_old_series_end(self):
        self.start_engine()
        self.connect()
        summaries = self.report(40, 100)
        moved = self.node("gpu-02", cluster="west", gpus=0)
        moved.gpus.append(self.reporter.gpus.pop())
        moved.fields = self.reporter.fields
        self.reporter.report()
        self.reporter = moved
        later = self.report(23, 60)
        self.restart_hub()
        self.assert_kept(summaries | later)
        self.assert_kept(summaries | later, 3600, 48)
        for node, cluster, at in [("gpu-01", "east", max(summaries)), ("gpu-02", "west", min(later))]:
            labels = {"__name__": "gpuvigil_gpu_clock_event_reasons", "uuid": moved.uuid(0), "cluster": cluster,
                      "node": node, "gpu": "0"}
            self.assertEqual(self.series(labels["__name__"], at + 1), [(labels, (summaries | later)[at]["reasons"])])

    def test_nothing_is_lost_while_the_engine_is_away(self):
        self.start_engine()
        self.connect()
        summaries = self.report(30, 30)
        self.until_sent(summaries)
        self.daemons.stop(self.engine, signal.SIGTERM)
        summaries |= self.report(20, 60)
        self.hub.until(lambda: self.figure("retries") >= 2 and self.hub.get("/hub")["problems"], "retries")
        self.assertIn(f"{self.address} cannot be reached", self.hub.get("/hub")["problems"][0])
        self.assert_refused(self.hub.call("GET", "/history", gpu=self.reporter.uuid(0)), 503, "cannot be reached")
        self.start_engine()
        self.until_sent(summaries)
        self.hub.until(lambda: self.hub.get("/hub")["problems"] == [], "no problem")
        self.restart_hub()
        self.assert_kept(summaries)


class InPrometheus(RoundTrip, History):
    engine = "prometheus"

    def test_with_keep_local_the_engine_gets_everything_and_the_disk_answers(self):
        self.start_engine()
        self.connect(more="keep_local = true")
        summaries = self.report(30, 60)
        self.until_sent(summaries)
        self.daemons.stop(self.engine)
        self.restart_hub()
        self.assert_kept(summaries)


class InVictoriaMetrics(RoundTrip, History):
    engine = "victoria-metrics"
    address = VICTORIA_METRICS

    def start_engine(self):
        start_victoria_metrics(self.daemons)


class Protocol(History):
    """What the specification of remote write 1.0 asks of a sender."""

    def setUp(self):
        super().setUp()
        self.now -= self.now % 60  # Then up to six summaries make one request.
        start_prometheus(self.daemons, {}, RECEIVER)
        self.relay = self.enterContext(Relay(self.address))
        self.connect(self.relay.address, 'headers = { X-Scope-OrgID = "gpus" }')

    def test_requests_have_the_required_headers_and_the_configured_ones(self):
        self.until_sent(self.report(10, 6))
        self.points()
        write, query = self.relay.posts
        self.assertEqual([write.headers.get_all(name) for name in
                          ("Content-Encoding", "Content-Type", "X-Prometheus-Remote-Write-Version", "X-Scope-OrgID")],
                         [["snappy"], ["application/x-protobuf"], ["0.1.0"], ["gpus"]])
        self.assertEqual(query.headers["X-Scope-OrgID"], "gpus")
        self.assertEqual(write.headers["User-Agent"], "/".join(self.hub.run("--version").stdout.split()))

    def test_5xx_and_429_are_retried_with_backoff_and_later_samples_wait(self):
        self.relay.refusals = [(429, {"Retry-After": 1}), (500, {}), (502, {}), (503, {})]
        summaries = self.report(10, 6)
        self.hub.until(lambda: self.relay.posts, "a first attempt")
        summaries |= self.report(9, 6)
        self.until_sent(summaries)
        *attempts, _ = self.relay.posts
        self.assertEqual([each.body for each in attempts], [attempts[0].body] * 5)
        for before, after, least in zip(attempts, attempts[1:], [1, 0.25, 0.5, 1]):
            self.assertGreaterEqual(after.time - before.time, least)
        self.assertEqual((self.figure("retries"), self.figure("values_dropped")), (4, 0))
        self.restart_hub()
        self.assert_kept(summaries)

    def test_other_4xx_are_reported_and_not_retried(self):
        statuses = [400, 401, 404, 408, 413]
        self.relay.refusals = [(status, {"Retry-After": 0}) for status in statuses]
        refused = {}
        for minutes_ago, status in zip(range(20, 0, -1), statuses):
            refused |= self.report(minutes_ago, 6)
            self.hub.running.until_logged(f"answered {status}: not this time")
        summaries = self.report(10, 6)
        self.until_sent(summaries)
        self.assertEqual((len(self.relay.posts), self.figure("retries"), self.figure("values_dropped")),
                         (len(statuses) + 1, 0, count_values(refused)))
        self.restart_hub()
        self.assert_kept(summaries)

    def test_a_back_fill_that_prometheus_refuses_holds_up_nothing(self):
        current = self.report(4, 6, self.node("gpu-02", gpus=1))
        self.until_sent(current)
        refused = self.report(100, 6)
        self.hub.running.until_logged("answered 400: out of bounds")
        summaries = self.report(10, 6)
        self.until_sent(current | summaries)
        self.assertEqual(self.figure("values_dropped"), count_values(refused))
        self.restart_hub()
        self.assert_kept(summaries)

    def test_a_restart_sends_no_period_twice(self):
        # Prometheus would refuse the whole request, with the other GPUs' samples.
        summaries = self.report(1, 7)
        self.restart_hub()
        self.report(0, 1)
        self.restart_hub()
        self.assertEqual(set(self.relay.statuses), {204})
        self.assert_kept(summaries)


@sandbox.required
class Alerts(Case):
    def connect(self, group_wait, more=""):
        self.daemons = self.enterContext(Daemons())
        self.pager = self.enterContext(Receiver())
        start_alertmanager(self.daemons, {"webhook_configs": [{"url": f"{self.pager.url}/"}]},
                           group_by=["alertname", "cluster"], group_wait=group_wait, group_interval="1s")
        self.start(f'{PATIENT}[[alerts]]\nkind = "alertmanager"\nurl = "http://{ALERTMANAGER}"\n{more}')

    def notifications(self):
        return self.pager.taken()

    def until_notified(self, status, **labels):
        """The first such alert in any notification."""
        return self.daemons.until(lambda: [alert for each in self.notifications() for alert in each["alerts"] if
                                           alert["status"] == status and labels.items() <= alert["labels"].items()],
                                  f"{labels} to be {status}")[0]

    def test_a_hundred_nodes_make_one_notification_which_outlasts_a_restart_and_is_resolved(self):
        self.connect("10s")
        self.hub.simulate(100)
        self.hub.inject("sim-[001-100]", "off-bus", 5)
        alert = self.until_notified("firing", node="sim-001")
        self.assertEqual(self.notifications()[0]["commonLabels"], {
            "alertname": "GpuvigilXid79", "severity": "critical", "rule": "xid", "code": "79", "cluster": "default",
            "gpu": "5", "simulated": "true"})
        self.assertIn("GPU has fallen off the bus", alert["annotations"]["evidence"])
        (job,) = self.hub.until(lambda: self.hub.list("workloads", node="sim-001"), "its job")
        self.assertIn(f"job {job['job']}", alert["annotations"]["workloads"])
        self.assertEqual(alert["generatorURL"], f"{self.hub.url}/findings/{alert['labels']['finding_id']}")

        self.hub.stop()
        self.hub.start()
        self.hub.until(lambda: self.hub.get("/hub")["alert_routes"][0]["delivered"], "a refresh")
        self.assertEqual(len(get(ALERTMANAGER, "/api/v2/alerts")), 100)
        self.hub.inject("sim-[001-100]", "repair")
        self.daemons.until(lambda: self.notifications()[-1]["status"] == "resolved", "the resolution")
        first, *later = [[(alert["status"], alert["labels"]["node"]) for alert in each["alerts"]]
                         for each in self.notifications()]
        nodes = [f"sim-{number:03}" for number in range(1, 101)]
        self.assertCountEqual(first, [("firing", node) for node in nodes])
        # Alertmanager's interval can end between two nodes' resolutions.
        self.assertEqual([each for each in later if "resolved" not in dict(each)], [])
        self.assertEqual({node for each in later for status, node in each if status == "resolved"}, set(nodes))

    def test_an_alert_ends_when_its_finding_worsens_or_is_silenced(self):
        self.connect("0s")
        node = self.node("gpu-01")
        path = self.opened(node, severity="warning")
        self.until_notified("firing", severity="warning")
        node.report(node.revise(node.findings[0], severity=2))
        self.until_notified("resolved", severity="warning")
        self.until_notified("firing", severity="critical")
        self.assertEqual(self.hub.call("POST", f"{path}/silence", {"seconds": 3600})[0], 200)
        ended = self.until_notified("resolved", severity="critical")
        self.assertEqual(ended["annotations"]["ended_because"], "it is silenced in gpuvigil")

    def test_a_trial_gets_through_and_the_heartbeat_ends_with_the_hub(self):
        self.connect("0s", "heartbeat_seconds = 1")
        self.assertEqual(self.hub.run("alert", "test").returncode, 0)
        self.until_notified("firing", alertname="GpuvigilTest", severity="critical")
        self.until_notified("firing", alertname="GpuvigilHeartbeat", severity="none", hub=self.hub.url)
        self.hub.stop(signal.SIGKILL)
        self.daemons.until(lambda: [each["labels"]["alertname"] for each in get(ALERTMANAGER, "/api/v2/alerts")]
                           == ["GpuvigilTest"], "the heartbeat to expire")


if __name__ == "__main__":
    sandbox.main()
