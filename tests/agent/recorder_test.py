"""The flight recorder, and check's replay of what it saves."""

import gzip
import json
import random
import subprocess
import unittest
from pathlib import Path

from case import AT_ONCE, HOT, Case, fallen, is_up, listed, slowed
from machine import BUILD


def saved_one(scrape):
    return scrape.value("gpuvigil_recordings_total") == 1


def lives(node):
    return sorted((each["id"], each["rule"], each["opened"], each["closed"], each["count"], each["summary"])
                  for each in node["findings"])


class Recorder(Case):
    def recordings(self):
        return sorted((self.machine.data / "recordings").glob("*"))

    def record(self):
        return Path(json.loads(self.command("record", "--json", self.machine.folder / "asked.gvr"))["path"])

    def replay(self, path, *arguments):
        """On another machine: one without the driver, the agent or its state."""
        return subprocess.run([BUILD / "gpuvigil", "check", "--json", path, *arguments], env={}, capture_output=True,
                              text=True, timeout=120)

    def replayed(self, path, *arguments):
        return json.loads(self.replay(path, *arguments).stdout)["nodes"][0]

    def start_with_budget(self, mib):
        return self.machine.start(thresholds=f"[agent]\nrecordings_mib = {mib}")

    def test_a_critical_finding_saves_a_recording_and_a_warning_does_not(self):
        self.machine.play(f"[1]\n{HOT}")
        agent = self.machine.start(thresholds=AT_ONCE)
        agent.until_findings(slowed(1))
        agent.after_samples(3)
        self.assertEqual(self.recordings(), [])
        self.machine.xid(3, 79)
        agent.until(saved_one)
        [path] = self.recordings()
        self.assertRegex(path.name, r"-xid-gpu3\.gvr$")
        self.assertEqual((self.replay(path).returncode, listed(self.replayed(path))), (2, [slowed(1), fallen(3)]))

    def test_a_fault_soon_after_another_is_recorded_even_if_the_agent_is_stopped(self):
        agent = self.machine.start()
        self.machine.xid(3, 79)
        agent.until(saved_one)
        self.machine.xid(4, 79)
        agent.until_findings(fallen(3), fallen(4))
        agent.stop()
        self.assertEqual(listed(self.replayed(self.recordings()[-1])), [fallen(3), fallen(4)])

    def test_the_oldest_recordings_make_room_and_other_files_stay(self):
        old = [self.machine.write(f"data/recordings/2020-01-0{day}T000000Z-1-xid.gvr", bytes(400 << 10))
               for day in (1, 2, 3, 4)]
        notes = self.machine.write("data/recordings/notes.txt", "mine")
        agent = self.start_with_budget(1)
        self.machine.xid(3, 79)
        agent.until(saved_one)
        self.assertEqual([path.exists() for path in (*old, notes)], [False, False, True, True, True])
        self.assertLessEqual(sum(path.stat().st_size for path in self.recordings()), 1 << 20)

    def test_a_budget_of_nothing_saves_none_and_too_little_says_so(self):
        for gpu, mib, works in ((3, 0, 1), (4, 0.001, 0)):
            agent = self.start_with_budget(mib)
            self.machine.xid(gpu, 79)
            agent.until(lambda scrape: fallen(gpu) in scrape.findings() and is_up(scrape, "storage") == works)
            agent.stop()
            self.assertEqual(self.recordings(), [])

    def test_a_replay_reaches_the_agents_findings_by_the_agents_thresholds(self):
        growth = "2 error-growth/pcie-replays warning inspect"
        agent = self.machine.start(thresholds="lasting_seconds = 0.3\nclear_seconds = 0.1\npcie_replays_per_minute = 5")
        self.machine.play(f"[0]\n{HOT}\n[1]\n{HOT}\n[2]\npcie_replays = 130")
        self.machine.xid(3, 119)
        self.machine.xid(4, 79)
        agent.until_findings(slowed(0), slowed(1), growth, "3 xid/119 critical reset-gpu", fallen(4))
        self.machine.play(f"[1]\n{HOT}\n[2]\npcie_replays = 130")
        self.command("agent", "record-reset", 3)
        scrape = agent.until_findings(slowed(1), growth, fallen(4))
        path = self.record()
        node = self.replayed(path)
        self.assertEqual(listed(node), scrape.findings())
        self.assertEqual(lives(node), lives(self.machine.check()))
        patient = self.machine.write("patient.toml", "[thresholds]\nlasting_seconds = 3600\n")
        self.assertEqual(listed(self.replayed(path, "--config", patient)), [fallen(4)])

    def test_a_replay_follows_a_reload_and_knows_what_was_open_before_it_began(self):
        agent = self.machine.start(thresholds=AT_ONCE)
        self.machine.play("gpus = 7")
        agent.until(lambda scrape: scrape.findings())
        agent.stop()
        self.machine.play(f"gpus = 7\n[1]\n{HOT}")
        agent = self.machine.start(thresholds="lasting_seconds = 3600")
        self.machine.write("config.toml", f"[thresholds]\n{AT_ONCE}")
        scrape = agent.until_findings(slowed(1), "node gpu-count/fewer critical inspect")
        self.assertEqual(listed(self.replayed(self.record())), scrape.findings())

    def test_record_writes_to_a_folder_or_a_pipe_and_overwrites_nothing(self):
        self.assertIn("no agent", self.refusal("record", self.machine.folder / "none.gvr"))
        self.machine.start()
        notes = self.machine.write("out/notes", "mine")
        self.assertIn("exists already", self.refusal("record", notes))
        self.assertIn("cannot be written", self.refusal("record", notes / "below.gvr"))
        self.assertEqual(notes.read_text(), "mine")
        self.command("record", notes.parent)
        [path] = notes.parent.glob("*.gvr")
        self.assertEqual(self.replayed(path)["status"], "ok")
        piped = subprocess.check_output([BUILD / "gpuvigil", "record", "-", "--data-dir", self.machine.data], env={})
        result = subprocess.run([BUILD / "gpuvigil", "check", "-"], input=piped, env={}, capture_output=True)
        self.assertEqual(result.returncode, 0, result)

    def test_a_cut_or_damaged_recording_of_a_healthy_node_is_never_called_ok(self):
        self.machine.start().after_samples(5)
        whole = self.record().read_bytes()
        plain = gzip.decompress(whole)
        chance = random.Random(1)
        spoiled = {f"cut at {size}": whole[:size] for size in (5, 60, len(whole) // 2, len(whole) - 4)}
        spoiled["cut, then packed"] = gzip.compress(plain[:len(plain) // 2])
        for at in chance.sample(range(100, len(whole) - 8), 8):
            spoiled[f"16 bytes changed at {at}"] = whole[:at] + chance.randbytes(16) + whole[at + 16:]
        for how, content in spoiled.items():
            with self.subTest(how):
                result = self.replay(self.machine.write("spoiled.gvr", content))
                self.assertIn(result.returncode, (1, 2, 3), result.stderr)
                self.assertIn("spoiled.gvr", result.stdout + result.stderr)

    def test_a_cut_recording_still_shows_the_fault_that_it_holds(self):
        self.machine.xid(3, 79)
        self.machine.start().after_samples(20)
        cut = self.machine.write("cut.gvr", self.record().read_bytes()[:-30])
        self.assertEqual(listed(self.replayed(cut)), [fallen(3)])


if __name__ == "__main__":
    unittest.main()
