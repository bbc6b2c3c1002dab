"""Whose GPU it is, from a made-up /proc."""

import unittest

from case import TEMPERATURE, Case, is_up
from machine import eventually

ALICE, BOB = 1001, 1002
IDLE = "utilization = 0 0\ncompute_processes = none\nmemory = 81559 480 1\n"
NO_WAIT = "no_job_seconds = 0\nclear_seconds = 0\n"
SCOPE = "0::/system.slice/slurmstepd.scope"
CONTAINER = "c0ffee" * 10 + "abcd"
RECORD = """JobId=7 JobName=train
   UserId=alice(1001) GroupId=alice(1001) MCS_label=N/A
   Priority=1 Nice=0 Account=physics QOS=normal
   JobState={state} Reason=None Dependency=(null)
   Partition=long AllocNode:Sid=login:1
   JOB_GRES=gpu:h100:2
     Nodes=node1 CPU_IDs=0-1 Mem=0 GRES=gpu:h100:2(IDX:{gpus})

"""


def working(gpu, pid):
    return f"[{gpu}]\nutilization = 100 45\ncompute_processes = {pid} 9000 -1\n"


def no_job(gpu):
    return f"{gpu} busy-without-job/no-job warning inspect"


def holders(scrape):
    keys = ("gpu", "gpu_instance", "hpc_job", "user", "account", "partition")
    return [" ".join(each[key] for key in keys if key in each) for each in scrape.labels("gpuvigil_workload_info")]


