"""A real hub on loopback, with its tokens, its API and its simulators, for tests of the binary."""

import contextlib
import http.client
import json
import re
import shutil
import signal
import sqlite3
import ssl
import subprocess
import tempfile
import unittest
from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

from machine import BUILD, Machine, eventually

# Nodes report five times a second. They are silent only after a time that a busy machine does not reach.
BRISK = "[hub]\nreport_seconds = 0.2\nsilent_seconds = 30\n"

# With this threshold, each of these Xids is a finding of its own on a GPU: a warning that stands for a day.
APART = "incident_seconds = 0\n"
LASTING_XIDS = (16, 19, 27, 28, 29, 33, 34, 35, 36, 42, 78, 81)


def unix_time(text):
    """Of a time in the API, which has whole seconds."""
    return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z").timestamp()


def named(finding):
    """As "node1 3 xid/79", with "node" for the index where it is about no GPU."""
    gpu = finding["gpu"]["index"] if finding["gpu"] else "node"
    return f"{finding['node']} {gpu} {finding['rule']}/{finding['code']}"


class Program:
    """gpuvigil in the background. Both of its outputs go to one file."""

    def __init__(self, log_path, *arguments, environment=None, wrapper=()):
        self.log_path = log_path
        with open(log_path, "w") as log:
            self.process = subprocess.Popen(list(map(str, [*wrapper, BUILD / "gpuvigil", *arguments])), stdout=log,
                                            stderr=log, stdin=subprocess.DEVNULL, env=environment or {})

    def log(self):
        return self.log_path.read_text()

    def until_logged(self, pattern):
        """The match. It fails at once if the program ends without it."""
        eventually(lambda: self.process.poll() is not None or re.search(pattern, self.log()), f"{pattern} in the log")
        found = re.search(pattern, self.log())
        assert found, self.log()
        return found

    def stop(self, how=signal.SIGTERM):
        if self.process.poll() is None:
            self.process.send_signal(how)
        return self.process.wait(120)


