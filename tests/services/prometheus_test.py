"""The shipped alert rules and dashboard, on a real Prometheus that scrapes real agents."""

import re
import unittest

import sandbox
from daemons import Daemons, run
from dashboard import DASHBOARD, PANELS, Dashboard
from machine import Machine
from metrics_stack import ALERTMANAGER, RULES, MetricsStack

RULE_TESTS = RULES.with_name("alerts_test.yml")
QUICK = "lasting_seconds = 0.2\nconfirm_seconds = 0.2\nno_job_seconds = 1"
NOBODY_LISTENS = "127.0.0.1:9"
ODD_JOBS = [b'quo"te', b"back\\slash\\", b"bad\xff\xc3bytes", "größe".encode(), b'x"} 1\nup{a="']
ODD_ACCOUNT = 'two\nlines "and" \\n'

# GPU 0 runs job 7. The others are busy with no job, and 1 to 4 have a fault each.
TROUBLES = """
[0]
compute_processes = 7001 30000 -1
[1]
clock_reasons = 0x20
[2]
clock_reasons = 0xE8
[3]
ecc_volatile = 2 1
remapped_rows = 0 2 1 0
[4]
remapped_rows = 0 2 0 1
"""


def add_job(machine, pid, job, account):
    """As /proc shows a process of a Slurm job on GPU 0."""
    machine.write(f"root/proc/{pid}/status", "Name:\ttrain\nPPid:\t1\nUid:\t1000\t1000\t1000\t1000\n")
    machine.write(f"root/proc/{pid}/environ", f"SLURM_JOB_ID={job}\0SLURM_JOB_GPUS=0\0SLURM_JOB_ACCOUNT={account}\0")
    machine.write(f"root/proc/{pid}/cgroup", f"0::/system.slice/slurmstepd.scope/job_{job}/step_0/user/task_0\n")


@sandbox.required
class Rules(unittest.TestCase):
    def test_promtool_accepts_them(self):
        run("promtool", "check", "rules", "--lint=all", "--lint-fatal", RULES)

    def test_their_own_tests_pass(self):
        run("promtool", "test", "rules", RULE_TESTS)

    def test_each_has_tests_and_is_in_the_manual(self):
        alerts = set(re.findall(r"- alert: (\w+)", RULES.read_text()))
        self.assertEqual(set(re.findall(r"alertname: (\w+)", RULE_TESTS.read_text())), alerts)
        manual = (sandbox.ROOT / "docs/alerts.md").read_text()
        self.assertEqual(set(re.findall(r"^\| `(Gpu\w+)`", manual, re.MULTILINE)), alerts)


