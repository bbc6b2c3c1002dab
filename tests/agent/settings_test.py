"""Wrong settings stop the start, and leave a running agent as it is."""

import signal
import socket
import unittest

from case import AT_ONCE, HOT, TEMPERATURE, Case, is_up, slowed

ONE_COUNTER = f"{TEMPERATURE}, gauge, Temperature.\n"


class Starting(Case):
    def test_a_wrong_configuration_stops_it_with_line_and_reason(self):
        for line, reason in (("lasting_secs = 5", "unknown key"), ('lasting_seconds = "5s"', "must be a number"),
                             ("lasting_seconds 5", "expected '='")):
            config = self.machine.write("wrong.toml", f"# Ours\n[thresholds]\n{line}\n")
            self.assertRegex(self.refused_start("--config", config), f"wrong.toml:3: .*{reason}")

    def test_wrong_counters_stop_it_with_line_and_reason(self):
        for line, reason in (("DCGM_FI_DEV_GPU_TMP, gauge, T.", "spelling"), ("DCGM_FI_DEV_FB_USED, gauge", "3 col")):
            counters = self.machine.write("wrong.csv", f"{ONE_COUNTER}\n{line}\n")
            self.assertRegex(self.refused_start("-f", counters), f"wrong.csv:3: .*{reason}")

    def test_a_missing_file_stops_it(self):
        for flag in ("-f", "--config"):
            self.assertIn("absent: cannot read", self.refused_start(flag, self.machine.folder / "absent"))

    def test_a_second_agent_on_the_directory_stops_and_leaves_the_first_alone(self):
        self.machine.start()
        self.assertIn("another agent is running", self.refused_start())
        self.command("agent", "reload")

    def test_a_port_in_use_stops_it(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            address = f"127.0.0.1:{taken.getsockname()[1]}"
            self.assertIn(f"cannot listen on {address}: address already in use",
                          self.refusal("agent", "-a", address, "--host-root", self.machine.root))


class Reloading(Case):
    def test_the_old_settings_stay_in_force_until_the_files_are_right(self):
        counters = self.machine.write("counters.csv", ONE_COUNTER)
        agent = self.machine.start("-f", counters, thresholds=AT_ONCE)
        self.machine.write("config.toml", "[thresholds]\nlasting_seconds = 3600\nnonsense = 1\n")
        agent.until(lambda scrape: is_up(scrape, "configuration") == 0)
        self.until_logged(agent, "config.toml:3: ")
        self.assertRegex(self.refusal("agent", "reload"), "config.toml:3: .*old settings stay")
        self.machine.play(f"[1]\n{HOT}")
        agent.until_findings(slowed(1))

        self.machine.write("counters.csv", "DCGM_FI_DEV_FB_USED, gauge, Used.\nnonsense\n")
        self.machine.write("config.toml", "")
        self.assertIn("counters.csv:2: ", self.refusal("agent", "reload"))
        self.machine.play(f"[2]\n{HOT}")
        scrape = agent.until_findings(slowed(2))
        self.assertEqual((scrape.value(TEMPERATURE, gpu=0), scrape.labels("DCGM_FI_DEV_FB_USED")), (61, []))

        self.machine.write("counters.csv", "DCGM_FI_DEV_FB_USED, gauge, Used.\n")
        scrape = agent.until(lambda scrape: is_up(scrape, "configuration") == 1)
        self.assertEqual((scrape.labels(TEMPERATURE), scrape.value("DCGM_FI_DEV_FB_USED", gpu=0)), ([], 70471))

    def test_a_hangup_reloads_at_once(self):
        counters = self.machine.write("counters.csv", ONE_COUNTER)
        agent = self.machine.start("-f", counters, "-c", 3_600_000)
        self.machine.write("counters.csv", "nonsense\n")
        agent.process.send_signal(signal.SIGHUP)
        self.assertEqual(agent.until(lambda scrape: is_up(scrape, "configuration") == 0).value(TEMPERATURE, gpu=0), 61)
        self.until_logged(agent, "counters.csv:1: ")
        self.machine.write("counters.csv", "dcgm_gpu_temp, gauge, Temperature.\n")
        agent.process.send_signal(signal.SIGHUP)
        agent.until(lambda scrape: scrape.value("dcgm_gpu_temp", gpu=0) == 61)


if __name__ == "__main__":
    unittest.main()
