"""The timings socket. Its senders are real processes, and what /proc says of them is made up."""

import itertools
import os
import socket
import stat
import subprocess
import sys
import unittest

from case import is_up
from fleet import Hub
from machine import ROOT, eventually
from pace_case import ALICE, SCOPE, PaceCase

ME, MY_USER = os.getpid(), os.getuid()

# Each line of its input is run.
PUPPET = """
import sys
from gpuvigil_timings import Timings
timings = Timings()
for line in sys.stdin:
    exec(line)
    print(flush=True)
"""


def lines(scrape, outcome):
    return scrape.value("gpuvigil_timings_total", outcome=outcome)


class Timings(PaceCase):
    def setUp(self):
        super().setUp()
        self.path = self.machine.root / "run/gpuvigil/timings.sock"
        self.use_gpus({})

    def in_job(self, pid, job, gpus, parent=1):
        self.process(pid, "python3", uid=MY_USER, parent=parent, cgroup=f"{SCOPE}/job_{job}/step_0/user/task_0",
                     SLURM_JOB_ID=job, SLURM_JOB_GPUS=gpus)

    def connect(self, text=""):
        sender = socket.socket(socket.AF_UNIX)
        self.addCleanup(sender.close)
        sender.connect(str(self.path))
        sender.sendall(text.encode())
        return sender

    def puppet(self, rank):
        """Another process, with the helper. Its do() runs a line there."""
        child = self.enterContext(subprocess.Popen(
            [sys.executable, "-B", "-c", PUPPET], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
            env={"PYTHONPATH": ROOT / "examples", "GPUVIGIL_TIMINGS_SOCKET": self.path, "RANK": str(rank)}))

        def do(line):
            print(line, file=child.stdin, flush=True)
            self.assertEqual(child.stdout.readline(), "\n")
        child.do = do
        return child

    def heard(self):
        """As (job, GPU, rank, step), in their order."""
        return [(each.job.name.decode(), each.gpu.index if each.HasField("gpu") else None, each.rank, step.step)
                for frame in self.frames() for each in frame.timings for step in each.steps]

    def until_lines(self, agent, **expected):
        return agent.until(lambda scrape: {key: lines(scrape, key) for key in expected} == expected, expected)

    def test_each_step_is_recorded_once_with_its_senders_job_and_gpu(self):
        self.in_job(ME, 7, "2,3")
        self.use_gpus({2: [(ME, 500)], 3: [(ME, 9000)]})
        agent = self.machine.start()
        sender = self.connect("4,11,0.25,1,0.5\r\n\n5,11,")
        self.until_lines(agent, kept=1)
        sender.sendall(b"0.75\n")
        self.until_lines(agent, kept=2, malformed=0)
        agent.after_samples(25)
        self.assertEqual(self.heard(), [("7", 3, 11, 4), ("7", 3, 11, 5)])
        first, second = [each for frame in self.frames() for each in frame.timings]
        self.assertEqual((first.stage, first.steps[0].compute_seconds, first.steps[0].wait_seconds), (1, 0.25, 0.5))
        self.assertEqual((second.HasField("stage"), second.steps[0].HasField("wait_seconds")), (False, False))

    def test_fast_ranks_keep_the_same_round_steps_even_if_all_are_odd(self):
        self.in_job(ME, 7, "2")
        agent = self.machine.start()
        for rank, steps in enumerate([range(1, 130), range(9, 140), range(1, 129, 2)]):
            self.connect("".join(f"{step},{rank},0.01\n" for step in steps))
        self.until_lines(agent, kept=24, thinned=129 + 131 + 64 - 24)
        kept = [[step for _, gpu, each, step in self.heard() if (gpu, each) == (2, rank)] for rank in range(3)]
        self.assertEqual(kept, [list(range(16, 129, 16))] * 2 + [list(range(1, 128, 16))])

    def test_bad_lines_are_counted_and_the_next_good_one_is_taken(self):
        self.in_job(ME, 7, "2")
        agent = self.machine.start()
        bad = ["step,rank,compute_s", "1,0", "1,0,nan", "1,0,inf", "1,0,0", "1,0,-1", "1,0,1e9", "-1,0,1", "1.5,0,1",
               f"{2**64},0,1", f"{2**60},0,1", f"1,{2**20},1", "1,0,1,x", f"1,0,1,{2**20}", "1,0,1,,nan", "1,0,1,,-1",
               "\0\xff", "1,0,1." + "0" * 50000]
        self.connect("\n".join([*bad, "9,0,1", "9,0,2", "10,1,1", ""]))
        self.until_lines(agent, malformed=len(bad), kept=1, thinned=1, over_limit=1)
        self.assertEqual(self.heard(), [("7", 2, 0, 9)])

    def test_a_gpu_is_that_of_the_senders_kin_and_unknown_where_it_uses_several_alike(self):
        agent = self.machine.start()
        child, wrapper, driver = (self.puppet(rank) for rank in range(3))
        self.in_job(70, 7, "0,1,2,3")
        self.in_job(child.pid, 7, "0,1,2,3", parent=70)
        self.in_job(wrapper.pid, 7, "0,1,2,3")
        self.in_job(71, 7, "0,1,2,3", parent=wrapper.pid)
        self.in_job(driver.pid, 7, "0,1,2,3")
        self.use_gpus({0: [(70, 9000)], 1: [(71, 9000)], 2: [(driver.pid, 9000)], 3: [(driver.pid, 8000)]})
        eventually(lambda: self.watched()[3]["processes"], "the processes")
        for each in child, wrapper, driver:
            each.do("timings.record(1, 0.5)")
        self.until_lines(agent, kept=3)
        self.assertCountEqual(self.heard(), [("7", 0, 0, 1), ("7", 1, 1, 1), ("7", None, 2, 1)])

    def test_a_sender_in_no_job_speaks_only_for_a_free_gpu_that_it_runs_on(self):
        self.in_job(70, 7, "2")
        self.process(ME, "python3", uid=MY_USER, SLURM_JOB_ID=7, SLURM_JOB_GPUS=2,
                     cgroup="0::/user.slice/user-1.slice/slurmstepd.scope/job_7/step_0")
        self.process(90, "python3", uid=MY_USER + ALICE, parent=ME)
        self.use_gpus({4: [(90, 9000)]})
        agent = self.machine.start()
        sender = self.connect("1,0,1\n")
        self.until_lines(agent, stranger=1)
        self.use_gpus({2: [(ME, 9000)]})
        eventually(lambda: any(each["user"] for each in self.watched()[2]["processes"]), "the process")
        sender.sendall(b"2,0,1\n")
        self.until_lines(agent, stranger=2)
        self.use_gpus({5: [(ME, 9000)]})
        agent.until(lambda scrape: scrape.value("gpuvigil_timing_senders") == 1)
        sender.sendall(b"3,0,1\n")
        self.until_lines(agent, kept=1)
        self.assertEqual(self.heard(), [("", 5, 0, 3)])

    def test_a_number_that_another_users_process_now_has_gives_no_standing(self):
        self.process(ME, "python3", uid=MY_USER + ALICE, cgroup=f"{SCOPE}/job_7/step_0", SLURM_JOB_ID=7,
                     SLURM_JOB_GPUS=2)
        agent = self.machine.start()
        self.connect("1,0,1\n")
        self.until_lines(agent, stranger=1, kept=0)

    def test_a_job_with_too_many_connections_and_lines_takes_nothing_from_another(self):
        self.in_job(ME, 7, "2")
        agent = self.machine.start()
        other = self.puppet(0)
        self.in_job(other.pid, 8, "3")
        other.do("timings.record(1, 0.5)")
        for rank in range(300):
            try:
                self.connect("".join(f"{step},{rank},1\n" for step in range(2000)))
            except ConnectionError:
                pass
        other.do("timings.record(2, 0.5)")
        eventually(lambda: [step for job, _, _, step in self.heard() if job == "8"] == [1, 2], "the other job's steps")
        scrape = agent.until(lambda scrape: scrape.value("gpuvigil_timing_senders") == 4 + 1
                             and scrape.value("gpuvigil_timing_evictions_total") >= 300 - 128 - 4
                             and lines(scrape, "over_limit") > 0)
        self.assertLessEqual(len({rank for job, _, rank, _ in self.heard() if job == "7"}), 4)
        self.assertEqual(scrape.findings(), [])

    def test_the_helper_finds_an_agent_that_starts_later_and_again_after_a_restart(self):
        sender = self.puppet(5)
        self.in_job(sender.pid, 7, "2")
        sender.do("import signal; signal.signal(signal.SIGPIPE, signal.SIG_DFL); timings.record(0, 1)")
        for step in 1, 2:
            agent = self.machine.start()
            eventually(lambda: sender.do(f"timings.record({step}, 1)") or lines(agent.scrape(), "kept"), "a step")
            self.assertEqual(set(self.heard()), {("7", 2, 5, step)})
            agent.stop()

    def test_a_hub_names_the_slow_ranks_gpu_from_what_the_helper_sends(self):
        hub = self.enterContext(Hub()).start()
        ranks = [self.puppet(rank) for rank in range(4)]
        for each in ranks:
            self.in_job(each.pid, 7, "4,5,6,7")
        self.use_gpus({4 + rank: [(each.pid, 9000)] for rank, each in enumerate(ranks)})
        hub.start_agent(self.machine, "node1")
        steps = itertools.count()

        def after_a_step():
            step = next(steps)
            for rank, each in enumerate(ranks):
                each.do(f"timings.record({step}, {1.5 if rank == 2 else 1})")
            return hub.list("findings", rule="straggler")
        (found,) = hub.until(after_a_step, "the straggler")
        self.assertEqual((found["code"], found["severity"], found["rank"], found["gpu"]["index"]),
                         ("slow-compute", "warning", 2, 6))

    def test_every_user_can_reach_it_and_it_returns_when_its_file_is_removed(self):
        self.addCleanup(os.umask, os.umask(0o077))
        self.machine.start()
        self.assertEqual([stat.S_IMODE(each.stat().st_mode) for each in (self.path.parent, self.path)], [0o755, 0o666])
        self.path.unlink()
        eventually(self.path.is_socket, "the socket")

    def test_it_replaces_neither_a_file_nor_another_agents_socket(self):
        first = self.machine.start()
        second = self.machine.start("--data-dir", self.machine.folder / "second")
        self.until_logged(second, "another program listens there")
        self.assertIsNone(is_up(second.scrape(), "timings"))
        self.connect("1,0,1\n")
        self.until_lines(first, stranger=1)
        notes = self.machine.write("notes.txt", "mine")
        third = self.machine.start("--data-dir", self.machine.folder / "third", "--timings-socket", notes)
        self.until_logged(third, "something else is there")
        self.assertEqual((is_up(third.scrape(), "timings"), notes.read_text()), (0, "mine"))

    def test_none_makes_no_socket(self):
        self.machine.start("--timings-socket", "none").after_samples(2)
        self.assertFalse(self.path.parent.exists())


if __name__ == "__main__":
    unittest.main()
