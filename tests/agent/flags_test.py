"""dcgm-exporter's flags, environment variables and counters file."""

import re
import socket
import unittest
from pathlib import Path

from case import TEMPERATURE, Case, is_up
from machine import uuid


def dcgm_names(scrape):
    return {name for name, _, _ in scrape.samples if not name.startswith("gpuvigil_")}


class Counters(Case):
    def test_old_new_and_1x_names_are_served_as_the_file_writes_them(self):
        values = {"DCGM_FI_DEV_GPU_TEMP": 61, "DCGM_FI_DEV_GPU_TEMP_CELSIUS": 61, "dcgm_gpu_temp": 61,
                  "DCGM_FI_DEV_BOARD_POWER_WATTS": 688.5, "dcgm_power_usage": 688.5, "dcgm_gpu_utilization": 100,
                  "DCGM_FI_DEV_GPU_UTIL_RATIO": 100, "DCGM_FI_PROF_SM_UTIL_RATIO": 0.93,
                  "DCGM_FI_DEV_POWER_MGMT_LIMIT": 700, "DCGM_FI_DEV_BOARD_POWER_LIMIT_REQUESTED_WATTS": 700,
                  "DCGM_FI_DEV_ROW_REMAP_UNCORRECTABLE_TOTAL": 2, "DCGM_FI_DEV_POWER_VIOLATION": 5e9}
        counters = self.machine.write("c.csv", "".join(f"{name} , gauge, Our words.\n" for name in values)
                                      + "# A comment, of sorts\nDCGM_FI_SYSTEM_DRIVER_VERSION, label, Driver.\n")
        scrape = self.machine.start("-f", counters).until(lambda scrape: dcgm_names(scrape) == set(values))
        self.assertEqual({name: scrape.value(name, gpu=0, DCGM_FI_SYSTEM_DRIVER_VERSION="580.105.08")
                          for name in values}, values)
        self.assertIn("# HELP dcgm_gpu_temp Our words.\n# TYPE dcgm_gpu_temp gauge\n", scrape.text)

    def test_an_unsupported_field_is_named_and_left_out(self):
        counters = self.machine.write("c.csv", f"{TEMPERATURE}, gauge, T.\nDCGM_FI_DEV_CPU_UTIL_TOTAL, gauge, U.\n")
        agent = self.machine.start("-f", counters)
        self.assertIn("c.csv:2: DCGM_FI_DEV_CPU_UTIL_TOTAL is not supported", agent.log())
        self.assertEqual(dcgm_names(agent.scrape()), {TEMPERATURE})

    def test_the_exporters_usual_file_is_found(self):
        self.machine.write("root/etc/dcgm-exporter/default-counters.csv", f"{TEMPERATURE}, gauge, T.\n")
        agent = self.machine.start()
        self.assertEqual(dcgm_names(agent.scrape()), {TEMPERATURE})
        self.assertIn("default-counters.csv", agent.log())


