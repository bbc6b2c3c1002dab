"""compare-exporter, against made-up scrapes of a dcgm-exporter."""

import json
import unittest

from case import TEMPERATURE, Case
from machine import address, uuid

METRICS = {TEMPERATURE: ("gauge", "62"), "DCGM_FI_DEV_POWER_USAGE": ("gauge", "680.100000"),
           "DCGM_FI_DEV_PCIE_REPLAY_COUNTER": ("counter", "120"), "DCGM_FI_PROF_DRAM_ACTIVE": ("gauge", "0.400000")}


def scrape_of(metrics=METRICS, gpus=8):
    text = "# TYPE go_goroutines gauge\ngo_goroutines 12\n"
    for name, (kind, value) in metrics.items():
        text += f"# HELP {name} Their words.\n# TYPE {name} {kind}\n"
        for gpu in range(gpus):
            text += (f'{name}{{gpu="{gpu}",UUID="{uuid(gpu)}",pci_bus_id="0000{address(gpu).upper()}",'
                     f'device="nvidia{gpu}",modelName="NVIDIA H100 80GB HBM3",Hostname="node-7",'
                     f'DCGM_FI_DRIVER_VERSION="580.105.08"}} {value}\n')
    return text


class CompareExporter(Case):
    def setUp(self):
        super().setUp()
        self.machine.environment["NODE_NAME"] = "node-7"

    def compare(self, source, *arguments):
        return self.machine.run("compare-exporter", source, "--host-root", self.machine.root, *arguments)

    def differences(self, text, *arguments):
        result = self.compare(self.exporter(text).url, "--json", *arguments)
        report = json.loads(result.stdout)
        self.assertEqual((result.returncode, report["same"]), (1, False) if report["differences"] else (0, True))
        return report["differences"]

    def test_values_that_merely_waver_are_the_same(self):
        result = self.compare(self.exporter(scrape_of()).url.removesuffix("/metrics"))
        self.assertEqual(result.returncode, 0, result)
        self.assertIn("SAME: 32 of the exporter's 32 series", result.stdout)
        self.assertIn("DCGM_FI_DEV_FB_USED", result.stdout)

    def test_a_saved_scrape_of_the_agent_is_the_same(self):
        for scenario in ("h100", "h100-mig"):
            self.use(scenario)
            scrape = self.machine.start().until(lambda scrape: scrape.labels("DCGM_FI_PROF_SM_ACTIVE")
                                                and scrape.labels("DCGM_EXP_P2P_STATUS"))
            result = self.compare(self.machine.write("saved.prom", scrape.text))
            self.assertEqual(result.returncode, 0, result.stdout)

    def test_each_kind_of_difference_is_listed_once(self):
        theirs = scrape_of(METRICS | {"DCGM_FI_DEV_CPU_UTIL_TOTAL": ("gauge", "1"), TEMPERATURE: ("gauge", "80"),
                                      "DCGM_FI_DEV_PCIE_REPLAY_COUNTER": ("gauge", "120")}, gpus=9)
        found = self.differences(theirs.replace("Hostname=", 'rack="r1",Hostname='))
        self.assertEqual([(each["kind"], each["metric"], each["series"]) for each in found], [
            ("metric", "DCGM_FI_DEV_CPU_UTIL_TOTAL", 9), ("series", None, 4),
            ("type", "DCGM_FI_DEV_PCIE_REPLAY_COUNTER", 9), ("label", None, 32), ("value", TEMPERATURE, 8)])

    def test_events_that_only_the_exporter_has_seen_are_no_difference(self):
        scrape = self.machine.start().until(lambda scrape: 'clock_event="power_cap"' in scrape.text)
        self.machine.play("clock_reasons = 0")
        counts = "".join(line for line in scrape.text.splitlines(True) if "DCGM_EXP_CLOCK_EVENTS_COUNT" in line)
        self.assertEqual(self.differences(counts), [])
        saved = self.machine.write("counts.prom", counts)
        report = json.loads(self.compare(saved, "--json").stdout)
        self.assertEqual((report["matching_series"], report["uncompared_series"]), (0, report["series"]))
        self.assertIn(f"The values of {report['series']} more are not compared", self.compare(saved).stdout)
        (found,) = self.differences(counts.replace(uuid(3), uuid(9)))
        self.assertEqual(found["kind"], "series")

    def test_the_remedy_for_a_label_works(self):
        theirs = scrape_of().replace("Hostname=", "hostname=")
        self.assertIn("--hostname-label hostname", str(self.differences(theirs)))
        self.assertEqual(self.differences(theirs, "--hostname-label", "hostname"), [])

    def test_the_remedy_for_a_metric_works(self):
        theirs = scrape_of({"DCGM_FI_DEV_FB_TOTAL": ("gauge", "81559")})
        self.assertIn("-f", self.differences(theirs)[0]["remedy"])
        counters = self.machine.write("c.csv", "DCGM_FI_DEV_FB_TOTAL, gauge, T.\nDCGM_FI_DRIVER_VERSION, label, D.\n")
        self.assertEqual(self.differences(theirs, "-f", counters), [])

    def test_profiling_fields_before_hopper_can_be_merged(self):
        self.machine.play("gpm = none")
        self.assertIn("--merge-from", self.differences(scrape_of())[0]["remedy"])
        self.assertEqual(self.differences(scrape_of(), "--merge-from", self.exporter(scrape_of()).url), [])

    def test_a_value_in_another_unit_differs(self):
        found = self.differences(scrape_of({"DCGM_FI_PROF_DRAM_ACTIVE": ("gauge", "41"),
                                            "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION": ("counter", "9000000")}))
        self.assertEqual([each["kind"] for each in found], ["value", "value"])

    def test_the_exporters_escapes_stay_text(self):
        result = self.compare(self.exporter(scrape_of().replace("node-7", "\x1b[2Jnode")).url)
        self.assertEqual(result.returncode, 1)
        self.assertIn("DIFFERENT", result.stdout)
        self.assertNotIn("\x1b", result.stdout)

    def test_what_cannot_be_compared_says_why(self):
        def complaint(source):
            return self.refusal("compare-exporter", source, "--host-root", self.machine.root)
        exporter = self.exporter("<html>Welcome</html>")
        self.assertIn("no DCGM metric", complaint(exporter.url))
        self.assertIn("status 404", complaint(exporter.url + "/other"))
        self.assertIn("no such file", complaint(self.machine.folder / "absent.prom"))
        exporter.text = scrape_of()
        self.machine.play("driver = none")
        self.assertIn("GPUs cannot be read", complaint(exporter.url))
        exporter.close()
        self.assertIn("cannot be scraped", complaint(exporter.url))


if __name__ == "__main__":
    unittest.main()
