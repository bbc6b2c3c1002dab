"""The probe's patterns, verification and protocol, on simulated GPUs with planted faults."""

import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from machine import BUILD, ROOT, uuid
from served import serve

PROBE = BUILD / "fake_probe/gpuvigil-probe"
EVERY_REQUEST = ("memory device=0", "bandwidth device=0", "product device=0", "stress device=0 seconds=0.1",
                 "copy list=h>0,0>h,0>1,1>0")


class Simulated(unittest.TestCase):
    def scenario(self, keys, machine="h100"):
        file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "scenario.ini"
        file.write_text(f"include = {ROOT}/tests/fake_nvml/scenarios/{machine}.ini\n{keys}\n")
        return str(file)

    def ask(self, keys, *requests, machine="h100", visible=f"{uuid(0)},{uuid(1)}", progress=False):
        ready, *answers = serve(PROBE, *requests, progress=progress, CUDA_VISIBLE_DEVICES=visible,
                                FAKE_NVML_SCENARIO=self.scenario(keys, machine))
        self.assertEqual(ready.only("protocol", "backend"), ("ready", "1", "simulated"))
        return answers

    def test_a_sound_gpu_has_no_errors_and_its_exact_figures(self):
        answers = self.ask("", *EVERY_REQUEST)
        self.assertEqual({(answer["errors"], answer.get("text")) for answer in answers}, {("0", None)})
        memory, bandwidth, product, stress, *copies, _ = answers
        self.assertGreater(int(memory["tested_bytes"]), 0.98 * int(memory["free_bytes"]))
        self.assertEqual(bandwidth.only("gbps", "nominal_gbps"), ("done", "2900", "3350"))
        self.assertEqual(product.only("tflops", "peak_tflops", "kernel"), ("done", "600", "989", "fast"))
        self.assertEqual(stress.only("tflops", "gbps"), ("done", "600", "2900"))
        self.assertEqual([copy.only("from", "to", "gbps")[1:] for copy in copies],
                         [("h", "0", "52"), ("0", "h", "52"), ("0", "1", "370"), ("1", "0", "370")])

    def test_a_stuck_bit_is_found_once_in_each_pair_of_patterns(self):
        for offset in (0, 0x300008, 0x3f0ff8):
            keys = f"[0]\nprobe_fault = stuck-bit\nprobe_fault_offset = {offset}"
            sick, sound = self.ask(keys, "memory device=0", "memory device=1")
            self.assertEqual((sick["errors"], sound["errors"]), ("7", "0"))
            self.assertEqual(sick["text"], f"offset {offset:#x}, pattern own address: "
                                           f"expected {offset:#018x}, found {offset | 1 << 37:#018x}")

    def test_an_aliased_address_shows_the_other_address(self):
        [done] = self.ask("probe_fault = aliased-address", "memory device=0")
        # A walking bit is the same in both pages. The other six patterns differ in every word.
        self.assertEqual(int(done["errors"]), 6 * 512)
        self.assertRegex(done["text"], "^offset 0x100000, pattern own address: expected 0x0+100000, found 0x0+300000$")

    def test_bandwidth_and_stress_verify_their_memory(self):
        for request, offset, where in (("bandwidth device=0", 0x40000, "copied within the GPU"),
                                       ("stress device=0 seconds=0.5", 0x20000, "memory under load")):
            [done] = self.ask(f"probe_fault = stuck-bit\nprobe_fault_offset = {offset}", request)
            self.assertIn(where, done["text"])

    def test_memory_that_cannot_be_had_is_not_counted(self):
        [half] = self.ask("probe_tested_share = 0.5", "memory device=0")
        self.assertEqual(2 * int(half["tested_bytes"]), int(half["free_bytes"]))
        self.assertEqual({answer.only("why") for answer in self.ask("probe_tested_share = 0", *EVERY_REQUEST)},
                         {("error", "out-of-memory")})

    def test_a_product_that_is_always_wrong_by_one(self):
        [done] = self.ask("probe_fault = wrong-product", "product device=0")
        self.assertEqual(done.only("errors", "kernel"), ("done", "1", "fast"))
        self.assert_one_too_many(done["text"])

    def test_a_product_that_goes_wrong_under_stress(self):
        product, stress = self.ask("probe_fault = late-wrong-product", "product device=0", "stress device=0 seconds=0")
        self.assertEqual((product["errors"], stress["errors"]), ("0", stress["rounds"]))
        self.assert_one_too_many(stress["text"])

    def assert_one_too_many(self, text):
        place, values = text.split(": expected ")
        expected, found = map(int, values.split(", found "))
        self.assertEqual((place, found - expected), ("row 5, column 7 of the product", 1))

    def test_a_product_that_is_never_written_does_not_pass_for_the_last(self):
        [done] = self.ask("probe_fault = lost-product", "product device=0")
        self.assertRegex(done["text"], "^row 0, column 0 .* found -?nan$")

    def test_a_broken_kernel_is_not_held_against_the_gpu(self):
        [done] = self.ask("probe_fault = broken-kernel", "product device=0")
        self.assertEqual(done.only("errors", "kernel", "rejected", "peak_tflops"), ("done", "0", "plain", "fast", "0"))

    def test_a_gpu_that_is_wrong_with_every_kernel(self):
        [done] = self.ask("probe_fault = wrong-everywhere", "product device=0")
        self.assertEqual(done.only("errors", "kernel"), ("done", "24", "plain"))

    def test_a_corrupt_copy_is_charged_to_its_transfer(self):
        *copies, done = self.ask("[1]\nprobe_fault = corrupt-copy", "copy list=0>1,1>0,h>1,1>h")
        self.assertEqual([copy["errors"] != "0" for copy in copies], [True, False, True, False])
        self.assertIn("copied from 0 to 1", done["text"])

    def test_routes(self):
        for route, expected in (("auto", [("direct", "370"), ("host", "24")]),
                                ("direct", [("direct", "370"), ("unsupported", None)]),
                                ("host", [("host", "24"), ("host", "24")])):
            *copies, _ = self.ask("", f"copy list=0>1,0>2 route={route}", machine="cube-mesh", visible="0,1,5")
            self.assertEqual([copy.only("route", "gbps")[1:] for copy in copies], expected)

    def test_a_slow_pair_latency_and_numa(self):
        keys = "[2]\nprobe_peer_gbps = 370 370 370 185\n[3]\nprobe_latency_us = 9"
        *copies, _ = self.ask(keys, "copy list=0>1,h>0,1>h latency=1 numa=1,-1", visible=f"{uuid(3)},{uuid(2)}")
        self.assertEqual([copy.only("gbps", "latency_us", "numa")[1:] for copy in copies],
                         [("185", "9", None), ("52", "9", "1"), ("52", "2", None)])

    def test_a_mig_instance_has_keys_of_its_own(self):
        for index, gbps in ((0, "2900"), (2, "190")):
            [done] = self.ask("probe_memory_gbps_of_9 = 190", "bandwidth device=0", machine="a100-mig",
                              visible=f"MIG-fa4e0001-0000-4000-8000-00000000000{index}")
            self.assertEqual(done.only("gbps", "nominal_gbps"), ("done", gbps, "0"))

    def test_a_mig_instance_is_found_after_a_reset(self):
        [done] = self.ask("resets = 1\nprobe_memory_gbps_of_9 = 190", "bandwidth device=0", machine="a100-mig",
                          visible="MIG-fa4e0001-0000-4000-8000-000000000012")
        self.assertEqual(done.only("gbps"), ("done", "190"))

    def test_progress_rises(self):
        for request in ("memory device=0", "product device=0 seconds=5", "copy list=0>1 seconds=5"):
            shares = [float(line["done"]) for line in self.ask("", request, progress=True) if line.word == "progress"]
            self.assertGreater(len(set(shares)), 3)
            self.assertEqual(shares, sorted(shares))
            self.assertLessEqual(shares[-1], 1)

    def test_a_bad_request_is_refused_and_the_next_is_served(self):
        for request, hint in {
            "melt device=0": "'melt' is no request", "memory": "a device from 0 to 1", "memory device=2": "not '2'",
            "memory device=-1": "not '-1'", "memory 0": "not key=value", "memory device=0 device=1": "twice",
            "stress device=0": "seconds=", "stress device=0 seconds=-1": "seconds=", "copy": "h>0,0>1",
            "product device=0 seconds=nan": "seconds=", "copy list=h>h": "two places", "copy list=0>0": "two places",
            "copy list=0>1>0": "two places", "copy list=0>9": "not '9'", "copy list=0>1 route=air": "auto, direct",
            "copy list=0>1 bytes=0": "bytes=", "copy list=h>0 numa=0": "each device", "copy list=h>0 numa=a,b": "'a'",
            "\x1b[2J" + "é" * 5000: "'?[2J??",
        }.items():
            with self.subTest(request[:40]):
                refusal, done = self.ask("", request, "", "bandwidth device=0 newer_key=1")
                self.assertEqual((refusal.only("why"), done.word), (("error", "bad-request"), "done"))
                self.assertIn(hint, refusal["text"])

    def test_planted_failures(self):
        for keys, visible, why in (("probe_start = not-ready", uuid(0), "not-ready"), ("", uuid(9), "no-device")):
            [answer] = serve(PROBE, FAKE_NVML_SCENARIO=self.scenario(keys), CUDA_VISIBLE_DEVICES=visible)
            self.assertEqual(answer.only("why"), ("unusable", why))
        self.assertEqual(self.ask("probe_memory = fault", "memory device=0")[0].only("why"), ("error", "fault"))
        crash = subprocess.run([PROBE, "serve"], input=b"memory device=0\n", capture_output=True,
                               env=os.environ | {"FAKE_NVML_SCENARIO": self.scenario("probe_memory = crash")})
        self.assertEqual(crash.returncode, -signal.SIGSEGV)

    def test_the_load_ends_when_nobody_reads_of_it(self):
        with subprocess.Popen([PROBE, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, restore_signals=False,
                              env=os.environ | {"FAKE_NVML_SCENARIO": self.scenario("")}) as probe:
            try:
                probe.stdout.readline()
                probe.stdout.close()
                probe.stdin.write(b"stress device=0 seconds=3600\n")
                probe.stdin.flush()
                self.assertEqual(probe.wait(60), 1)
            finally:
                probe.kill()


if __name__ == "__main__":
    unittest.main()
