"""Runs the shipped dashboard's queries as Grafana would."""

import json
import re

import sandbox

DASHBOARD = json.loads((sandbox.ROOT / "deploy/grafana/dashboard.json").read_text())
PANELS = [panel for top in DASHBOARD["panels"] for panel in [top, *top.get("panels", [])] if panel["type"] != "row"]


def quoted(value):
    """For a regular expression within a PromQL string."""
    return re.sub(r"[][$^*+?.(){}|]", r"\\\\\g<0>", value)


class Dashboard:
    """A variable is set to All unless it is chosen."""

    def __init__(self, stack, **chosen):
        self.stack = stack
        self.values = {"__rate_interval": "1m"}
        self.choices = {}
        for variable in DASHBOARD["templating"]["list"]:
            if variable["type"] != "query":
                continue
            name = variable["name"]
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", self.expand(variable["query"])).groups()
            self.choices[name] = stack.api(f"label/{label}/values", **{"match[]": series})
            every = variable.get("allValue") or f"({'|'.join(map(quoted, self.choices[name]))})"
            self.values[name] = quoted(chosen[name]) if name in chosen else every

    def expand(self, text):
        return re.sub(r"\$(\w+)", lambda found: self.values[found[1]], text)

    def run(self, target):
        query = self.stack.query if target.get("instant") else self.stack.query_range
        return query(self.expand(target["expr"]))

    def shown(self, title, *labels):
        """These labels and the value of each series in a panel. Sorted."""
        (panel,) = [each for each in PANELS if each["title"] == title]
        return sorted((*(series.get(label, "") for label in labels), value)
                      for target in panel["targets"] for series, value in self.run(target))
