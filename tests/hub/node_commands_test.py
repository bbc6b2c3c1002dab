"""How a real agent carries out commands, from a hub that the test plays."""

import json
import os
import signal
import sys
import tarfile
import unittest
from pathlib import Path

from fleet import FleetCase
from machine import BUILD, address, eventually, uuid
from protocol import COMMANDS, RESULTS, pb
from stand_in_host import IDLE, Host
from stand_in_hub import PlayedHub

ALLOWED = "allow_reset = true\nallow_reboot = true\n"
LOST = "[3]\nevery_call = error 15\n"
RESET = "nvidia-smi --gpu-reset"


@unittest.skipUnless(os.geteuid() == 0, "only root may change a GPU, a simulated one too")
class CommandCase(FleetCase):
    """The machine is idle, and has only stand-ins on its PATH."""

    def setUp(self):
        self.hub = self.enterContext(PlayedHub())
        self.machine = self.new_machine()
        self.host = Host(self.machine)
        for name in ["nvidiactl", *(f"nvidia{minor}" for minor in range(8))]:
            self.machine.write(f"root/dev/{name}", "").chmod(0o666)
        self.play()
        self.reboots = self.machine.folder / "reboots"
        self.reboot_command = [sys.executable, "-c", "import sys; print(sys.argv[2:], file=open(sys.argv[1], 'a'))",
                               str(self.reboots), "$HOME; a b"]

    def play(self, changes=""):
        self.machine.play(IDLE + changes)

    def start(self, settings=ALLOWED):
        self.agent = self.machine.start(
            "--hub", self.hub.url, environment={"GPUVIGIL_TOKEN": "join"}, wait=False,
            thresholds=f'[agent]\n{settings}probe = "{BUILD}/fake_probe/gpuvigil-probe"\n'
                       f"reboot_command = {json.dumps(self.reboot_command)}\n")
        self.hub.more_reports(3)

    def order(self, kind, id="c-1", gpus=(), boot="first", reason="a test", **members):
        self.since = len(self.hub.reports)
        self.hub.command = pb.Command(id=id.encode(), kind=COMMANDS.index(kind), boot=boot.encode(),
                                      gpus=[each.encode() for each in gpus], reason=reason.encode(),
                                      **{"expires_in": 60, **members})

    def told(self):
        """Each report since the order that speaks of it, with the state and the detail."""
        return [(report, RESULTS[result.state], result.detail.decode()) for report in self.hub.reports[self.since:]
                for result in report.results if result.id == self.hub.command.id]

    def result(self, expected):
        self.report, state, detail = eventually(
            lambda: next((each for each in self.told() if each[1] != "running"), None), "a result", seconds=120)
        self.assertEqual(state, expected, detail + self.agent.log())
        return detail

    def obey(self, expected, *arguments, **members):
        self.order(*arguments, **members)
        return self.result(expected)

    def restart(self, how=signal.SIGKILL, **options):
        self.agent.stop(how)
        self.start(**options)

    def audit(self):
        return [json.loads(line) for line in (self.machine.data / "audit.jsonl").read_text().splitlines()]

    def resets(self):
        return [call for call in self.host.calls() if call.startswith(RESET)]


