"""The hub reads a real Slurm and a real Kubernetes API server. The GPUs are made up."""

import json
import re
from typing import Any

import sandbox
from daemons import Daemons
from fleet import BRISK, FleetCase
from kubernetes_api import ApiServer
from machine import ROOT
from slurm_cluster import Cluster
from stand_in_schedulers import api_node, api_pod

SOON = "[thresholds]\nno_job_seconds = 1\nlasting_seconds = 1\nclear_seconds = 0\n"


class Case(FleetCase):
    def start(self, source: str, name: str, scenario: str) -> None:
        """A hub, and a real agent that sees no scheduler."""
        self.hub = self.new_hub(f"{BRISK}{SOON}{source}period_seconds = 1\n").start()
        self.name = name
        self.machine = self.new_machine()
        self.machine.play("gpus = 4\nutilization = 0 0\ncompute_processes = none\nmemory = 81559 480 1\n" + scenario)
        self.hub.start_agent(self.machine, name)
        self.hub.until(lambda: len(self.hub.list("gpus")) == 4 and self.shown()["scheduler"], "the scheduler's view")

    def shown(self) -> dict[str, Any]:
        return self.hub.get(f"/nodes/default/{self.name}")

    def until_held(self, member: str, expected: list[list[str]]) -> None:
        def held() -> list[list[str]]:
            return [[each[member] for each in gpu["workloads"]] for gpu in self.hub.list("gpus")]
        self.until_equal(self.hub, held, expected)


@sandbox.required
class WithSlurm(Case):
    def start_slurm(self, scenario: str = "", **options: Any) -> None:
        self.slurm = Cluster(self.enterContext(Daemons()), cgroups=False, **options)
        self.addCleanup(self.slurm.cancel_all)
        self.start(f"[[slurm]]\nprograms = '/usr/bin'\nslurm_conf = '{self.slurm.conf}'\nnvml_order = true\n",
                   sandbox.name() + ".example.org", scenario)

    def update(self, *changes: str) -> None:
        self.slurm.command("scontrol", "update", f"NodeName={sandbox.name()}", *changes)

    def test_jobs_features_and_a_drain(self) -> None:
        self.start_slurm("[3]\nutilization = 100 40\n")
        (first,) = self.slurm.submit(1, "--account=chemistry")
        (second,) = self.slurm.submit(2, "--account=physics|a b", "--job-name=a|b\nc=d", "--comment=x\n\ny|",
                                      user="nobody")
        self.until_held("job", [[first.id], [second.id], [second.id], []])
        self.until_held("account", [["chemistry"], ["physics|a b"], ["physics|a b"], []])
        self.until_held("user", [["root"], ["nobody"], ["nobody"], []])
        self.until_listed(self.hub, [f"{self.name} 3 busy-without-job/no-job"])

        self.slurm.cancel(second)
        tasks = {each.environment["SLURM_JOB_GPUS"]: each.id for each in self.slurm.submit(1, "--array=0-2", tasks=3)}
        self.until_held("job", [[first.id], *([tasks[index]] for index in "123")])
        self.until_listed(self.hub, [])

        self.update("AvailableFeatures=ib,h100", "ActiveFeatures=ib,h100")
        self.update("State=DRAIN", "Reason=fan | two words")
        self.until_equal(self.hub, lambda: self.shown()["scheduler"], {
            "name": "Slurm", "state": "allocated+drain", "reason": "fan | two words", "partitions": ["training"],
            "labels": {"h100": "true", "ib": "true"}, "gpus": 4})
        self.assertTrue(self.shown()["drained"])

    def test_a_forged_record_takes_no_gpu(self) -> None:
        self.start_slurm("[0]\nutilization = 100 40\n[3]\nutilization = 100 40\n")
        (honest,) = self.slurm.submit(1)
        forged = f"x\n   JOB_GRES=gpu:1\n     Nodes={sandbox.name()} Mem=0 GRES=gpu:h100:1(IDX:3)\n\nJobId=99 y"
        self.slurm.submit(1, f"--job-name={forged}", user="nobody")
        self.assertIn(forged, self.slurm.command("scontrol", "-d", "show", "job"))
        (last,) = self.slurm.submit(1)
        self.until_held("job", [[honest.id], [], [last.id], []])

    def test_shards_are_no_gpus_and_explain_use(self) -> None:
        self.start_slurm("[0]\nutilization = 100 40\n", shards=16)
        self.assertEqual(self.shown()["scheduler"]["gpus"], 4)
        self.until_listed(self.hub, [f"{self.name} 0 busy-without-job/no-job"])
        self.slurm.submit(0, "--gres=shard:2")
        self.until_listed(self.hub, [])
        self.assertEqual(self.hub.get("/hub")["problems"], [])


