"""The hub's data outlasts restarts, copies, other versions, damage and a full disk."""

import contextlib
import errno
import itertools
import shutil
import signal
import sqlite3
import subprocess
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fleet import LASTING_XIDS, FleetCase, named

NODES = 4
FALLEN = "sim-001 3 xid/79"


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def ask(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


class Case(FleetCase):
    """A hub with simulated nodes, one of which has a finding."""

    def setUp(self):
        self.hub = self.new_hub()

    def populate(self, token=None, **options):
        self.hub.start(**options)
        self.simulator = self.hub.simulate(NODES, token=token)
        self.hub.inject("sim-001", "off-bus", 3)
        self.until_listed(self.hub, [FALLEN])
        self.finding = f"/findings/{self.hub.list('findings')[0]['id']}"
        self.gpu = self.hub.list("gpus")[0]["uuid"]
        self.hub.until(lambda: self.history(self.hub), "some history")

    def history(self, hub):
        found = hub.get("/history", gpu=self.gpu, step=10)
        return dict(zip(found["times"], found["fields"]["power_watts"]["median"]))

    def acknowledge(self, comment):
        return self.hub.call("POST", f"{self.finding}/acknowledge", {"comment": comment})

    def refusal(self, *command):
        """The complaint of a command that must fail, and leave the data as they are."""
        before = contents(self.hub.data)
        result = self.hub.run(*command, "--data-dir", self.hub.data)
        self.assertEqual((result.returncode, result.stdout), (3, ""), result.stderr)
        after = contents(self.hub.data)
        self.assertEqual([name for name in before | after if before.get(name) != after.get(name)], [], "changed")
        return result.stderr

    def refused_start(self):
        return self.refusal("hub", "--listen", "127.0.0.1:0")


class Restarts(Case):
    def test_all_that_the_hub_knew_is_there_after_a_restart(self):
        self.populate()
        self.hub.inject("sim-002", "xid-48", 0)
        self.hub.inject("sim-002", "repair")
        self.until_listed(self.hub, ["sim-002 0 xid/48"], state="closed")
        self.assertEqual(self.acknowledge("a ticket is open")[0], 200)
        self.assertEqual(self.hub.call("POST", f"{self.finding}/silence", {"seconds": 3600})[0], 200)
        self.hub.until(lambda: self.hub.list("workloads"), "a job")
        self.simulator.stop()

        def state():
            def only(name, *keys):
                return [[each[key] for key in keys] for each in self.hub.list(name)]
            return {"findings": self.hub.list("findings", state="all"), "audit": self.hub.get("/audit")["entries"],
                    "nodes": only("nodes", "cluster", "name", "joined", "last_seen", "driver", "simulated"),
                    "gpus": only("gpus", "uuid", "node", "index", "model", "serial", "workloads"),
                    "history": self.history(self.hub)}

        before = state()
        jobs = {each["id"]: each["job"] for each in self.hub.list("workloads")}
        self.assertEqual(self.hub.stop(), 0)
        self.hub.start()
        self.assertEqual(state(), before)
        self.assertLessEqual(jobs.items(),
                             {each["id"]: each["job"] for each in self.hub.list("workloads", state="all")}.items())
        self.until_statuses(self.hub, critical=1, unknown=NODES - 1)

    def test_a_second_hub_is_refused_the_folder_until_the_first_is_dead(self):
        self.populate()
        second = self.hub.run("hub", "--listen", "127.0.0.1:0", "--data-dir", self.hub.data)
        self.assertEqual(second.returncode, 3)
        self.assertIn(f"another hub is running with {self.hub.data}", second.stderr)
        self.assertEqual(self.acknowledge("still written")[0], 200)
        self.hub.stop(signal.SIGKILL)
        self.assertEqual(self.hub.start().get(self.finding)["comment"], "still written")


class Backups(Case):
    def back_up(self, name, *options):
        made = self.hub.run("hub", "backup", self.hub.folder / name, "--data-dir", self.hub.data, *options)
        self.assertEqual(made.returncode, 0, made.stderr)
        return self.hub.folder / name

    def test_a_backup_under_load_is_of_one_moment_and_a_hub_starts_from_it(self):
        self.populate()
        history = self.history(self.hub)
        # A stop brings the history to the disk.
        self.hub.stop()
        self.hub.start()
        done, written = threading.Event(), []

        def write():
            for number in itertools.takewhile(lambda _: not done.wait(0.002), itertools.count()):
                self.assertEqual(self.acknowledge(str(number))[0], 200)
                written.append(str(number))

        copies = []
        with ThreadPoolExecutor() as pool:
            writer = pool.submit(write)
            try:
                for gpu in range(5):
                    self.hub.inject(f"sim-[002-{NODES:03}]", f"xid-{LASTING_XIDS[0]}", gpu)
                    least = len(written) + 5
                    self.hub.until(lambda: writer.done() or len(written) >= least, "more writes")
                    copies.append((least, self.hub.list("findings"), self.back_up(f"copy-{gpu}")))
            finally:
                done.set()
        writer.result()

        for least, findings, copy in copies:
            for path in [copy / "hub.db", *copy.glob("history/*.db")]:
                self.assertEqual(ask(path, "PRAGMA integrity_check") + ask(path, "PRAGMA foreign_key_check"), [("ok",)])
                self.assertEqual(path.stat().st_mode & 0o777, 0o600)
            restored = self.new_hub(data=copy).start()
            restored.admin = self.hub.admin
            # A comment and its line in the audit trail are one transaction.
            trail = [detail for detail, in
                     ask(copy / "hub.db", "SELECT detail FROM audit WHERE what = 'acknowledge' ORDER BY id")]
            self.assertEqual(trail, written[:max(least, len(trail))])
            self.assertEqual(restored.get(self.finding)["comment"], trail[-1])
            self.assertLessEqual({(each["id"], named(each)) for each in findings},
                                 {(each["id"], named(each)) for each in restored.list("findings")})
            self.assertLessEqual(history.items(), self.history(restored).items())
            restored.stop()

    def test_nodes_bring_a_restored_hub_up_to_date(self):
        self.populate()
        copy = self.back_up("copy", "--no-history")
        self.assertEqual(list(contents(copy)), ["hub.db"])
        self.hub.inject("sim-002", "off-bus", 0)
        self.until_listed(self.hub, [FALLEN, "sim-002 0 xid/79"])
        self.hub.stop()
        self.hub.data = copy
        self.hub.start()
        self.until_listed(self.hub, [FALLEN, "sim-002 0 xid/79"], state="all")
        self.until_statuses(self.hub, critical=2, ok=NODES - 2)

    def test_a_backup_overwrites_nothing_and_needs_a_hub_to_copy(self):
        copy = self.back_up("copy")
        before = contents(copy)
        self.assertIn(f"{copy} exists already", self.refusal("hub", "backup", copy))
        self.assertEqual(contents(copy), before)
        self.hub.data = self.hub.folder / "misspelt"
        self.assertIn("holds no hub's database", self.refusal("hub", "backup", self.hub.folder / "other"))


class Refusals(Case):
    def setUp(self):
        super().setUp()
        self.populate()
        self.simulator.stop()
        self.hub.stop()
        self.database = self.hub.data / "hub.db"
        [self.segment] = self.hub.data.glob("history/*.db")

    def test_a_database_from_a_newer_version_is_refused_untouched(self):
        target = self.hub.folder / "copy"
        starts = [("hub", "--listen", "127.0.0.1:0"), ("up", "--simulate", "--listen", "127.0.0.1:0")]
        for path, commands in ((self.database, [*starts, ("hub", "backup", target), ("token", "list"),
                                                ("token", "create", "--role", "admin")]),
                               (self.segment, [*starts, ("hub", "backup", target)])):
            [(version,)] = ask(path, "PRAGMA user_version")
            ask(path, f"PRAGMA user_version = {version + 1}")
            for command in commands:
                with self.subTest(file=path.name, command=command):
                    self.assertRegex(self.refusal(*command), f"{path} is left as it is.*Use a newer gpuvigil")
                    self.assertEqual(contents(target), {})
            ask(path, f"PRAGMA user_version = {version}")
        self.assertTrue(self.history(self.hub.start()))

    def test_a_newer_version_that_was_killed_leaves_its_log_and_that_is_untouched_too(self):
        running, self.hub.data = self.hub.data, self.hub.folder / "killed"
        with contextlib.closing(sqlite3.connect(self.database)) as database:
            database.execute("PRAGMA user_version = 1000")
            shutil.copytree(running, self.hub.data)
        self.assertGreater((self.hub.data / "hub.db-wal").stat().st_size, 0)
        self.assertIn("it has version 1000", self.refused_start())

    def test_a_damaged_database_is_named_with_what_to_do(self):
        whole = self.database.read_bytes()
        [(page,)] = ask(self.database, "SELECT rootpage FROM sqlite_schema WHERE name = 'nodes'")
        for damage, content in {"no database": b"not a database\n" * 1000, "cut short": whole[:len(whole) // 2],
                                "a page of zeros": whole[:(page - 1) * 4096] + bytes(4096) + whole[page * 4096:]
                                }.items():
            with self.subTest(damage):
                self.database.write_bytes(content)
                self.assertRegex(self.refused_start(), f"{self.database} .*backup")

    def test_another_programs_database_is_left_alone(self):
        self.database.unlink()
        ask(self.database, "CREATE TABLE recipes (name)")
        self.assertIn("some other program's database", self.refused_start())

    def test_damaged_history_costs_only_history(self):
        self.segment.write_bytes(b"not a database\n" * 1000)
        self.hub.start()
        self.assertEqual(self.history(self.hub), {})
        self.assertEqual(list(map(named, self.hub.list("findings"))), [FALLEN])


class FullDisk(Case):
    """The data are on a small tmpfs in a private mount namespace, which a waiting process holds."""

    def setUp(self):
        super().setUp()
        token = self.hub.token("join")
        # The working directory stays the one that the mount hides.
        script = 'mount -t tmpfs -o size=16m small "$0" && cp -R . "$0" && echo mounted && read -r line'
        holder = self.enterContext(subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", script, self.hub.data], cwd=self.hub.data,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        if (said := holder.stdout.readline()) != "mounted\n":
            self.skipTest(f"a private tmpfs needs user namespaces: {said}")
        self.inside = ["nsenter", "--target", holder.pid, "--user", "--mount", "--preserve-credentials"]
        self.disk = Path(f"/proc/{holder.pid}/root{self.hub.data}")
        self.populate(token, wrapper=self.inside)
        # A stop brings the history to the disk.
        self.restart()
        self.assertTrue(list(self.disk.glob("history/*.db")))

    def restart(self, how=signal.SIGTERM):
        self.hub.stop(how)
        self.hub.start(wrapper=self.inside)

    def fill(self):
        with open(self.disk / "filler", "ab", buffering=0) as filler, self.assertRaises(OSError) as raised:
            while True:
                filler.write(bytes(1 << 16))
        self.assertEqual(raised.exception.errno, errno.ENOSPC)

    def fill_until_refused(self):
        """The hub makes what room it can, so that is filled too. Gives the last comment that was taken."""
        taken = self.hub.get(self.finding)["comment"]
        for number in range(1000):
            self.fill()
            status, body = self.acknowledge(f"try {number}")
            if status != 200:
                self.assertEqual(status, 507)
                self.assertIn("disk is full", body["error"])
                if not list(self.disk.glob("history/*")):
                    self.fill()
                    return taken
            else:
                taken = f"try {number}"
        self.fail("the hub takes writes with no room for them")

    def assert_recovers(self, comment, *findings):
        (self.disk / "filler").unlink()
        self.until_listed(self.hub, findings, state="all")
        self.until_equal(self.hub, lambda: self.hub.get("/hub")["problems"], [])
        self.until_statuses(self.hub, critical=2, ok=NODES - 2)
        self.restart(signal.SIGKILL)
        self.assertEqual(sorted(map(named, self.hub.list("findings", state="all"))), sorted(findings))
        self.assertEqual(self.hub.get(self.finding)["comment"], comment)
        self.assertEqual(self.acknowledge("there is room")[0], 200)
        history = self.hub.until(lambda: self.history(self.hub), "new history")
        self.restart()
        self.assertLessEqual(history.items(), self.history(self.hub).items())

    def test_history_gives_way_so_that_a_write_succeeds(self):
        self.fill()
        self.assertEqual(self.acknowledge("at the cost of history")[0], 200)
        self.assertEqual(list(self.disk.glob("history/*")), [])
        self.hub.inject("sim-002", "off-bus", 0)
        self.until_listed(self.hub, [FALLEN, "sim-002 0 xid/79"])

    def test_writes_are_refused_reads_are_served_and_nothing_is_lost(self):
        comment = self.fill_until_refused()
        self.hub.inject("sim-002", "off-bus", 0)
        self.hub.inject("sim-003", "xid-48", 1)
        self.hub.inject("sim-003", "repair")
        node = self.hub.until(lambda: (found := self.hub.get("/nodes/default/sim-002"))["problem"] and found, "news")
        self.assertEqual((node["status"], node["contact"], node["problem"]),
                         ("critical", "live", "it has findings that the hub cannot store"))
        self.assertEqual([(named(each), each["comment"]) for each in self.hub.list("findings", state="all")],
                         [(FALLEN, comment)])
        self.assertEqual(len(self.hub.list("gpus")), 8 * NODES)
        for path in "/fleet", "/workloads", "/audit", f"/gpus/{self.gpu}", f"/history?gpu={self.gpu}":
            self.hub.get(path)
        self.assertIn("cannot write to its database", " ".join(self.hub.get("/hub")["problems"]))
        self.hub.running.until_logged("cannot write to its database")
        self.assert_recovers(comment, FALLEN, "sim-002 0 xid/79", "sim-003 1 xid/48")

    def test_a_hub_that_is_killed_on_a_full_disk_starts_again(self):
        comment = self.fill_until_refused()
        self.hub.inject("sim-002", "off-bus", 0)
        self.restart(signal.SIGKILL)
        self.assertEqual(self.hub.get(self.finding)["comment"], comment)
        self.assert_recovers(comment, FALLEN, "sim-002 0 xid/79")

    def test_a_stopped_hub_starts_on_a_disk_that_has_filled_meanwhile(self):
        self.hub.stop()
        self.fill()
        self.hub.start(wrapper=self.inside)
        self.assertEqual(list(map(named, self.hub.list("findings"))), [FALLEN])


if __name__ == "__main__":
    unittest.main()