class Guards(CommandCase):
    def test_reset_and_reboot_need_the_nodes_own_consent(self):
        self.start("")
        self.assertEqual(self.hub.reports[-1].allows, 0b0011)
        for kind in "reset", "reboot":
            self.assertIn(f"allow_{kind} = true", self.obey("refused", kind, id=kind))
        self.restart(settings="allow_diag = false\nallow_reset = true\n")
        self.assertEqual(self.hub.reports[-1].allows, 0b0101)
        self.assertIn("allow_diag", self.obey("refused", "diag", level=1))
        self.assertEqual((self.host.calls(), self.reboots.exists()), ([], False))

    def test_a_command_that_is_wrong_or_late_is_not_begun(self):
        self.start()
        for number, (why, kind, members) in enumerate([
                ("another boot", "reset", {"boot": "earlier"}), ("expired", "reboot", {"expires_in": 0}),
                ("its id", "reset", {"id": "../x"}), ("UUIDs", "reset", {"gpus": ["all"]}),
                ("UUIDs", "evidence", {"gpus": ["--help"]}), ("UUIDs", "reset", {"gpus": [uuid(1) + ",2"]}),
                ("has no GPU", "reset", {"gpus": ["0000:ff:00.0"]}), ("level", "diag", {"level": 4}),
                ("its load", "diag", {"level": 3, "seconds": 1e9})]):
            with self.subTest(members):
                self.assertIn(why, self.obey("refused", kind, **{"id": f"c-{number}", **members}))
        self.assertEqual((self.host.calls(), self.reboots.exists()), ([], False))

    def test_nothing_is_begun_without_the_journal(self):
        (self.machine.data / "commands.json.part/in-the-way").mkdir(parents=True)
        self.start()
        self.assertIn("cannot be journalled", self.obey("refused", "reset"))
        self.machine.write("data/commands.json", "{")
        self.restart()
        self.assertIn("commands.json", self.obey("refused", "reboot", id="c-2"))
        self.assertEqual((self.host.calls(), self.reboots.exists()), ([], False))

    def test_it_reports_often_while_the_hub_attends(self):
        self.hub.report_seconds, self.hub.attend = 3600, True
        self.start()
        self.hub.more_reports(8)

    def test_wrong_settings_are_named(self):
        for line, complaint in [('allow_reset = "yes"', "true or false"), ('reboot_command = "a b"', "its arguments"),
                                ("reboot_command = []", "its arguments"), ("allow_all = true", "allow_reboot")]:
            done = self.machine.run("explain", "--config", self.machine.write("bad.toml", f"[agent]\n{line}\n"))
            self.assertEqual(done.returncode, 3)
            self.assertIn(complaint, done.stderr)


class Resets(CommandCase):
    def test_it_is_done_once_and_its_fault_is_closed_by_its_answer(self):
        self.start()
        self.machine.xid(3, 119)
        self.agent.until_findings("3 xid/119 critical reset-gpu")
        self.host.hold(RESET)
        self.order("reset", gpus=[uuid(3)], reason="--dry-run $(x)")
        self.host.until_called(RESET)
        self.hub.more_reports(3)
        self.assertEqual({state for _, state, _ in self.told()}, {"running"})
        self.host.allow(RESET)
        self.assertEqual(self.result("done"), "GPU 3 was reset")
        self.assertEqual((self.report.caught_up, list(self.report.open)), (True, []))
        self.restart()
        self.assertEqual(self.obey("done", "reset", gpus=[uuid(3)]), "GPU 3 was reset")
        self.assertEqual(self.resets(), [f"{RESET} -i {address(3)}"])
        self.assertEqual([(line["result"], line["hub_command"], line["reason"]) for line in self.audit()],
                         [(result, "c-1", "--dry-run $(x)") for result in ("begun", "done")])
        self.hub.command = None
        self.assertEqual(list(self.hub.more_reports(3).results), [])

    def test_each_way_to_end(self):
        self.start()
        for number, (state, scenario) in enumerate([("in-use", "[3]\ncompute_processes = 4242 100 -1"),
                                                    ("failed", "[3]\nreset_fails = yes"), ("failed", LOST)]):
            self.play(scenario)
            self.obey(state, "reset", id=f"c-{number}", gpus=[uuid(3)])
        self.assertEqual(len(self.resets()), 1)

    def test_it_is_finished_when_the_hub_lists_another(self):
        self.start()
        self.host.hold(RESET)
        self.order("reset", gpus=[uuid(3)])
        self.host.until_called(RESET)
        self.order("evidence", id="c-2")
        self.hub.more_reports(3)
        self.assertEqual(self.told(), [])
        self.host.allow(RESET)
        self.result("done")
        self.assertEqual(self.audit()[-1]["result"], "done")

    def held_reset(self):
        self.start()
        self.host.hold(RESET)
        self.order("reset", gpus=[uuid(3)])
        self.host.until_called(RESET)

    def test_an_agent_that_was_killed_finds_out(self):
        self.held_reset()
        self.restart()
        self.assertEqual({state for _, state, _ in self.told()}, {"running"})
        self.host.allow(RESET)
        self.assertEqual((self.result("done"), len(self.resets())), ("GPU 3 was reset", 1))

    def test_one_that_was_killed_with_its_agent_is_put_back_and_not_repeated(self):
        self.held_reset()
        child = self.audit()[0]["pid"]
        tools = [int(pid) for task in Path(f"/proc/{child}/task").iterdir()
                 for pid in (task / "children").read_text().split()]
        self.agent.stop(signal.SIGKILL)
        for pid in child, *tools:
            os.kill(pid, signal.SIGKILL)
        self.start()
        self.assertIn("interrupted", self.result("refused"))
        self.assertEqual((len(self.resets()), self.audit()[-1]["action"]), (1, "finish-reset"))
        self.agent.until_findings()


