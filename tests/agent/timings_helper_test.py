"""examples/gpuvigil_timings.py, against a socket and files of the test's own."""

import ast
import json
import os
import re
import socket
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from machine import BUILD, ROOT, eventually

sys.path.insert(0, str(ROOT / "examples"))
import gpuvigil_timings  # noqa: E402


class Helper(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / "timings.sock"
        self.enterContext(mock.patch.dict(os.environ, {"GPUVIGIL_TIMINGS_SOCKET": str(self.path)}, clear=True))
        self.listener = self.enterContext(socket.socket(socket.AF_UNIX))
        self.listener.bind(str(self.path))
        self.listener.listen()
        self.listener.settimeout(60)

    def timings(self, **options):
        timings = gpuvigil_timings.Timings(**options)
        self.addCleanup(timings.close)
        return timings

    def received(self, timings):
        timings.close()
        with self.listener.accept()[0] as connection, connection.makefile() as file:
            return file.read().splitlines()

    def test_the_block_is_timed_between_two_waits_for_the_gpu(self):
        clock = [0]

        def synchronize():
            clock[0] += 10
        timings = self.timings(rank=3, stage=1, synchronize=synchronize)
        with mock.patch("time.perf_counter", lambda: clock[0]), timings.step(7):
            clock[0] += 0.5
        with self.assertRaises(KeyError), timings.step(8):
            raise KeyError
        timings.record(9, 0.25, wait_s=0)
        self.assertEqual(self.received(timings), ["7,3,10.5,1,", "9,3,0.25,1,0"])

    def test_the_rank_is_that_of_torch_or_else_of_the_innermost_launcher(self):
        step = {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}
        for environment, rank in ((step | {"RANK": "11"}, 11), (step | {"RANK": "x"}, 1), ({"PMI_RANK": "4"}, 4),
                                  ({"SLURM_PROCID": "0", "PMIX_RANK": "6"}, 6), ({}, 0)):
            timings = self.timings()
            with mock.patch.dict(os.environ, environment):
                timings.record(1, 1)
            self.assertEqual(self.received(timings), [f"1,{rank},1,,"])
        timings = self.timings()
        torch = SimpleNamespace(is_available=lambda: True, is_initialized=lambda: True, get_rank=lambda: 13)
        with mock.patch.dict(sys.modules, {"torch.distributed": torch}), mock.patch.dict(os.environ, RANK="1"):
            timings.record(1, 1)
        self.assertEqual(self.received(timings), ["1,13,1,,"])

    def test_it_knows_the_agents_launchers_and_is_python_3_6(self):
        agents = re.findall(r'Launcher\{"(\w+)"', (ROOT / "src/host/ranks.cpp").read_text())
        self.assertEqual(agents, list(gpuvigil_timings._RANK_VARIABLES))
        ast.parse(Path(gpuvigil_timings.__file__).read_text(), feature_version=(3, 6))

    def test_a_bad_value_is_dropped_and_named(self):
        timings = self.timings()
        for arguments, word in (((1, float("nan")), "compute_s"), ((1, 0), "compute_s"), ((-1, 1), "step"),
                                ((1, 1, -1), "wait_s"), ((1.5, 1), "float"), ((1, None), "NoneType"),
                                ((1, 10**400), "Overflow")):
            timings.record(*arguments)
            self.assertIn(word, timings.problem)
        timings.record(2, 1)
        self.assertEqual(self.received(timings), ["2,0,1,,"])

    def test_bad_options_raise_nothing(self):
        for options, word in (({"rank": "x"}, "str"), ({"stage": -1}, "stage"), ({"csv": 7.5}, "cannot be written"),
                              ({"synchronize": lambda: 1 / 0}, "synchronize"), ({"socket_path": 5}, "not reached"),
                              ({"socket_path": self.folder / "absent"}, "FileNotFound"),
                              ({"csv": self.folder / "absent/t.csv"}, "cannot be written")):
            timings = self.timings(**options)
            with timings.step(1):
                pass
            eventually(lambda: word in timings.problem, options)

    def test_an_agent_that_does_not_read_and_a_file_that_does_not_open_block_nothing(self):
        os.mkfifo(self.folder / "stalled")
        timings = self.timings(csv=self.folder / "stalled")
        for step in range(20000):
            timings.record(step, 0.5)
        self.assertIn("not written fast enough", timings.problem)
        received = self.received(timings)
        self.assertTrue(0 < len(received) < 20000)
        self.assertEqual(received, [f"{step},0,0.5,," for step in range(len(received))])

    def test_a_fork_connects_and_writes_as_itself(self):
        timings = self.timings(csv=self.folder / "{rank}.csv")
        timings.record(1, 1)
        if not (child := os.fork()):
            os.environ["RANK"] = "1"
            timings.record(2, 1)
            timings.close()
            os._exit(0)
        os.waitpid(child, 0)
        timings.record(3, 1)
        self.assertEqual(self.received(timings), ["1,0,1,,", "3,0,1,,"])
        with self.listener.accept()[0] as second:
            pid, _, _ = struct.unpack("3i", second.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            self.assertEqual((pid, second.recv(100)), (child, b"2,1,1,,\n"))
        self.assertEqual([[row[:3] for row in (self.folder / f"{rank}.csv").read_text().split()[1:]]
                          for rank in (0, 1)], [["1,0", "3,0"], ["2,1"]])

    def test_check_names_the_slow_rank_from_one_file_or_one_for_each_rank(self):
        for name in "all.csv", "rank-{rank}.csv":
            ranks = [self.timings(rank=rank, gpu=rank, csv=self.folder / name, socket_path="") for rank in range(4)]
            for step in range(30):
                for rank, timings in enumerate(ranks):
                    timings.record(step, 1.5 if rank == 2 else 1 + rank / 1000)
            for timings in ranks:
                timings.close()
            files = sorted(self.folder.glob(name.format(rank="*")))
            result = subprocess.run([BUILD / "gpuvigil", "check", "--json", *files], capture_output=True, text=True)
            found = [(each["rule"], each["rank"], each["gpu"]["index"])
                     for node in json.loads(result.stdout)["nodes"] for each in node["findings"]]
            self.assertEqual(found, [("straggler", 2, 2)], result.stderr)


if __name__ == "__main__":
    unittest.main()
