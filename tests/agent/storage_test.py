"""A failing disk or a damaged state stops neither the sampling nor the serving."""

import resource
import unittest

from case import AT_ONCE, HOT, TEMPERATURE, Case, fallen, is_up, listed, slowed


class Storage(Case):
    def test_a_full_disk_keeps_the_old_state_and_is_got_over(self):
        agent = self.machine.start(thresholds=AT_ONCE)
        self.machine.play(f"[1]\n{HOT}")
        self.until_saved(lambda findings: len(findings) == 1)
        limits = resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        self.machine.xid(3, 79)
        self.machine.play(f"temperature = 70\n[1]\n{HOT}")
        agent.until(lambda scrape: is_up(scrape, "storage") == 0 and scrape.value(TEMPERATURE, gpu=0) == 70
                    and scrape.findings() == [slowed(1), fallen(3)])
        self.until_saved(lambda findings: len(findings) == 1)
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, limits)
        self.until_saved(lambda findings: len(findings) == 2)
        agent.until(lambda scrape: is_up(scrape, "storage") == 1, "the storage to be up again")
        self.assertEqual(list(self.machine.data.rglob("*.part")), [])

    def test_a_directory_that_cannot_be_made_is_said_and_used_once_it_can(self):
        self.machine.write("data", "a file is in the way")
        agent = self.machine.start()
        self.machine.play("[3]\nxids = 79")
        self.assertEqual(is_up(agent.until_findings(fallen(3)), "storage"), 0)
        self.until_logged(agent, "collector storage is down")
        self.machine.data.unlink()
        self.until_saved(lambda findings: len(findings) == 1)
        agent.until(lambda scrape: is_up(scrape, "storage") == 1, "the storage to be up again")
        self.command("agent", "reload")

    def test_commands_reach_a_directory_with_a_long_name(self):
        self.machine.data /= "long" * 40
        self.assertEqual(is_up(self.machine.start().scrape(), "storage"), 1)
        self.command("agent", "reload")

    def test_a_damaged_state_is_set_aside(self):
        self.machine.xid(3, 79)
        self.machine.start().stop()
        whole = (self.machine.data / "state").read_bytes()
        for content in (b"", b"not a state", whole[:len(whole) // 2], whole[:40] + bytes(20) + whole[60:]):
            with self.subTest(content[:12]):
                self.machine.write("data/state", content)
                self.assertEqual(listed(self.machine.check()), [fallen(3)])
                self.assertIn("history is left out", self.gaps("recurrence"))
                agent = self.machine.start()
                agent.until_findings(fallen(3))
                agent.stop()
                self.assertIn("starts without its history", agent.log())
                self.assertIn(content, [path.read_bytes() for path in self.machine.data.glob("state.damaged-*")])


if __name__ == "__main__":
    unittest.main()
