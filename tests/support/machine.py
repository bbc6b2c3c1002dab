"""A simulated node for tests of the real binary: the fake NVML, a made-up host root, and agents that run on them."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUVIGIL_BUILD", ROOT / "build"))
SANITIZED = bool(re.search(b"__[at]san_init", (BUILD / "gpuvigil").read_bytes()))
SAMPLE = re.compile(r'(\w+)(?:\{(.*)\})? (\S+)')
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(probe, what="the condition", seconds=60):
    """The probe's first true result. The limit only ends a test that would never pass."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain for {what}")
        time.sleep(0.02)
    return result


def uuid(gpu):
    return f"GPU-fa4e00{gpu:02x}-0000-4000-8000-000000000000"


def address(gpu):
    return f"0000:{0x1a + 0x10 * gpu:02x}:00.0"


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = []
        for line in text.split("\n"):
            if line and not line.startswith("#"):
                name, labels, value = SAMPLE.fullmatch(line).groups()
                self.samples.append((name, dict(LABEL.findall(labels or "")), float(value)))

    def _matching(self, name, wanted):
        return [(labels, value) for found, labels, value in self.samples
                if found == name and all(labels.get(key) == str(text) for key, text in wanted.items())]

    def labels(self, name, /, **wanted):
        """The labels, still escaped, of each series that has the wanted ones."""
        return [labels for labels, _ in self._matching(name, wanted)]

    def value(self, name, /, **wanted):
        """Of the one such series, or None."""
        found = self._matching(name, wanted)
        assert len(found) <= 1, found
        return found[0][1] if found else None

    def findings(self):
        """As "3 xid/79 critical reboot-node", sorted."""
        return sorted(f"{each.get('gpu', 'node')} {each['rule']}/{each['code']} {each['severity']} {each['action']}"
                      for each in self.labels("gpuvigil_finding_active"))


class Machine:
    """Close it, or use it in a with statement."""

    def __init__(self, scenario="h100", library="fake_nvml"):
        self.folder = Path(tempfile.mkdtemp(prefix="gpuvigil-"))
        self.root = self.folder / "root"
        self.data = self.folder / "data"
        self.agents = []
        self.base = scenario
        self.records = 0
        shutil.copytree(ROOT / "tests/fake_nvml/scenarios", self.folder / "nvml")
        (self.root / "sys/bus/pci/devices").mkdir(parents=True)
        self.environment = {"LD_LIBRARY_PATH": str(BUILD / library),
                            "FAKE_NVML_SCENARIO": str(self.folder / "nvml/now.ini"), "PATH": str(self.folder / "bin")}
        self.play()
        self.boot("first")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        for agent in self.agents:
            agent.stop(signal.SIGKILL)
        shutil.rmtree(self.folder)

    def write(self, name, content):
        """Replaces a file below the folder in one step."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(path.name + ".new")
        draft.write_bytes(content if isinstance(content, bytes) else content.encode())
        return draft.replace(path)

    def play(self, changes=""):
        """The fake NVML's scenario from now on: the first one with these lines, which also override what was set."""
        state = self.folder / "nvml/now.ini.state"
        if state.exists():
            keys = set(re.findall(r"(\w+) =", changes))
            self.write(state, "".join(line for line in state.read_text().splitlines(True)
                                      if line.split()[0] not in keys))
        self.write("nvml/now.ini", f"include = {self.base}.ini\n{changes}\n")

    def remove_driver(self):
        """The loader stops at a library that is no ELF file, and so never finds this computer's own."""
        self.environment["LD_LIBRARY_PATH"] = str(self.write("no-driver/libnvidia-ml.so.1", "").parent)

    def boot(self, boot_id):
        self.write("root/proc/sys/kernel/random/boot_id", boot_id + "\n")
        self.write("root/dev/kmsg", "6,0,0,-;Linux version 6.8.0\n")
        self.records = 0

    def log(self, *messages, priority=4):
        with open(self.root / "dev/kmsg", "a") as kmsg:
            for message in messages:
                self.records += 1
                kmsg.write(f"{priority},{self.records},{int(time.monotonic() * 1e6)},-;{message}\n")

    def xid(self, gpu, code, rest="simulated", priority=4):
        self.log(f"NVRM: Xid (PCI:{address(gpu)[:-2]}): {code}, {rest}", priority=priority)

    def forge_xid(self, gpu, code):
        """As a program would write it: the kernel gives such a line the facility of users."""
        self.xid(gpu, code, "forged", priority=12)

    def process(self, pid, name, *arguments, uid=0, parent=1, cgroup="0::/init.scope", **environment):
        """Makes up a process in the host's /proc, in one step."""
        files = {"status": f"Name:\t{name}\nState:\tS (sleeping)\nPid:\t{pid}\nPPid:\t{parent}\n"
                           f"Uid:\t{uid}\t{uid}\t{uid}\t{uid}\n",
                 "comm": name + "\n", "cgroup": cgroup + "\n",
                 "cmdline": "".join(f"{word}\0" for word in arguments or [name]),
                 "environ": "".join(f"{key}={value}\0" for key, value in environment.items())}
        for file, text in files.items():
            draft = self.write(f"new-process/{file}", text).parent
        draft.rename(self.root / f"proc/{pid}")

    def end_process(self, pid):
        (self.root / f"proc/{pid}").rename(self.folder / f"ended-{pid}")

    def run(self, *arguments, environment=None):
        """A command that takes --data-dir, to its end."""
        return subprocess.run([BUILD / "gpuvigil", *map(str, arguments), "--data-dir", self.data], timeout=120,
                              env=self.environment | (environment or {}), capture_output=True, text=True)

    def check(self, *arguments):
        """The node of check --json: this machine, or what the arguments name."""
        return json.loads(self.run("check", "--json", "--host-root", self.root, *arguments).stdout)["nodes"][0]

    def start(self, *arguments, thresholds="", environment=None, wait=True):
        """An agent that samples every 50 ms unless told otherwise. With `wait`, it has read the GPUs."""
        agent = Agent(self, arguments, thresholds, environment or {})
        if wait:
            agent.until_sampled()
        return agent