class Reboots(CommandCase):
    def test_it_runs_the_command_once_with_no_shell_and_is_audited(self):
        self.host.service("nvidia-dcgm.service", 600, "nv-hostengine", [3])
        self.host.holder(601, "nvidia-device-p", [3])
        self.host.holder(602, "nvtop", [4])
        self.start()
        # Until GPU 4 has been read, nvtop could be a job on it.
        self.agent.until_sampled()
        self.play(LOST)
        self.obey("done", "reboot")
        self.restart()
        self.obey("done", "reboot")
        self.assertEqual(self.reboots.read_text(), "['$HOME; a b']\n")
        self.assertEqual([(line["action"], line["result"]) for line in self.audit()],
                         [("reboot", "begun"), ("reboot", "done")])

    def test_a_job_keeps_it_from_happening_also_on_a_lost_gpu(self):
        self.start()
        self.play("[5]\ncompute_processes = 4242 100 -1")
        self.assertIn("pid 4242", self.obey("in-use", "reboot"))
        self.play(LOST)
        self.host.holder(700, "python3", [3], cgroup="0::/system.slice/slurmstepd.scope/job_7/step_0")
        self.assertIn("python3 (pid 700)", self.obey("in-use", "reboot", id="c-2"))
        self.machine.end_process(700)
        self.machine.end_process(2)
        self.assertIn("is not known", self.obey("refused", "reboot", id="c-3"))
        self.assertFalse(self.reboots.exists())

    def test_a_command_that_fails_is_named(self):
        self.reboot_command = [sys.executable, "-c", "raise SystemExit('no init')"]
        self.start()
        self.assertIn("status 1: no init", self.obey("failed", "reboot"))


class Diagnostics(CommandCase):
    def test_a_failure_is_named_and_a_pass_closes_its_finding_by_its_answer(self):
        self.start()
        self.play("[2]\nprobe_fault = stuck-bit")
        self.assertIn("memory failed on GPU 2", self.obey("failed", "diag", level=2, gpus=[uuid(2)]))
        self.assertTrue(self.report.open)
        self.play()
        self.assertEqual(self.obey("done", "diag", id="c-2", level=2, gpus=[uuid(2)]), "level 2 (simulated) passed")
        self.assertEqual(list(self.report.open), [])

    def test_a_warning_passes_only_at_level_1_and_a_skip_never(self):
        self.start()
        self.play("[2]\ncompute_processes = 4242 100 -1")
        self.assertIn("passed, though processes warned on GPU 2", self.obey("done", "diag", level=1))
        self.assertIn("was skipped on GPU 2", self.obey("failed", "diag", id="c-2", level=2, gpus=[uuid(2)]))
        self.play("[2]\nprobe_tflops = 490")
        self.assertIn("matrix-product warned on GPU 2", self.obey("failed", "diag", id="c-3", level=2))

    def test_they_stop_when_the_hub_no_longer_lists_them(self):
        self.start()
        self.order("diag", level=3, seconds=3600)
        eventually((self.machine.data / "gpus.lock").exists, "the tests")
        self.hub.command = None
        eventually(lambda: "was stopped" in self.agent.log(), "their end")
        self.obey("done", "reset", id="c-2", gpus=[uuid(0)])


class Evidence(CommandCase):
    def test_it_is_a_bundle_and_the_oldest_make_room(self):
        for day in range(10, 22):
            self.machine.write(f"data/bundles/2001-01-{day}T000000Z-old.tar.gz", "old")
        self.start("")
        path = Path(self.obey("done", "evidence", gpus=[address(5)], reason="gpuvigil: Xid 48 on GPU 5"))
        with tarfile.open(path) as bundle:
            summary = bundle.extractfile(bundle.next()).read().decode()
        self.assertRegex(summary, f"(?s)Xid 48 on GPU 5.*{uuid(5)}")
        kept = sorted((self.machine.data / "bundles").iterdir())
        self.assertEqual((len(kept), kept[0].name[:10], kept[-1]), (10, "2001-01-13", path))


if __name__ == "__main__":
    unittest.main()
