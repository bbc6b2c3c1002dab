"""The hub or an agent is killed a hundred times under load. No finding is lost or doubled.

Agents and the simulator tell a hub again of open findings that it lacks, which would hide a loss. So stand-ins also
send findings that are closed already, and never repeat one that was acknowledged.
"""

import http.client
import itertools
import random
import signal
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from fleet import APART, LASTING_XIDS, FleetCase, named
from protocol import Node

KILLS = 100
SEED = 1
SIMULATED = 16
AGENTS = ("real-1", "real-2")


def stream(node, done):
    """Sends findings until `done`, each until it is acknowledged, and gives their names."""
    names = []
    while not done.wait(0.03):
        finding = node.close(node.finding(code=str(len(names))))
        deadline = time.monotonic() + 120
        while not acknowledged(node, finding):
            assert time.monotonic() < deadline, "the hub has not come back"
            time.sleep(0.03)
        names.append(f"{node.name} 0 xid/{len(names)}")
    return names


def acknowledged(node, finding):
    try:
        status, reply = node.send(node.draft(finding))
    except (OSError, http.client.HTTPException):
        return False
    assert status in (200, 429, 503), (status, reply)
    return status == 200


class Kills(FleetCase):
    def setUp(self):
        self.dice = random.Random(SEED)
        self.hub = self.new_hub("[hub]\nreport_seconds = 0.2\nsilent_seconds = 3600\n").start()
        self.hub.simulate(SIMULATED)
        self.token = self.hub.token("join")
        self.machines = {name: self.new_machine() for name in AGENTS}
        self.agents = {name: self.start_agent(name) for name in AGENTS}
        self.unused = {name: itertools.product(LASTING_XIDS, range(8)) for name in AGENTS}
        self.standing = []
        self.ended = []
        self.shown = {}

    def start_agent(self, name):
        return self.hub.start_agent(self.machines[name], name, self.token, thresholds=APART, wait=False)

    def add_faults(self, number):
        """Each is like no other. A simulated node is repaired after its fourth."""
        node, gpu = f"sim-{number // 8 + 1:03}", number % 8
        self.hub.inject(node, "xid-48", gpu)
        self.standing.append(f"{node} {gpu} xid/48")
        if gpu == 3:
            self.hub.inject(node, "repair")
            self.ended += [name for name in self.standing if name.startswith(node)]
            self.standing = [name for name in self.standing if not name.startswith(node)]
        for name, machine in self.machines.items():
            for code, gpu in itertools.islice(self.unused[name], 1):
                machine.xid(gpu, code)
                self.standing.append(f"{name} {gpu} xid/{code}")

    def note_shown(self, findings):
        """What the hub has once shown must keep its id and its opening time."""
        for each in findings:
            seen = named(each), each["opened"]
            self.assertEqual(self.shown.setdefault(each["id"], seen), seen)

    def kill_one(self):
        victim = self.dice.choice(["hub"] * len(AGENTS) + list(AGENTS))
        # From the middle of the report of the last fault, to well after it.
        time.sleep(self.dice.random() ** 3 * 0.2)
        if victim == "hub":
            self.assertEqual(self.hub.stop(signal.SIGKILL), -signal.SIGKILL)
            self.hub.start()
            self.hub.until(lambda: self.hub.get("/hub")["reports"] > SIMULATED, "the load to return")
        else:
            self.assertEqual(self.agents[victim].stop(signal.SIGKILL), -signal.SIGKILL)
            self.agents[victim] = self.start_agent(victim)

    def test_no_finding_is_lost_or_doubled(self):
        stand_ins = [Node(self.hub, f"stand-in-{number}").join(self.token) for number in range(2)]
        done = threading.Event()
        with ThreadPoolExecutor() as pool:
            streams = [pool.submit(stream, node, done) for node in stand_ins]
            try:
                for number in range(KILLS):
                    self.note_shown(self.hub.list("findings", rule="xid"))
                    self.add_faults(number)
                    self.kill_one()
            finally:
                done.set()
        streamed = [name for each in streams for name in each.result()]
        self.assertGreater(len(streamed), KILLS)

        # The agents' GPUs have the same UUIDs, and the hub's findings about that are left aside.
        self.until_listed(self.hub, self.standing, rule="xid")
        self.until_listed(self.hub, self.ended + streamed, state="closed", rule="xid")
        findings = self.hub.list("findings", state="all", rule="xid")
        self.note_shown(findings)
        self.assertEqual(set(self.shown), {each["id"] for each in findings})
        self.assertEqual([named(each) for each in findings if each["count"] != 1], [], "a line was counted twice")
        self.assertEqual(len(self.hub.get("/audit", what="join")["entries"]), SIMULATED + len(AGENTS) + len(streams))
        self.assertEqual(self.hub.stop(), 0)
        self.assertEqual(self.hub.sql("PRAGMA integrity_check"), [("ok",)])


if __name__ == "__main__":
    unittest.main()