class Hub:
    """It is not started yet. Close it, or use it in a with statement."""

    def __init__(self, config=BRISK, data=None):
        self.folder = Path(tempfile.mkdtemp(prefix="gpuvigil-hub-"))
        self.data = data or self.folder / "data"
        self.config = self.write("hub.toml", config)
        self.programs = []
        self.running = None
        self.port = 0
        self.url = None
        self.ca_file = None
        self.admin = self.token("admin")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        for program in reversed(self.programs):
            program.stop(signal.SIGKILL)
        logs = "".join(program.log() for program in self.programs)
        # A command that a killed hub had started can still be writing there.
        eventually(lambda: shutil.rmtree(self.folder, ignore_errors=True) or not self.folder.exists(), "a clean-up")
        assert not re.search("Sanitizer|runtime error", logs), logs

    def write(self, name, text):
        """Replaces a file in its folder in one step."""
        draft = self.folder / f"{name}.new"
        draft.write_text(text)
        return draft.replace(self.folder / name)

    def spawn(self, *arguments, **options):
        self.programs.append(Program(self.folder / f"{len(self.programs)}.log", *arguments, **options))
        return self.programs[-1]

    def start(self, *arguments, **options):
        """On a free port, and from then on the same one."""
        self.running = self.spawn("hub", "--listen", f"127.0.0.1:{self.port}", "--data-dir", self.data,
                                  "--config", self.config, *arguments, **options)
        found = self.running.until_logged(r"listens on (\S+:(\d+)),")
        self.url, self.port = found[1], int(found[2])
        return self

    def stop(self, how=signal.SIGTERM):
        return self.running.stop(how)

    def run(self, *arguments, token=None):
        """A command to its end, with this hub in its environment, and the admin's token unless another is given."""
        environment = {"GPUVIGIL_HUB": self.url, "GPUVIGIL_CA_FILE": self.ca_file,
                       "GPUVIGIL_TOKEN": getattr(self, "admin", None) if token is None else token}
        return subprocess.run([BUILD / "gpuvigil", *map(str, arguments)], capture_output=True, text=True, timeout=120,
                              env={name: str(value) for name, value in environment.items() if value})

    def token(self, role, *arguments):
        made = self.run("token", "create", "--role", role, "--data-dir", self.data, *arguments)
        assert made.returncode == 0, made.stderr
        return made.stdout.strip()

    def connect(self):
        if self.ca_file:
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60,
                                               context=ssl.create_default_context(cafile=self.ca_file))
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def call(self, method, path, body=None, token=None, **parameters):
        """The status, and the body as JSON where it is. `path` is below /api/v1. An empty token sends none."""
        token = self.admin if token is None else token
        query = urlencode({name.rstrip("_"): value for name, value in parameters.items()})
        connection = self.connect()
        try:
            connection.request(method, f"/api/v1{path}{'?' if query else ''}{query}",
                               json.dumps(body) if isinstance(body, dict) else body,
                               {"Authorization": f"Bearer {token}"} if token else {})
            answer = connection.getresponse()
            content = answer.read()
            is_json = answer.getheader("Content-Type") == "application/json"
            return answer.status, json.loads(content) if is_json else content
        finally:
            connection.close()

    def get(self, path, **parameters):
        status, body = self.call("GET", path, **parameters)
        assert status == 200, (path, status, body)
        return body

    def list(self, name, **parameters):
        """The items of every page."""
        items, page = [], {"next": ""}
        while page["next"] is not None:
            page = self.get(f"/{name}", **{"limit": 1000, **parameters, "after": page["next"]})
            items += page[name.rpartition("/")[2]]
        return items

    def sql(self, statement):
        with contextlib.closing(sqlite3.connect(self.data / "hub.db")) as database, database:
            return database.execute(statement).fetchall()

    def until(self, probe, what):
        try:
            return eventually(probe, what, seconds=120)
        except AssertionError as error:
            raise AssertionError("\n".join([str(error), *(each.log()[-2000:] for each in self.programs)])) from None

    def simulate(self, nodes, *arguments, token=None):
        """A simulator of which every node has reported. A token is made for it unless one is given."""
        simulator = self.spawn("sim", "--hub", self.url, "--nodes", nodes, "--data-dir", self.folder / "sim",
                               *(["--ca-file", self.ca_file] if self.ca_file else []), *arguments,
                               environment={"GPUVIGIL_TOKEN": token or self.token("join")})
        simulator.until_logged("SIMULATED nodes? with")
        return simulator

    def inject(self, *fault):
        done = self.run("sim", "inject", *fault, "--data-dir", self.folder / "sim")
        assert done.returncode == 0, done.stderr

    def raise_finding(self, node, *fault):
        """Injects a fault, and gives the one finding that it opens."""
        known = {each["id"] for each in self.list("findings")}
        self.inject(node, *fault)
        (found,) = self.until(lambda: [each for each in self.list("findings", node=node) if each["id"] not in known],
                              f"a finding of {fault}")
        return found

    def start_agent(self, machine, name, token=None, **options):
        """A real agent on a simulated machine. A join token is made for it unless one, or an empty one, is given."""
        environment = {"NODE_NAME": name, "GPUVIGIL_TOKEN": self.token("join") if token is None else token}
        return machine.start("--hub", self.url, *(["--ca-file", self.ca_file] if self.ca_file else []),
                             environment=environment, **options)


class FleetCase(unittest.TestCase):
    """Makes hubs and machines that end with the test. Every machine's GPUs have the same UUIDs."""

    maxDiff = None

    def new_hub(self, *arguments, **options):
        """It is not started yet."""
        return self.enterContext(Hub(*arguments, **options))

    def new_machine(self):
        machine = self.enterContext(Machine())
        self.addCleanup(
            lambda: self.assertNotRegex("".join(agent.log() for agent in machine.agents), "Sanitizer|runtime error"))
        return machine

    def until_equal(self, hub, probe, expected):
        """It fails with the difference."""
        try:
            hub.until(lambda: probe() == expected, "the expected answer")
        except AssertionError as error:
            self.assertEqual(probe(), expected, error)

    def until_listed(self, hub, expected, **filters):
        """Until the hub's findings are just these, as named() writes them."""
        def listed():
            # An agent opens these two when a busy machine makes its samples late.
            return sorted(named(each) for each in hub.list("findings", **filters)
                          if each["code"] not in ("stale", "starting"))
        self.until_equal(hub, listed, sorted(expected))

    def until_statuses(self, hub, **counts):
        """Until so many nodes have each status, and none has another."""
        self.until_equal(hub, lambda: {status: count for status, count in hub.get("/fleet")["nodes_by_status"].items()
                                       if count}, counts)
