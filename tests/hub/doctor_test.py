"""gpuvigil doctor and gpuvigil config, on simulated nodes and real hubs."""

import email.utils
import http.server
import json
import os
import socket
import subprocess
import threading
import time
import unittest

from fleet import BRISK, FleetCase
from loopback import certify
from machine import BUILD, address

TOPICS = ["configuration", "driver", "permissions", "kernel-log", "agent", "scheduler", "hub", "clock"]


def tls_settings(folder, days):
    certify(folder / "hub.crt", "-days", str(days), "-addext", "subjectAltName=IP:127.0.0.1")
    return f'tls_certificate = "{folder}/hub.crt"\ntls_key = "{folder}/hub.key"\n'


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Doctor(FleetCase):
    def setUp(self):
        self.machine = self.new_machine()
        self.config = self.machine.write("site.toml", "")

    def run_doctor(self, *arguments, **environment):
        return self.machine.run("doctor", "--host-root", self.machine.root, "--config", self.config, *arguments,
                                environment=environment)

    def ask(self, topic, *arguments, **environment):
        """Each answer on the topic, as "status: summary / steps"."""
        done = self.run_doctor("--json", *arguments, **environment)
        result = json.loads(done.stdout)
        self.assertEqual(list(dict.fromkeys(each["name"] for each in result["checks"])), TOPICS)
        worst = max(["ok", "warning", "critical"].index(each["status"].replace("skipped", "ok"))
                    for each in result["checks"])
        self.assertEqual(done.returncode, worst)
        self.assertEqual([each for each in result["checks"]
                          if each["status"] in ("warning", "critical") and not each["next_steps"]], [])
        return "\n".join(f"{each['status']}: {each['summary']} / {each['next_steps']}"
                         for each in result["checks"] if each["name"] == topic)

    def test_a_node_that_reports_to_its_hub_has_nothing_to_mend(self):
        if os.geteuid() != 0:
            self.skipTest("any other user than root gets a warning")
        hub = self.new_hub().start()
        self.machine.process(4242, "python3")
        agent = self.machine.start("-c", 1000, "--hub", hub.url, environment={"GPUVIGIL_TOKEN": hub.token("join")})
        agent.until(lambda scrape: hub.list("gpus") and not [
            labels for name, labels, value in scrape.samples if name == "gpuvigil_collector_up" and not value])
        done = self.run_doctor("--hub", hub.url, GPUVIGIL_TOKEN=hub.admin)
        self.assertEqual(done.returncode, 0, done.stdout)
        for line in ("ok        driver         Driver 580.105.08 answers for 8 GPUs.", "The agent follows it.",
                     "It takes the agent's reports.", "It agrees with the hub's.", "Nothing in the set-up needs"):
            self.assertIn(line, done.stdout)

    def test_a_driver_that_does_not_work_comes_with_its_remedy(self):
        self.machine.play("nvmlInit_v2 = error 9\nnvmlInitWithFlags = error 9")
        self.assertRegex(self.ask("driver"), "^critical: .* is not loaded .*sudo modprobe nvidia")
        self.machine.play("[3]\nevery_call = error 15")
        self.assertRegex(self.ask("driver"), "^critical: .* cannot read 1 of 8 GPUs .*gpuvigil check")

    def test_no_driver_is_a_fault_only_where_there_is_a_card(self):
        self.machine.remove_driver()
        for topic in ("driver", "permissions", "kernel-log", "agent", "scheduler", "hub"):
            self.assertRegex(self.ask(topic), "^skipped: ")
        for name, text in (("vendor", "0x10de"), ("class", "0x030200")):
            self.machine.write(f"root/sys/bus/pci/devices/{address(0)}/{name}", text + "\n")
        self.assertRegex(self.ask("driver"), "^critical: No NVIDIA driver was found.*Install the NVIDIA driver")

    def test_refused_readings_and_a_useless_data_directory_are_told(self):
        self.machine.play("nvmlDeviceGetPowerUsage = error 4")
        self.machine.write("data", "a file")
        self.assertRegex(self.ask("permissions"), "^warning: .*refuses some readings.* could not keep its state in")

    def test_the_kernel_log_is_judged_as_the_agent_has_it_if_one_runs(self):
        self.assertRegex(self.ask("kernel-log"), "^ok: It can be read")
        (self.machine.root / "dev/kmsg").unlink()
        self.assertRegex(self.ask("kernel-log"), "^warning: .*dev/kmsg cannot be read.*CAP_SYSLOG")
        self.machine.start("--kernel-log", self.machine.write("kern.log", ""))
        self.assertRegex(self.ask("kernel-log"), "^ok: The agent follows it")

    def test_an_absent_agent_and_a_collector_that_is_down_are_told(self):
        self.assertRegex(self.ask("agent"), "^warning: None answers in .*systemctl enable --now gpuvigil-agent")
        agent = self.machine.start()
        self.machine.write("config.toml", "[nonsense]\n")
        agent.until(lambda scrape: scrape.value("gpuvigil_collector_up", collector="configuration") == 0)
        self.assertRegex(self.ask("agent"), '^warning: It runs, and lacks configuration: .*unknown key "nonsense"')

    def test_a_node_that_may_be_reset_needs_its_probe(self):
        self.machine.start()
        self.config.write_text('[agent]\nallow_reset = true\nprobe = "/absent"\n')
        self.assertRegex(self.ask("agent"), "^warning: It may reset or reboot, and could not .*/absent")
        self.config.write_text(f'[agent]\nallow_reset = true\nprobe = "{BUILD}/fake_probe/gpuvigil-probe"\n')
        self.assertNotIn("could not", self.ask("agent"))

    def test_a_bad_configuration_is_told_and_the_rest_is_still_asked(self):
        self.config.write_text("[hub]\nlisten = 9470\n")
        self.assertRegex(self.ask("configuration"), "^critical: .*site.toml:2: listen must be text")
        self.assertRegex(self.ask("driver"), "^ok: ")

    def test_the_files_that_only_a_hub_reads_are_tried_on_its_machine_alone(self):
        cases = [('[[scrape]]\ntargets = ["gpu-1"]\nca_file = "/absent"', "critical"),
                 ('[[alerts]]\nkind = "webhook"\nurl = "https://a"\nca_file = "/absent"', "critical"),
                 ('[history]\nremote_write = "https://a"\nca_file = "/absent"', "critical"),
                 ('[[scrape]]\nfiles = ["/absent"]', "warning")]
        self.config.write_text(cases[0][0])
        self.assertRegex(self.ask("configuration"), "^ok: ")
        self.machine.remove_driver()
        for text, status in cases:
            self.config.write_text(text)
            self.assertRegex(self.ask("configuration"), f"^{status}: .*/absent")

    def test_schedulers_are_read_as_the_hub_would(self):
        self.machine.remove_driver()
        self.config.write_text(f'[[slurm]]\nprograms = "{self.machine.folder}/bin"\n'
                               f'[[kubernetes]]\ncluster = "serve"\nurl = "http://127.0.0.1:{closed_port()}"\n')
        self.assertRegex(self.ask("scheduler"), "^critical: Kubernetes of the cluster serve cannot be read: .*refused.*"
                                                "\ncritical: Slurm of the cluster default cannot be read: cannot run")
        for program in ("sinfo", "squeue", "scontrol"):
            self.machine.write(f"bin/{program}", "#!/bin/sh\n").chmod(0o755)
        self.assertRegex(self.ask("scheduler"), "\nok: Slurm of the cluster default lists 0 nodes")

    def test_a_hub_that_is_away_untrusted_or_refuses_the_token_is_told_apart(self):
        hub = self.new_hub()
        hub.write("hub.toml", BRISK + tls_settings(hub.folder, 90))
        hub.start()
        trusting = ["--hub", hub.url, "--ca-file", hub.folder / "hub.crt"]
        self.assertRegex(self.ask("hub", "--hub", f"127.0.0.1:{closed_port()}"), "^critical: .*refused")
        self.assertRegex(self.ask("hub", "--hub", hub.url), "^critical: .*certificate.*--ca-file")
        self.assertRegex(self.ask("hub", *trusting, GPUVIGIL_TOKEN="gv_wrong"), "^ok: .*\ncritical: It refuses the tok")
        self.assertRegex(self.ask("hub", *trusting, GPUVIGIL_TOKEN=hub.token("join")), "\nok: It knows the token")

    def test_a_hub_is_not_called_well_before_it_has_read_its_scheduler(self):
        hub = self.new_hub()
        with socket.create_server(("127.0.0.1", 0)) as mute:
            hub.write("hub.toml", f'{BRISK}[[kubernetes]]\nurl = "http://127.0.0.1:{mute.getsockname()[1]}"\n')
            hub.start()
            self.assertRegex(self.ask("hub", "--hub", hub.url, GPUVIGIL_TOKEN=hub.admin),
                             "\nwarning: It (has not read its scheduler yet|says: Kubernetes .* cannot be read)")

    def test_the_systems_authorities_are_found_where_rhel_keeps_them(self):
        hub = self.new_hub()
        hub.write("hub.toml", BRISK + tls_settings(hub.folder, 90))
        hub.start()
        script = ('mount -t tmpfs none /etc && mkdir -p /etc/pki/tls/certs && cp hub.crt "/etc/pki/tls/certs/$1" && '
                  'exec "$0" nodes')
        for name, status in ("ca-bundle.crt", 0), ("other.crt", 3):
            run = subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-c", script, BUILD / "gpuvigil",
                                  name], cwd=hub.folder, capture_output=True, text=True,
                                 env={"PATH": os.defpath, "GPUVIGIL_HUB": hub.url, "GPUVIGIL_TOKEN": hub.admin})
            self.assertEqual((run.returncode, "certificate" in run.stderr), (status, status != 0), run.stderr)

    def test_on_its_own_machine_a_hub_is_found_by_its_configuration(self):
        hub = self.new_hub(data=self.machine.data)
        hub.write("hub.toml", BRISK + tls_settings(hub.folder, 90))
        hub.start()
        self.config.write_text(hub.config.read_text() + f'public_url = "{hub.url}"\n')
        self.assertRegex(self.ask("hub"), f"^ok: Its certificate holds.*\nok: {hub.url} answers.*\nskipped: .*a token")
        self.config.write_text(hub.config.read_text())
        self.assertRegex(self.ask("hub"), "\nskipped: .*set public_url")
        self.config.write_text(hub.config.read_text() + f'public_url = "{hub.url.replace("127.0.0.1", "localhost")}"')
        self.assertNotIn("self-signed", self.ask("hub"))
        self.config.write_text(f'[hub]\nlisten = "{hub.url.removeprefix("https://")}"')
        self.assertRegex(self.ask("hub"), "^critical: .*If it has TLS")

    def test_an_agent_that_cannot_join_says_why(self):
        agent = self.new_hub().start().start_agent(self.machine, "node1", token="gv_wrong")
        agent.until(lambda scrape: "token" in agent.log())
        self.assertRegex(self.ask("hub"), "^critical: The agent cannot report: .*token")

    def test_a_certificate_near_its_end_is_a_warning(self):
        self.machine.remove_driver()
        self.config.write_text("[hub]\n" + tls_settings(self.machine.folder, 10))
        self.assertRegex(self.ask("hub"), "^warning: Its certificate ends in (9|10) days.*reload gpuvigil-hub")
        tls_settings(self.machine.folder, 90)
        self.assertRegex(self.ask("hub"), "^ok: Its certificate holds for another (89|90) days")
        (self.machine.folder / "hub.key").unlink()
        self.assertRegex(self.ask("hub"), "^critical: .*hub.key is not the PEM key")

    def test_an_authority_that_cannot_be_read_is_named_with_its_flag(self):
        self.assertRegex(self.ask("hub", "--hub", f"https://127.0.0.1:{closed_port()}", "--ca-file", "absent.pem"),
                         "^critical: .*absent.pem.* / .*--ca-file")

    def test_the_clock_is_held_against_the_hubs(self):
        class Late(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response_only(200)
                self.send_header("Date", email.utils.formatdate(time.time() - 7300, usegmt=True))
                self.send_header("Content-Length", "0")
                self.end_headers()

        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Late))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        self.assertRegex(self.ask("clock", "--hub", f"127.0.0.1:{server.server_port}", TZ="Asia/Tokyo"),
                         "^warning: It is 2 h ahead of the hub's.*timedatectl set-ntp true")


