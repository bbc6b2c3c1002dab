"""A real Slurm of one node with four GPUs, and no prolog."""

import os
import pwd
import stat
from dataclasses import dataclass
from pathlib import Path

import sandbox
from daemons import run


@dataclass
class Job:
    id: str
    pid: int
    environment: dict


def as_user(name):
    user = pwd.getpwnam(name)
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def why_no_cgroup_v1():
    for controller in ("freezer", "devices"):
        if not os.access(sandbox.CGROUPS / controller / "tasks", os.W_OK):
            return f"the host has no writable cgroup v1 hierarchy for {controller}"
    return None


class Cluster:
    def __init__(self, daemons, cgroups, shards=0):
        self.shards = f",shard:{shards}" if shards else ""
        self.daemons = daemons
        folder = daemons.folder
        for name in ("state", "spool", "jobs"):
            (folder / name).mkdir()
        (folder / "jobs").chmod(0o1777)
        for minor in range(4):
            os.mknod(folder / f"nvidia{minor}", stat.S_IFCHR | 0o600, os.makedev(195, minor))
        daemons.write("gres.conf", f"Name=gpu Type=h100 File={folder}/nvidia[0-3] Flags=nvidia_gpu_env\n"
                      + (f"Name=shard Count={shards}\n" if shards else ""))
        if cgroups:
            daemons.write("cgroup.conf", "CgroupPlugin=cgroup/v1\nConstrainDevices=yes\n")
        self.conf = daemons.write("slurm.conf", "".join(f"{key}={value}\n" for key, value in self.settings(cgroups)))
        self.environment = os.environ | {"SLURM_CONF": str(self.conf)}

        run("mungekey", "--create", "--keyfile", folder / "munge.key")
        daemons.start("munged", "munged", "--foreground", "--force",
                      *(f"--{option}={folder}/munge.{option.removesuffix('-file')}"
                        for option in ("key-file", "socket", "pid-file", "seed-file")))
        daemons.until((folder / "munge.socket").exists, "munge's socket")
        daemons.start("slurmctld", "slurmctld", "-D", "-c", env=self.environment)
        daemons.start("slurmd", "slurmd", "-D", "-N", sandbox.name(), env=self.environment)
        daemons.until(lambda: self.command("sinfo", "-h", "-o", "%T").strip() == "idle", "an idle node")

    def settings(self, cgroups):
        folder = self.daemons.folder
        return {
            "ClusterName": "test", "SlurmUser": "root", "SlurmctldHost": "localhost(127.0.0.1)",
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny", "AuthInfo": f"socket={folder}/munge.socket",
            "StateSaveLocation": folder / "state", "SlurmdSpoolDir": folder / "spool",
            "SlurmctldPidFile": folder / "slurmctld.pid", "SlurmdPidFile": folder / "slurmd.pid",
            "SlurmctldLogFile": folder / "controller.log", "SlurmdLogFile": folder / "node.log",
            "ProctrackType": "proctrack/cgroup" if cgroups else "proctrack/linuxproc",
            "TaskPlugin": "task/cgroup" if cgroups else "task/none",
            "SelectType": "select/cons_tres", "SelectTypeParameters": "CR_CPU",
            "GresTypes": "gpu,shard" if self.shards else "gpu",
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=1", "SlurmdParameters": "config_overrides",
            "MpiDefault": "none", "MailProg": "/bin/true", "KillWait": 2, "ReturnToService": 1,
            "NodeName": f"{sandbox.name()} NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=8 "
                        f"Gres=gpu:h100:4{self.shards}",
            "PartitionName": "training Nodes=ALL Default=YES State=UP",
        }.items()

    def command(self, *command, **options):
        return run(*command, env=self.environment, cwd=self.daemons.folder / "jobs", **options)

    def submit(self, gpus, *options, user="root", tasks=1, launcher=""):
        """The jobs that one sbatch makes, once their programs run. The launcher stands before each program."""
        script = f"#!/bin/sh\n{launcher} sh -c 'echo $$ > $SLURM_JOB_ID.pid; exec sleep 900'\n"
        first = self.command("sbatch", "--parsable", f"--gres=gpu:{gpus}", *options, input=script, **as_user(user))

        def running():
            ids = self.command("squeue", "-h", "-t", "running", "-j", first.strip(), "-o", "%A").split()
            pids = [(self.daemons.folder / f"jobs/{each}.pid").read_text() for each in ids]
            if len(ids) == tasks and all(pid and Path(f"/proc/{int(pid)}/comm").read_text() == "sleep\n"
                                         for pid in pids):
                jobs = [Job(each, int(pid), environment_of(int(pid))) for each, pid in zip(ids, pids)]
                # exec sets the name before the environment.
                return all(job.environment for job in jobs) and jobs
            return None

        return self.daemons.until(running, "the job's start")

    def cancel(self, job):
        self.command("scancel", job.id)

    def cancel_all(self):
        self.command("scancel", "--partition", "training")
        self.daemons.until(lambda: not self.command("squeue", "-h"), "the end of all jobs")


def environment_of(pid):
    return dict(entry.split("=", 1) for entry in Path(f"/proc/{pid}/environ").read_text().split("\0") if entry)
