"""The agent outlives calls that never return."""

import os
import signal
import time
import unittest

from case import AT_ONCE, TEMPERATURE, Case, fallen, is_up, listed
from machine import eventually

HANG = "nvmlDeviceGetPowerUsage = hang"


def hung(gpu):
    return f"{gpu} gpu-lost/hung critical reboot-node"


def temperatures(scrape):
    return [scrape.value(TEMPERATURE, gpu=gpu) for gpu in range(4)]


class Hangs(Case):
    def setUp(self):
        self.use("v100")

    def start(self, wait=True):
        return self.machine.start("-c", 20, "--timeout", 0.6, thresholds=AT_ONCE, wait=wait)

    def recover(self, agent):
        self.machine.play("temperature = 40")
        agent.until(lambda scrape: temperatures(scrape) == [40] * 4 and not scrape.findings(), "the recovery")
        eventually(lambda: len(agent.helpers()) == 1, "one helper for all")

    def outlive_one_hung_gpu(self, lock):
        agent = self.start()
        self.machine.play(f"{lock}\n[2]\n{HANG}")
        scrape = agent.until_findings(hung(2))
        self.assertEqual([scrape.value(f"gpuvigil_gpu_{name}", gpu=2) for name in ("lost", "stale")], [1, 1])
        self.machine.play(f"{lock}\ntemperature = 70\n[2]\n{HANG}")
        scrape = agent.until(lambda scrape: temperatures(scrape) == [70, 70, None, 70], "fresh siblings")
        starts = scrape.value("gpuvigil_helper_starts_total")

        def renewed(scrape):
            self.assertLessEqual(len(agent.helpers()), 8)
            self.assertIn(hung(2), scrape.findings())
            return scrape.value("gpuvigil_helper_starts_total") >= starts + 3
        agent.until(renewed, "three renewals")
        agent.until(lambda scrape: scrape.value("gpuvigil_stuck_helpers") == 0 and len(agent.helpers()) <= 4)
        self.assertEqual(agent.log().count("GPU 2 hangs"), 1, agent.log())
        self.recover(agent)

    def test_a_hung_gpu_leaves_the_others_fresh(self):
        self.outlive_one_hung_gpu("")

    def test_a_hung_gpu_that_holds_the_librarys_lock_leaves_the_others_fresh(self):
        self.outlive_one_hung_gpu("one_lock = yes")

    def test_events_of_the_others_still_arrive_and_a_recording_shows_the_hang(self):
        agent = self.machine.start("-c", 200, "--timeout", 0.6, thresholds=AT_ONCE)
        self.machine.play(f"one_lock = yes\ntemperature = 70\n[2]\n{HANG}")
        agent.until(lambda scrape: scrape.findings() == [hung(2)] and temperatures(scrape) == [70, 70, None, 70])
        self.machine.play(f"one_lock = yes\n[2]\n{HANG}\n[3]\nxids = 79")
        agent.until_findings(hung(2), fallen(3))
        self.command("record", self.machine.folder / "hang.gvr")
        self.assertEqual(listed(self.machine.check(self.machine.folder / "hang.gvr")), [hung(2), fallen(3)])

    def test_two_gpus_that_hang_from_the_start_are_both_found(self):
        self.machine.play(f"one_lock = yes\n[0]\n{HANG}\n[3]\n{HANG}")
        agent = self.start(wait=False)
        agent.until(lambda scrape: scrape.findings() == [hung(0), hung(3)]
                    and temperatures(scrape) == [None, 52, 52, None])
        self.recover(agent)

    def test_all_gpus_hung_is_one_finding_and_no_old_reading_is_served(self):
        agent = self.start()
        self.machine.play(HANG)
        scrape = agent.until_findings("node gpu-lost/driver-hung critical reboot-node")
        self.assertEqual((temperatures(scrape), is_up(scrape, "nvml"), agent.get("/health")), ([None] * 4, 0, "OK"))
        self.recover(agent)

    def test_a_start_of_nvml_that_hangs_is_unknown_and_stops_no_exit(self):
        self.machine.play("nvmlInit_v2 = hang")
        agent = self.start(wait=False)
        scrape = agent.until_findings("node driver/no-answer info none")
        self.assertEqual(scrape.value("gpuvigil_node_status", status="unknown"), 1)
        self.assertEqual(agent.stop(), 0)

    def test_a_slow_start_of_nvml_is_given_its_time(self):
        self.machine.play("nvmlInit_v2 = sleep 1500")
        self.assertEqual(self.machine.start("-c", 10).scrape().value("gpuvigil_helper_starts_total"), 1)

    def test_a_pause_of_all_our_processes_hangs_no_gpu(self):
        self.machine.play("gpus = 1\nnvmlDeviceGetPowerUsage = sleep 200")
        agent = self.machine.start("--timeout", 2)
        paused = [*agent.helpers(), agent.process.pid]
        for _ in range(2):
            for pid in paused:
                os.kill(pid, signal.SIGSTOP)
            time.sleep(2.5)
            for pid in reversed(paused):
                os.kill(pid, signal.SIGCONT)
            agent.after_samples(10)
        self.assertNotIn("hangs", agent.log())

    def test_a_slow_neighbour_in_the_same_function_hides_no_hang(self):
        agent = self.machine.start("--timeout", 2)
        self.machine.play("[2]\nnvmlDeviceGetUtilizationRates = sleep 500\n[3]\nnvmlDeviceGetUtilizationRates = hang")
        agent.until(lambda scrape: "3 gpu-lost/hung critical reboot-node" in scrape.findings())

    def test_a_driver_that_proved_merely_slow_is_not_split_again(self):
        agent = self.machine.start("--timeout", 8)
        before = agent.scrape().value("gpuvigil_helper_starts_total")
        stall = "one_lock = yes\n[2]\nnvmlDeviceGetPowerUsage = hang"
        self.machine.play(stall)
        agent.until(lambda scrape: scrape.value("gpuvigil_helper_starts_total") == before + 2, "the split")
        self.machine.play()
        agent.until(lambda scrape: scrape.value("gpuvigil_helper_starts_total") == before + 3, "one helper again")
        agent.after_samples(10)
        self.machine.play(stall)
        agent.after_samples(60)
        self.machine.play()
        self.assertEqual(agent.after_samples(10).value("gpuvigil_helper_starts_total"), before + 3)


if __name__ == "__main__":
    unittest.main()
