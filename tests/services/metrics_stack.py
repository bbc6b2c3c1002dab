"""Real Prometheus, Alertmanager and VictoriaMetrics."""

import json
import time
import urllib.error
from urllib.parse import urlencode

import sandbox
from machine import DIRECT

RULES = sandbox.ROOT / "deploy/prometheus/alerts.yml"
PROMETHEUS = "127.0.0.1:9090"
ALERTMANAGER = "127.0.0.1:9093"
VICTORIA_METRICS = "127.0.0.1:8428"


def get(address, path, parameters=()):
    try:
        with DIRECT.open(f"http://{address}{path}?{urlencode(parameters)}", timeout=30) as answer:
            return json.load(answer)
    except urllib.error.HTTPError as error:
        raise AssertionError(f"{path} {parameters}: {error.code} {error.read().decode()}") from None


def until_ready(daemons, address, path="/-/ready"):
    daemons.until(lambda: DIRECT.open(f"http://{address}{path}", timeout=30).close() is None, f"{address} to be ready")


def start_prometheus(daemons, config, *flags):
    daemons.write("prometheus.yml", json.dumps(config))
    daemons.start("prometheus", "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series",
                  f"--web.listen-address={PROMETHEUS}", *flags)
    until_ready(daemons, PROMETHEUS)


def start_alertmanager(daemons, receiver=None, **route):
    """With one route, to one receiver with these settings."""
    daemons.write("alertmanager.yml", json.dumps({"route": {"receiver": "only", **route},
                                                  "receivers": [{"name": "only", **(receiver or {})}]}))
    daemons.start("alertmanager", "prometheus-alertmanager", "--config.file=alertmanager.yml",
                  "--storage.path=alerts", f"--web.listen-address={ALERTMANAGER}", "--cluster.listen-address=")
    until_ready(daemons, ALERTMANAGER)


def start_victoria_metrics(daemons):
    daemons.start("victoria-metrics", "victoria-metrics", f"-httpListenAddr={VICTORIA_METRICS}", "-storageDataPath=vm")
    until_ready(daemons, VICTORIA_METRICS, "/health")


class MetricsStack:
    """Prometheus with the shipped rules, and Alertmanager behind it."""

    def __init__(self, daemons, job, targets):
        self.daemons = daemons
        start_alertmanager(daemons)
        start_prometheus(daemons, {
            "global": {"scrape_interval": "1s", "evaluation_interval": "500ms"},
            "rule_files": [str(RULES)],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [ALERTMANAGER]}]}]},
            "scrape_configs": [{"job_name": job, "static_configs": [{"targets": targets}]}]})
        daemons.until(lambda: self.api("alertmanagers")["activeAlertmanagers"], "Prometheus to find Alertmanager")

    def api(self, path, **parameters):
        return get(PROMETHEUS, f"/api/v1/{path}", parameters)["data"]

    def query(self, expression):
        """Each series as its labels and its value."""
        return [(each["metric"], float(each["value"][1])) for each in self.api("query", query=expression)["result"]]

    def query_range(self, expression):
        """The same, with the last value in the last minute."""
        now = time.time()
        found = self.api("query_range", query=expression, start=now - 60, end=now, step=1)["result"]
        return [(each["metric"], float(each["values"][-1][1])) for each in found]

    def until(self, expression):
        return self.daemons.until(lambda: self.query(expression), expression)

    def rules(self):
        return [rule for group in self.api("rules")["groups"] for rule in group["rules"]]

    def delivered(self):
        return get(ALERTMANAGER, "/api/v2/alerts")

    def until_delivered(self, **labels):
        """The alert with these labels that Alertmanager holds."""
        return self.daemons.until(lambda: [each for each in self.delivered()
                                           if labels.items() <= each["labels"].items()], f"the alert {labels}")[0]