@sandbox.required
class WithKubernetes(Case):
    def test_nodes_and_pods_with_the_documented_rights_a_new_token_and_a_restart(self) -> None:
        daemons = self.enterContext(Daemons())
        api = ApiServer(daemons, daemons.folder / "etcd")
        api.until_ready()

        def create(*items: dict[str, Any]) -> None:
            api.kubectl("create", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))

        def make_account() -> str:
            api.kubectl("create", "serviceaccount", "gpuvigil-hub", "-n", "gpuvigil")
            return api.kubectl("create", "token", "gpuvigil-hub", "-n", "gpuvigil")

        for namespace in ("gpuvigil", "ml"):
            api.kubectl("create", "namespace", namespace)
        rights = re.search("```yaml\n(.*?)```", (ROOT / "docs/schedulers.md").read_text(), re.DOTALL)[1]
        api.kubectl("create", "-f", "-", input=rights)
        token = daemons.write("token", make_account())
        # More than one page.
        create(*(api_node(f"a{number}") for number in range(260)), api_node("node1", labels={"rack": "r7"}))
        self.start(f"[[kubernetes]]\nurl = 'https://127.0.0.1:6443'\ntoken_file = '{token}'\n"
                   f"ca_file = '{daemons.folder}/cert.pem'\n", "node1", "[1]\nutilization = 100 40\n")
        self.assertEqual(self.shown()["scheduler"], {"name": "Kubernetes", "state": "Ready", "reason": None, "gpus": 4,
                                                     "partitions": [], "labels": {"rack": "r7"}})
        self.assertEqual(self.hub.get("/hub")["schedulers"][0]["nodes"], 261)
        self.until_listed(self.hub, ["node1 1 busy-without-job/no-job"])
        create(api_pod("train-0", "node1", 4))
        self.until_held("owner", [["Job/train"]] * 4)
        self.until_held("group", [["Job/train"]] * 4)
        self.until_listed(self.hub, [])

        api.kubectl("delete", "serviceaccount", "gpuvigil-hub", "-n", "gpuvigil")
        self.hub.until(lambda: "answers 401" in str(self.hub.get("/hub")["problems"]), "the token's end")
        # The hub cannot watch this change, and a restarted server no longer has it as an event.
        api.kubectl("cordon", "node1")
        api.restart()
        token.write_text(make_account())
        self.hub.until(lambda: self.shown()["drained"], "the cordon")

        api.kubectl("patch", "pod", "train-0", "-n", "ml", "--subresource=status", "-p",
                    '{"status":{"phase":"Failed"}}')
        self.until_held("owner", [[]] * 4)
        api.kubectl("patch", "node", "node1", "--subresource=status", "-p",
                    '{"status":{"allocatable":{"nvidia.com/gpu":"5"}}}')
        self.until_listed(self.hub, ["node1 1 busy-without-job/no-job", "node1 node scheduler-count/fewer"])
        self.until_equal(self.hub, lambda: self.hub.get("/hub")["problems"], [])


if __name__ == "__main__":
    sandbox.main()