class Agent:
    def __init__(self, machine, arguments, thresholds, environment):
        self.config = machine.write("config.toml", f"[thresholds]\n{thresholds}\n")
        self.log_path = machine.folder / f"agent-{len(machine.agents)}.log"
        options = {"-a": "127.0.0.1:0", "-c": 50, "--host-root": machine.root, "--data-dir": machine.data,
                   "--config": self.config}
        usual = [part for option in options.items() if option[0] not in arguments for part in option]
        with open(self.log_path, "w") as log:
            self.process = subprocess.Popen([BUILD / "gpuvigil", "agent", *map(str, [*usual, *arguments])],
                                            env=machine.environment | environment, stdin=subprocess.DEVNULL, stderr=log)
        machine.agents.append(self)
        eventually(lambda: "serving" in self.log() or self.process.poll() is not None, "the agent's start")
        started = re.search(r"serving /metrics on (\S+),", self.log())
        assert started, self.log()
        self.address = started[1]

    def log(self):
        return self.log_path.read_text()

    def get(self, path):
        with DIRECT.open(f"http://{self.address}{path}", timeout=30) as answer:
            return answer.read().decode()

    def scrape(self):
        return Scrape(self.get("/metrics"))

    def until(self, holds, what="the metrics"):
        """The first scrape of which it holds."""
        try:
            return eventually(lambda: scrape if holds(scrape := self.scrape()) else None, what)
        except AssertionError as error:
            raise AssertionError(f"{error}\nfindings: {self.scrape().findings()}\n{self.log()}") from None

    def until_sampled(self):
        self.until(lambda scrape: scrape.value("gpuvigil_collector_up", collector="nvml") == 1, "a first sample")

    def until_findings(self, *expected):
        return self.until(lambda scrape: scrape.findings() == sorted(expected), f"the findings {expected}")

    def after_samples(self, count):
        """A scrape from at least that many samples later: the way to show that something does not happen."""
        target = self.scrape().value("gpuvigil_samples_total") + count
        return self.until(lambda scrape: scrape.value("gpuvigil_samples_total") >= target, "more samples")

    def children(self):
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        return [int(pid) for pid in children.read_text().split()]

    def helpers(self):
        """Those that sample. The topology's comes and goes."""
        def samples(pid):
            try:
                return not any(b"topo" in Path(f"/proc/{pid}/{name}").read_bytes() for name in ("cmdline", "comm"))
            except OSError:
                return False
        return list(filter(samples, self.children()))

    def stop(self, how=signal.SIGTERM):
        if self.process.poll() is None:
            self.process.send_signal(how)
        return self.process.wait(60)