class Workloads(Case):
    def use(self, *scenario):
        super().use(*scenario)
        self.machine.write("root/etc/passwd", f"root:x:0:0::/:/bin/sh\nalice:x:{ALICE}:100::/:/bin/sh\n"
                                              f"bob:x:{BOB}:100::/:/bin/sh\n")

    def slurmd(self):
        self.process(10, "slurmd", "/usr/sbin/slurmd", "-N", "node1")

    def job(self, cgroup=f"{SCOPE}/job_7/step_0/user/task_0", gpus="2,3"):
        self.process(70, "slurmstepd", "slurmstepd: [7.0]", cgroup=cgroup.replace("user/task_0", "slurm"))
        claims = {"SLURM_JOB_ID": 7, "SLURM_JOB_GPUS": gpus, "SLURM_JOB_ACCOUNT": "lab", "SLURM_JOB_PARTITION": "gpu"}
        self.process(71, "python3", uid=ALICE, parent=70, cgroup=cgroup, CUDA_VISIBLE_DEVICES="0,1",
                     **(claims if gpus else {}))

    def scontrol(self, text, status=0):
        self.machine.write("scontrol.sh", f"echo '{text}'\nexit {status}\n")
        program = self.machine.folder / "bin/scontrol"
        if not program.exists():
            script = f'#!/bin/sh\n[ "$*" = "-d show job 7" ] && . {self.machine.folder}/scontrol.sh\n'
            self.machine.write("bin/scontrol", script).chmod(0o755)

    def start(self, *arguments, thresholds=NO_WAIT):
        return self.machine.start("-c", 20, *arguments, thresholds=thresholds)

    def until_held(self, agent, *expected):
        try:
            return agent.until(lambda scrape: holders(scrape) == list(expected), expected)
        except AssertionError as error:
            self.fail(f"{error}\nholders: {holders(agent.scrape())}")

    def test_a_job_is_found_by_its_cgroup_and_not_by_cuda_visible_devices(self):
        for cgroup in (f"{SCOPE}/job_7/step_0/user/task_0", f"{SCOPE}/sEKNKTV3WPV500/step_0/user/task_0",
                       f"12:pids:/system.slice/slurmd.service\n5:devices:/slurm/uid_{ALICE}/job_7/step_0"):
            with self.subTest(cgroup):
                self.use("h100")
                self.machine.play(IDLE + working(2, 71))
                self.slurmd()
                self.job(cgroup)
                agent = self.start()
                self.until_held(agent, "2 7 alice lab gpu", "3 7 alice lab gpu")
                scrape = agent.after_samples(10)
                self.assertEqual((scrape.findings(), scrape.labels("gpuvigil_process_memory_bytes")), ([], []))

    def test_dcgm_series_carry_the_job_when_asked_and_check_names_it(self):
        self.machine.play(IDLE + working(2, 71))
        self.slurmd()
        self.job(gpus="2")
        agent = self.start("--hpc-job-label")
        scrape = self.until_held(agent, "2 7 alice lab gpu")
        self.assertEqual([each["gpu"] for each in scrape.labels(TEMPERATURE, hpc_job=7)], ["2"])
        self.assertIn("alice", str(self.machine.check()["gpus"][2]["workloads"]))

    def test_a_fault_names_the_job_that_it_hurt_after_the_job_has_gone(self):
        self.machine.play(IDLE + working(2, 71))
        self.slurmd()
        self.job(gpus="2")
        agent = self.start()
        self.until_held(agent, "2 7 alice lab gpu")
        self.machine.xid(2, 79)
        agent.until(lambda scrape: scrape.findings())
        self.machine.play(IDLE)
        self.end_process(71)
        self.end_process(70)
        self.until_held(agent)
        self.assertIn("alice", str(self.finding("xid")["workloads"]))

    def test_the_scheduler_overrules_the_environment(self):
        self.machine.play(IDLE)
        self.slurmd()
        self.job(gpus="0,1,2,3,4,5,6,7")
        self.scontrol(RECORD.format(state="RUNNING", gpus="4-5"))
        self.until_held(self.start(), "4 7 alice physics long", "5 7 alice physics long")

    def test_an_environment_or_a_cgroup_of_ones_own_making_is_no_job(self):
        self.machine.play(IDLE + working(2, 71) + working(5, 90) + working(6, 91))
        self.slurmd()
        self.job(gpus="2")
        self.process(90, "miner", uid=BOB, SLURM_JOB_ID=7, SLURM_JOB_GPUS=5)
        self.process(91, "slurmstepd", "slurmstepd: [8.0]", uid=BOB, SLURM_JOB_ID=8, SLURM_JOB_GPUS=6,
                     cgroup=f"0::/user.slice/user-{BOB}.slice/slurmstepd.scope/job_8/step_0")
        self.assertEqual(holders(self.start().until_findings(no_job(5), no_job(6))), ["2 7 alice lab gpu"])

    def test_busy_with_no_job_names_process_user_and_command_and_closes(self):
        self.machine.play(IDLE + working(5, 90))
        self.slurmd()
        self.process(90, "miner", "./miner", "--fast", uid=BOB)
        agent = self.start()
        agent.until_findings(no_job(5))
        [process] = self.finding("busy-without-job")["processes"]
        self.assertEqual((process["pid"], process["user"], process["command"]), (90, "bob", "./miner --fast"))
        self.command("record", self.machine.folder / "miner.gvr")
        self.assertEqual(self.finding("busy-without-job", self.machine.folder / "miner.gvr")["processes"], [process])
        self.machine.play(IDLE)
        agent.until_findings()

    def test_what_an_ended_job_left_behind_has_no_job(self):
        self.machine.play(IDLE + working(2, 71))
        self.slurmd()
        self.job()
        self.scontrol(RECORD.format(state="RUNNING", gpus="2-3"))
        agent = self.start()
        self.until_held(agent, "2 7 alice physics long", "3 7 alice physics long")
        self.scontrol("slurm_load_jobs error: Invalid job id specified", status=1)
        self.end_process(70)
        self.assertEqual(holders(agent.until_findings(no_job(2))), [])

    def test_nothing_is_claimed_where_no_scheduler_is_seen(self):
        self.machine.play(IDLE + working(5, 90))
        self.process(90, "python3", uid=BOB, cgroup=f"0::/system.slice/docker-{CONTAINER}.scope")
        agent = self.start()
        agent.until(lambda scrape: scrape.value("gpuvigil_process_memory_bytes", gpu=5, process="python3", user="bob",
                                                container_id=CONTAINER) == 9000 << 20)
        scrape = agent.after_samples(15)
        self.assertEqual((scrape.findings(), is_up(scrape, "slurm"), is_up(scrape, "processes")), ([], None, 1))

    def test_nothing_is_claimed_while_a_jobs_gpus_cannot_be_learned(self):
        self.machine.play(IDLE + working(5, 90))
        self.slurmd()
        self.job(gpus=None)
        self.process(90, "miner", uid=BOB)
        self.scontrol("slurm_load_jobs error: Unable to contact slurm controller", status=1)
        agent = self.start()
        agent.until(lambda scrape: is_up(scrape, "slurm") == 0)
        self.assertEqual(agent.after_samples(15).findings(), [])
        self.assertIn("Unable to contact", self.gaps("busy-without-job"))
        self.scontrol(RECORD.format(state="RUNNING", gpus="2-3"))
        agent.until_findings(no_job(5))

    def test_a_scheduler_that_hangs_stops_neither_sampling_nor_the_exit(self):
        self.slurmd()
        self.job(gpus=None)
        self.scontrol("")
        asked = self.machine.folder / "asked"
        self.machine.write("scontrol.sh", f": > {asked}\nwhile [ -e {asked} ]; do /bin/sleep 0.2; done\n")
        agent = self.start()
        eventually(asked.exists, "the call of scontrol")
        self.machine.play("temperature = 70")
        self.assertEqual(agent.until(lambda scrape: scrape.value(TEMPERATURE, gpu=0) == 70).findings(), [])
        self.assertEqual(agent.stop(), 0)

    def test_nothing_is_claimed_while_the_kubelet_cannot_be_reached(self):
        agent = self.start("-k", "--pod-resources-kubelet-socket", self.machine.folder / "kubelet.sock")
        agent.until(lambda scrape: is_up(scrape, "kubelet") == 0)
        self.assertEqual(agent.after_samples(15).findings(), [])

    def test_an_allocated_gpu_that_is_idle_is_told_and_leaves_the_status_alone(self):
        self.machine.play(IDLE + working(2, 71))
        self.slurmd()
        self.job()
        agent = self.start(thresholds=NO_WAIT + "idle_seconds = 0.2")
        scrape = agent.until_findings("3 idle-allocation/idle info none")
        self.assertEqual(scrape.value("gpuvigil_node_status", status="ok"), 1)
        self.machine.play(IDLE + working(2, 71) + working(3, 71))
        agent.until_findings()

    def test_mig_instances_are_held_and_judged_one_by_one(self):
        for scenario, pid, busy, empty in (("h100-mig", 4242, "1", "2"), ("a100-mig", 777, "2", "3")):
            with self.subTest(scenario):
                self.use(scenario)
                self.machine.play("gpus = 1")
                self.slurmd()
                self.job(gpus="1")
                self.process(pid, "miner", uid=BOB)
                agent = self.start(thresholds=NO_WAIT + "idle_seconds = 0")
                scrape = agent.until_findings(no_job(0), "0 idle-allocation/idle info none")
                self.assertEqual(holders(scrape), [f"0 {empty} 7 alice lab gpu"])
                self.assertEqual({each["code"]: each["gpu_instance"] for each
                                  in scrape.labels("gpuvigil_finding_active")}, {"no-job": busy, "idle": empty})


if __name__ == "__main__":
    unittest.main()