class Flags(Case):
    def series(self, *arguments, **environment):
        agent = self.machine.start(*arguments, environment=environment)
        labels = agent.scrape().labels(TEMPERATURE)
        self.assertEqual(agent.stop(), 0)
        return labels

    def devices(self, *arguments, **environment):
        return [(each["gpu"], each.get("GPU_I_ID")) for each in self.series(*arguments, **environment)]

    def test_devices_choose_the_dcgm_series_alone(self):
        scrape = self.machine.start("-d", "g:0,2-4").scrape()
        self.assertEqual([each["gpu"] for each in scrape.labels(TEMPERATURE)], ["0", "2", "3", "4"])
        self.assertEqual(len(scrape.labels("gpuvigil_gpu_info")), 8)

    def test_devices_choose_between_gpus_and_instances(self):
        self.use("h100-mig")
        self.machine.play("[1]\nmig_mode = 0 0")
        self.assertEqual(self.devices("-d", "f"), [("0", "1"), ("0", "2"), ("1", None)])
        self.assertEqual(self.devices("-d", "g"), [("0", None), ("1", None)])
        self.assertEqual(self.devices("-d", "i"), [("0", "1"), ("0", "2")])

    def test_the_host_label_has_either_name_or_none(self):
        def host(*arguments, **environment):
            return {key: text for key, text in self.series(*arguments, **environment)[0].items() if "ostname" in key}
        self.assertEqual(host("--hostname-label", "hostname"), {"hostname": socket.gethostname()})
        self.assertEqual(host(NODE_NAME="node-7"), {"Hostname": "node-7"})
        self.assertEqual(host("-n"), {})
        self.assertEqual(host(DCGM_EXPORTER_NO_HOSTNAME="true"), {})
        self.assertEqual(host("--no-hostname=false", DCGM_EXPORTER_NO_HOSTNAME="true"),
                         {"Hostname": socket.gethostname()})

    def test_the_old_namespace_and_dashes_in_the_model(self):
        labels = self.series("-o", "--replace-blanks-in-model-name")[0]
        self.assertEqual((labels["uuid"], labels.get("UUID"), labels["modelName"]),
                         (uuid(0), None, "NVIDIA-H100-80GB-HBM3"))

    def test_variables_stand_in_for_flags_and_flags_win(self):
        counters = self.machine.write("c.csv", f"{TEMPERATURE}, gauge, T.\nDCGM_FI_DEV_SERIAL, label, S.\n")
        labels = self.series(DCGM_EXPORTER_COLLECTORS=str(counters), DCGM_EXPORTER_DEVICES_STR="g:5")
        self.assertEqual([each["DCGM_FI_DEV_SERIAL"] for each in labels], ["1650000000005"])
        self.assertEqual(self.devices("-d", "g:1", DCGM_EXPORTER_DEVICES_STR="g:5"), [("1", None)])

    def test_flags_may_be_written_as_go_takes_them(self):
        counters = self.machine.write("c.csv", f"{TEMPERATURE}, gauge, T.\n")
        labels = self.series(f"-f={counters}", "-devices", "g:6", "-n=true", "-k=false")
        self.assertEqual([list(each.values())[0::5] for each in labels], [["6"]])

    def test_an_unsupported_flag_that_does_no_harm_says_so(self):
        log = self.machine.start("-r", "127.0.0.1:5555", environment={"KUBERNETES_ENABLE_DRA": "true"}).log()
        self.assertIn("--remote-hostengine-info is not supported", log)
        self.assertIn("KUBERNETES_ENABLE_DRA is not supported", log)

    def test_an_unsupported_flag_that_matters_stops_the_start(self):
        self.assertIn("--web-config-file is not supported", self.refused_start("--web-config-file", "web.yml"))
        self.assertIn("DCGM_EXPORTER_CONFIGMAP_DATA is not supported",
                      self.refused_start(environment={"DCGM_EXPORTER_CONFIGMAP_DATA": "ns:name"}))

    def test_a_wrong_value_stops_the_start_and_is_named(self):
        for flag, value in (("--devices", "g:4-2"), ("--collect-interval", "30s"), ("--collect-interval", "0"),
                            ("--hostname-label", "host"), ("--merge-from", "ftp://127.0.0.1:1/")):
            with self.subTest(flag=flag, value=value):
                self.assertIn(f'{flag} "{value}"', self.refused_start(flag, value))
        self.assertIn('DCGM_EXPORTER_INTERVAL "soon"',
                      self.refused_start(environment={"DCGM_EXPORTER_INTERVAL": "soon"}))
        self.assertIn("--frobnicate", self.refused_start("--frobnicate"))


class JobMapping(Case):
    def until_jobs(self, agent, expected, **wanted):
        return agent.until(lambda scrape: [each.get("hpc_job") for each in scrape.labels(TEMPERATURE, **wanted)]
                           == expected, expected)

    def test_a_series_stands_once_for_each_job_in_its_file(self):
        agent = self.machine.start("--hpc-job-mapping-dir", self.machine.folder / "jobs")
        agent.until(lambda scrape: is_up(scrape, "job_mapping") == 0)
        self.machine.write("jobs/notes", "1\n")
        jobs = self.machine.write("jobs/2", '41\n4"2\n41\n')
        self.until_jobs(agent, [None, None, "41", r'4\"2'] + [None] * 5)
        jobs.unlink()
        self.assertEqual(is_up(self.until_jobs(agent, [None] * 8), "job_mapping"), 1)

    def test_an_instance_has_a_file_of_its_own(self):
        self.use("a100-mig")
        folder = self.machine.write("jobs/1.3", "77\n").parent
        agent = self.machine.start(environment={"DCGM_HPC_JOB_MAPPING_DIR": str(folder)})
        self.until_jobs(agent, [None, None, None, None, "77", None])

    def test_devices_that_the_node_lacks_are_said(self):
        agent = self.machine.start("-d", "g:7-9", "--rbmn")
        self.until_logged(agent, "-d asks for GPUs that this node does not have, and matches 1")

    def test_the_manual_has_the_flags_of_the_help(self):
        manual = (Path(__file__).parents[2] / "docs/dcgm-exporter.md").read_text()
        table = manual.split("| Flag | Variable |")[1].split("\n\n")[0]
        helped = self.machine.run("agent", "--help").stdout.split("dcgm-exporter's flags")[1].split("Subcommands")[0]
        flags = [each.split(",") for each in re.findall(r"(?m)^  (-\S+)", helped)]
        self.assertGreater(len(flags), 10)
        self.assertCountEqual([re.findall("`(.+?)`", cell) for cell in re.findall(r"(?m)^\| (`.+?) \|", table)], flags)


if __name__ == "__main__":
    unittest.main()