@sandbox.required
class Scraping(unittest.TestCase):
    """One job scrapes two lasting agents, an agent for each test that breaks one, and two targets of other kinds."""

    @classmethod
    def setUpClass(cls):
        troubled = cls.enterClassContext(Machine())
        troubled.play(TROUBLES)
        add_job(troubled, 7001, 7, ODD_ACCOUNT)
        troubled.xid(5, 31)
        mapping = troubled.write("mapping/0", b"\n".join(ODD_JOBS)).parent
        cls.troubled = troubled.start("--hpc-job-mapping-dir", mapping, thresholds=QUICK)
        cls.mig = cls.enterClassContext(Machine("h100-mig")).start()

        cls.spares = {}
        for name in ("xid", "lost", "missing", "stopped"):
            machine = cls.enterClassContext(Machine())
            counters = machine.write("counters.csv", "DCGM_FI_DEV_SM_CLOCK, gauge, The rules need no DCGM field.\n")
            cls.spares[name] = machine, machine.start("-f", counters, "-c", 200, thresholds=QUICK)
        cls.agents = [agent.address for agent in [cls.troubled, cls.mig, *(each for _, each in cls.spares.values())]]

        cls.stack = MetricsStack(cls.enterClassContext(Daemons()), "anything",
                                 [*cls.agents, ALERTMANAGER, NOBODY_LISTENS])
        cls.stack.until(f"count(count_over_time(gpuvigil_samples_total[1m]) > 1) == {len(cls.agents)}")
        cls.stack.until("count(up) == 8")

    def test_our_metrics_follow_the_conventions(self):
        for agent in (self.troubled, self.mig):
            ours = re.findall(r"^(?:# \w+ )?gpuvigil_.*\n", agent.get("/metrics"), re.MULTILINE)
            self.assertTrue(ours)
            self.assertEqual(run("promtool", "check", "metrics", input="".join(ours)), "")

    def test_every_metric_in_the_rules_is_served(self):
        served = {name for name, _, _ in self.troubled.scrape().samples}
        named = {name for rule in self.stack.rules() for name in re.findall(r"(?:gpuvigil|DCGM)_\w+", rule["query"])}
        self.assertTrue(named)
        self.assertEqual(named - served, set())
        self.assertEqual([name for name in named if name.startswith("DCGM")], [])
        self.assertEqual([rule for rule in self.stack.rules() if rule["health"] == "err"], [])

    def test_odd_label_values_arrive(self):
        on_gpu = f'instance="{self.troubled.address}", gpu="0"'
        jobs = {labels["hpc_job"] for labels, _ in self.stack.until(f'DCGM_FI_DEV_GPU_TEMP{{{on_gpu}, hpc_job!=""}}')}
        (mended,) = [job for job in jobs if re.fullmatch("bad.+bytes", job)]
        self.assertEqual(jobs, {'quo"te', "back\\slash\\", mended, "größe", 'x"} 1', 'up{a="'})
        ((labels, _),) = self.stack.until(f'gpuvigil_workload_info{{{on_gpu}, account!=""}}')
        self.assertEqual(labels["account"], ODD_ACCOUNT)

    def test_a_first_xid_reaches_alertmanager(self):
        machine, agent = self.spares["xid"]
        self.assertEqual([each for each in self.stack.delivered() if each["labels"]["instance"] == agent.address], [])
        for gpu, code in enumerate([13, 43, 999, 48]):
            machine.xid(gpu, code)
        for gpu, code in enumerate([13, 43, 999, 48]):
            self.stack.until_delivered(alertname="GpuXid", instance=agent.address, gpu=str(gpu), xid=str(code))
        fault = {"alertname": "GpuXidFault", "instance": agent.address}
        self.stack.until_delivered(**fault, gpu="2", severity="warning")
        alert = self.stack.until_delivered(**fault, gpu="3", severity="critical")
        self.assertEqual(alert["annotations"]["summary"], f"{agent.address} GPU 3 has Xid 48. Action: reset-gpu")
        self.assertEqual(len([each for each in self.stack.delivered() if fault.items() <= each["labels"].items()]), 2)

    def test_each_fault_reaches_alertmanager(self):
        for gpu, alert, severity in [(1, "GpuThermalSlowdown", "warning"), (2, "GpuThermalSlowdown", "critical"),
                                     (3, "GpuUncorrectableEcc", "critical"), (3, "GpuMemoryRepairPending", "warning"),
                                     (4, "GpuCriticalFinding", "critical"), (5, "GpuXid", "info"),
                                     (6, "GpuBusyWithoutJob", "warning")]:
            self.stack.until_delivered(alertname=alert, instance=self.troubled.address, gpu=str(gpu), severity=severity)
        self.assertEqual(self.stack.query(f'ALERTS{{instance="{self.troubled.address}", gpu="0"}}'), [])

    def test_a_lost_gpu_reaches_alertmanager(self):
        machine, agent = self.spares["lost"]
        machine.play("[5]\nevery_call = error 15")
        self.stack.until_delivered(alertname="GpuLost", instance=agent.address, gpu="5", severity="critical")

    def test_a_missing_gpu_reaches_alertmanager(self):
        machine, agent = self.spares["missing"]
        agent.stop()
        machine.play("gpus = 7")
        machine.start("-a", agent.address, thresholds=QUICK)
        self.stack.until_delivered(alertname="GpuMissing", instance=agent.address, severity="critical")

    def test_a_stopped_agent_is_down_and_other_targets_are_not(self):
        _, agent = self.spares["stopped"]
        agent.stop()
        self.stack.until(f'ALERTS{{alertname="GpuvigilAgentDown", instance="{agent.address}"}}')
        self.stack.until(f'up{{instance="{NOBODY_LISTENS}"}} == 0')
        down = {labels["instance"] for labels, _ in self.stack.query('ALERTS{alertname="GpuvigilAgentDown"}')}
        self.assertLessEqual(down, set(self.agents))
        self.assertEqual(Dashboard(self.stack, instance=agent.address).shown("Agents down"), [(1,)])

    def test_every_dashboard_query_has_data(self):
        self.stack.until(f'gpuvigil_finding_active{{instance="{self.troubled.address}", code="thermal"}}')
        for dashboard in (Dashboard(self.stack), Dashboard(self.stack, instance=self.troubled.address)):
            self.assertCountEqual(dashboard.choices["instance"], self.agents)
            self.assertEqual(dashboard.choices["gpu"], list("01234567"))
            for panel in PANELS:
                self.assertTrue(panel["targets"], panel["title"])
                for target in panel["targets"]:
                    with self.subTest(panel["title"], query=target["expr"]):
                        self.assertTrue(dashboard.run(target))

    def test_every_panel_follows_the_chosen_source_and_node(self):
        self.assertEqual(DASHBOARD["templating"]["list"][0]["name"], "datasource")
        for panel in PANELS:
            self.assertEqual(panel["datasource"]["uid"], "${datasource}")
            for target in panel["targets"]:
                self.assertEqual(Dashboard(self.stack, instance="nowhere").run(target), [], panel["title"])

    def test_the_dashboard_shows_one_gpu_once_however_many_jobs_it_has(self):
        dashboard = Dashboard(self.stack, instance=self.troubled.address, gpu="0")
        self.assertEqual(dashboard.shown("Utilization", "gpu"), [("0", 1)])
        self.assertEqual(dashboard.shown("Throttle reasons", "gpu"), [("0", 1)])
        self.assertEqual(dashboard.shown("Findings"), [])
        ((one,),) = dashboard.shown("Total power")
        self.assertEqual(Dashboard(self.stack, instance=self.troubled.address).shown("Total power"), [(8 * one,)])

    def test_the_dashboard_decodes_status_and_throttle_reasons(self):
        dashboard = Dashboard(self.stack, instance=self.troubled.address)
        statuses = list(zip("01234567", [0, 2, 3, 3, 3, 2, 2, 2]))
        self.stack.daemons.until(lambda: dashboard.shown("Status", "gpu") == statuses, "the statuses")
        self.assertEqual([each for each in dashboard.shown("Throttle reasons", "gpu") if each[0] in "12"],
                         [("1", 2), ("2", 2), ("2", 3), ("2", 4), ("2", 5)])

    def test_under_mig_load_is_by_instance_and_the_rest_by_board(self):
        dashboard = Dashboard(self.stack, instance=self.mig.address, gpu="1")
        self.assertEqual(dashboard.shown("Utilization", "GPU_I_ID"), [("1", 0.96), ("2", 0)])
        self.assertEqual(dashboard.shown("SM activity", "GPU_I_ID"), [("1", 0.81), ("2", 0)])
        self.assertEqual(dashboard.shown("Memory used", "GPU_I_ID"), [("1", 30100), ("2", 37)])
        self.assertEqual(dashboard.shown("Temperature", "gpu"), [("1", 61), ("1", 68)])
        self.assertEqual(dashboard.shown("Power", "gpu"), [("1", 310)])
        self.assertEqual(dashboard.shown("Total power"), [(310,)])


if __name__ == "__main__":
    sandbox.main()