class ConfigCheck(unittest.TestCase):
    def check(self, text, *arguments):
        return subprocess.run([BUILD / "gpuvigil", "config", "check", "-", *arguments], input=text, text=True,
                              capture_output=True)

    def test_a_valid_file_is_read_back_and_needs_none_of_the_files_that_it_names(self):
        done = self.check('[agent]\nallow_reset = true\n[hub]\ntls_certificate = "/absent"\ntls_key = "/absent"\n'
                          '[[scrape]]\nfiles = ["/absent"]\nca_file = "/absent"\n'
                          '[[slurm]]\ncluster = "train"\n[[repair]]\ncluster = "train"\nmode = "auto"\n')
        self.assertEqual((done.returncode, done.stdout.splitlines()), (0, [
            "Standard input is valid", "  An agent lets its hub: run diagnostics, reset a GPU.",
            "  A hub listens on 127.0.0.1:9470, with TLS, with 0 alert routes and 0 pools.",
            "  It reads Slurm for the cluster train.", "  Its repairs in the cluster train have the mode auto."]))
        self.assertEqual(self.check("[agent]\nallow_diag = false\n").stdout.splitlines()[1:],
                         ["  An agent lets its hub: only save evidence."])

    def test_settings_that_cannot_work_together_are_warnings(self):
        for text, warning in [('[[slurm]]\n[[repair]]\ncluster = "train"\nmode = "approve"', 'cluster = "train"'),
                              ('[pools.a]\nselect = {partition = "gpu"}', "only a scheduler knows"),
                              ('[projects.vision]\n[pools.a]\nproject = "vison"\nselect = {nodes = "a"}', "vison"),
                              ("[agent]\nallow_diag = false\nallow_reboot = true", "no repair can return")]:
            done = self.check(text, "--json")
            (found,) = json.loads(done.stdout)["warnings"]
            self.assertEqual(done.returncode, 1, text)
            self.assertIn(warning, found)

    def test_a_project_that_is_left_to_the_page_is_read_back(self):
        done = self.check('[pools.a]\nproject = "vision"\nselect = {nodes = "a"}')
        self.assertEqual(done.returncode, 0)
        self.assertIn("It defines no project, so an admin must make vision in the page.", done.stdout)

    def test_what_no_hub_starts_with_is_not_valid(self):
        for text, cause in [('[hub]\nlisten = "9470"', "no hub can listen"), ('[hub]\ntls_key = "k"', "needs both"),
                            ('[history]\nremote_write = "http://a"\nheaders = {Host = "b"}', "cannot set Host"),
                            ('[history]\nremote_write = "http://a"\nremote_query = "http://a/?b"', "parameters"),
                            ('[history]\nremote_write = "http://a?b"', "write it as http://HOST:PORT/PATH"),
                            ('[history]\nremote_query = "http://a"', "needs remote_write"),
                            ("[history]\nraw_days = -1", "raw_days"),
                            ('[[alerts]]\nkind = "slack"\nurl = "http://a"\nrepeat_seconds = nan', "repeat_seconds"),
                            ("[history]\nmost_mib = 0.5", "most_mib")]:
            done = self.check(text)
            self.assertEqual((done.returncode, done.stdout), (3, ""), text)
            self.assertIn(cause, done.stderr)

    def test_no_header_can_break_a_request(self):
        for start in ('[history]\nremote_write = "http://a"\nheaders', '[[repair]]\nmode = "auto"\nticket_headers',
                      '[[alerts]]\nkind = "webhook"\nheaders'):
            for header, cause in [(r'{A = "secret\r\nB: c"}', "one line"), (r'{A = "secret\u007f"}', "control"),
                                  ('{"A: secret" = "b"}', "may have only")]:
                done = self.check(f"{start} = {header}")
                self.assertEqual(done.returncode, 3, done)
                self.assertRegex(done.stderr, f":3: a header.*{cause}")
                self.assertNotIn("secret", done.stderr)

    def test_a_mistake_names_its_line(self):
        done = self.check('[[repair]]\nmode = "automatic"\n')
        self.assertEqual((done.returncode, done.stdout), (3, ""))
        self.assertIn(":2: the mode must be one of: dry-run, approve, auto", done.stderr)

    def test_the_example_is_valid(self):
        example = subprocess.run([BUILD / "gpuvigil", "config", "example"], capture_output=True, text=True, check=True)
        self.assertIn('\n#mode = "dry-run"\n', example.stdout)
        self.assertEqual(self.check(example.stdout).returncode, 0)


if __name__ == "__main__":
    unittest.main()
