"""Repairs on a real API server, etcd, scheduler and controllers, with the rights that are shipped.

The hub and the agent are real. The GPUs, nvidia-smi, the probe, the kubelet and the GPU Operator's pods are made up.
"""

import itertools
import json
import signal
from http.client import HTTPException
from typing import Any

import sandbox
from daemons import Daemons
from fleet import BRISK, FleetCase
from kubernetes_api import ApiServer
from kubernetes_stand_ins import Kubelet, Object, Relay, app_of
from loopback import Receiver
from machine import BUILD, ROOT, address
from stand_in_host import IDLE, Host
from stand_in_schedulers import api_node, api_pod

RIGHTS = ROOT / "deploy/kubernetes/repair-rbac.yaml"
DEPLOY = "nvidia.com/gpu.deploy."
LABELS = {DEPLOY + "driver": "true", DEPLOY + "device-plugin": "true", DEPLOY + "dcgm-exporter": "true",
          DEPLOY + "dra-driver": "true", DEPLOY + "dcgm": "false", DEPLOY + "mig-manager": "paused-for-driver-upgrade"}
PAUSED = LABELS | dict.fromkeys([DEPLOY + "device-plugin", DEPLOY + "dcgm-exporter"], "paused-for-gpuvigil")
THEIR_TAINT = {"key": "nvidia.com/gpu", "effect": "NoSchedule"}
REASON = "gpuvigil: Xid 48 on GPU 1"
IN_SERVICE = {"cordoned": False, "taints": [THEIR_TAINT], "annotation": None, "conditions": {"Ready": None}}
OUT = {"cordoned": True, "taints": [THEIR_TAINT, {"key": "gpuvigil/repair", "effect": "PreferNoSchedule"}],
       "annotation": REASON, "conditions": {"Ready": None, "GPURepair": REASON}}
THEIRS = IN_SERVICE | {"cordoned": True}
RESET = f"nvidia-smi --gpu-reset -i {address(1)}"


def daemon_set(name: str) -> Object:
    """With the selector and the one toleration that the GPU Operator gives its own."""
    pod = {"nodeSelector": {DEPLOY + name: "true"}, "containers": [{"name": "main", "image": "none"}],
           "tolerations": [THEIR_TAINT | {"operator": "Exists"}]}
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name, "namespace": "gpu-operator"},
            "spec": {"selector": {"matchLabels": {"app": name}},
                     "template": {"metadata": {"labels": {"app": name}}, "spec": pod}}}


@sandbox.required
class Repairs(FleetCase):
    numbers = itertools.count(1)

    @classmethod
    def setUpClass(cls) -> None:
        cls.daemons = cls.enterClassContext(Daemons())
        cls.api = ApiServer(cls.daemons, cls.daemons.folder / "etcd")
        cls.api.until_ready()
        options = [f"--kubeconfig={cls.api.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        cls.daemons.start("scheduler", "kube-scheduler", *options)
        cls.daemons.start("controllers", "kube-controller-manager", *options, "--controllers=disruption,daemonset")
        for name in ("gpuvigil", "gpu-operator", "ml"):
            cls.api.call("POST", "/namespaces", {"metadata": {"name": name}})
        cls.create(*map(daemon_set, ["driver", "device-plugin", "dcgm-exporter"]))
        cls.api.kubectl("apply", "-f", RIGHTS)
        cls.token = cls.daemons.write("token", cls.api.kubectl("create", "token", "gpuvigil-hub", "-n", "gpuvigil"))

    @classmethod
    def create(cls, *items: Object) -> None:
        cls.api.kubectl("create", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))

    def start(self, scenario: str = "", direct: bool = False) -> None:
        """A new node with the GPU Operator's pods, its agent, and a hub that knows both."""
        self.name = f"node{next(self.numbers)}"
        node = api_node(self.name, 2, LABELS, taints=[THEIR_TAINT])
        for resources in ("allocatable", "capacity"):
            node["status"][resources] |= {"pods": "110"}
        self.api.call("POST", "/nodes", node)
        self.addCleanup(self.api.call, "DELETE", f"/nodes/{self.name}")
        self.kubelet = self.enterContext(Kubelet(self.api, self.name, 2))
        self.relay = self.enterContext(Relay(self.api))
        self.tickets = self.enterContext(Receiver())
        server = (f"url = 'https://127.0.0.1:6443'\nca_file = '{self.daemons.folder}/cert.pem'" if direct
                  else f"url = '{self.relay.url}'")
        self.hub = self.new_hub(f"{BRISK}[[kubernetes]]\n{server}\ntoken_file = '{self.token}'\n[[repair]]\n"
                                f"mode = 'auto'\npoll_seconds = 0.1\nticket_url = '{self.tickets.url}'\n")
        self.hub.start()
        self.machine = self.new_machine()
        self.host = Host(self.machine)
        for device in ("nvidiactl", "nvidia0", "nvidia1"):
            self.machine.write(f"root/dev/{device}", "").chmod(0o666)
        self.machine.play(f"gpus = 2\n{IDLE}{scenario}")
        self.start_agent()
        self.until_apps("dcgm-exporter", "device-plugin", "driver")
        self.hub.until(lambda: self.hub.list("gpus") and self.hub.get("/hub")["schedulers"][0]["matched_nodes"],
                       "the hub to know the node")

    def start_agent(self) -> None:
        self.agent = self.hub.start_agent(
            self.machine, self.name, thresholds="[agent]\nallow_reset = true\nallow_reboot = true\n"
            f"reboot_command = ['/usr/bin/touch', '{self.machine.folder}/rebooted']\n"
            f"probe = '{BUILD}/fake_probe/gpuvigil-probe'")

    def pod(self, app: str, gpus: int = 1, **metadata: Any) -> str:
        pod = api_pod(f"{app}-{self.name}", self.name, gpus)
        pod["metadata"] |= {"labels": {"app": app, "node": self.name}, **metadata}
        return self.api.call("POST", "/namespaces/ml/pods", pod)["metadata"]["name"]

    def apps(self) -> dict[str, str]:
        """The UID of each that is not being deleted."""
        return {app_of(pod): pod["metadata"]["uid"] for pod in self.kubelet.pods()
                if pod["status"]["phase"] != "Pending" and "deletionTimestamp" not in pod["metadata"]}

    def until_apps(self, *expected: str) -> None:
        self.until_equal(self.hub, lambda: sorted(self.apps()), sorted(expected))

    def node(self) -> Object:
        return self.api.call("GET", f"/nodes/{self.name}")

    def labels(self) -> Object:
        return self.node()["metadata"]["labels"]

    def marks(self) -> Object:
        node = self.node()
        return {"cordoned": node["spec"].get("unschedulable", False), "taints": node["spec"].get("taints"),
                "annotation": node["metadata"].get("annotations", {}).get("gpuvigil/repair"),
                "conditions": {each["type"]: each.get("message") for each in node["status"]["conditions"]}}

    def repair(self) -> Object:
        return next(iter(self.hub.get("/repairs", state="all")["repairs"]), {"state": "", "waiting": "", "step": ""})

    def until(self, state: str, waiting: str = "") -> Object:
        def reached() -> Any:
            repair = self.repair()
            if repair["state"] != state and repair["state"] in ("done", "cancelled", "needs-person"):
                self.fail(json.dumps(repair, indent=1))
            return repair["state"] == state and waiting in (repair["waiting"] or "") and repair
        try:
            return self.hub.until(reached, f"{state}: {waiting}")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{json.dumps(self.repair(), indent=1)}") from None

    def resets(self) -> list[str]:
        return [call for call in self.host.calls() if call.startswith("nvidia-smi")]

    def test_from_a_double_bit_error_to_a_tested_node_in_service(self) -> None:
        self.start(direct=True)
        train = self.pod("train")
        self.pod("web", 0)
        self.pod("static", annotations={"kubernetes.io/config.mirror": "1"})
        self.pod("burn-in", ownerReferences=[{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "burn-in",
                                              "uid": "1", "controller": True}])
        self.api.call("PATCH", f"/namespaces/ml/pods/{self.pod('ended')}/status", {"status": {"phase": "Succeeded"}})
        bystanders = ["driver", "web", "static", "burn-in", "ended"]
        self.until_apps("train", "dcgm-exporter", "device-plugin", *bystanders)
        before = self.apps()
        self.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
                     "metadata": {"name": "keep-training", "namespace": "ml"},
                     "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "train", "node": self.name}}}})
        self.kubelet.lingering = {"train", "dcgm-exporter"}

        self.machine.xid(1, 48)
        self.until("clearing", f"ml/{train}: The disruption budget keep-training needs 1 healthy pods")
        self.assertEqual((self.marks(), self.apps()), (OUT, before))

        self.api.kubectl("patch", "pdb", "keep-training", "-n", "ml", "-p", '{"spec":{"minAvailable":0}}')
        self.until("clearing", f"pods are still on it: ml/{train}")
        self.assertEqual(self.labels(), LABELS)

        self.kubelet.lingering = {"dcgm-exporter"}
        self.until("fixing", "have yet to end: gpu-operator/dcgm-exporter-")
        self.until_apps(*bystanders)
        self.assertEqual((self.labels(), self.resets()), (PAUSED, []))

        # The real DaemonSet controller and scheduler bring the pods back, past the cordon and the taint.
        self.kubelet.healthy = 1
        self.kubelet.lingering = set()
        self.until("returning", "the node has 1 of 2 GPUs allocatable")
        self.until_apps("dcgm-exporter", "device-plugin", *bystanders)
        self.assertEqual((self.marks(), self.labels(), self.resets()), (OUT, LABELS, [RESET]))

        self.kubelet.healthy = 2
        self.assertEqual(self.until("done")["level"], 2)
        self.assertEqual(self.marks(), IN_SERVICE)
        after = self.apps()
        self.assertEqual([after[app] for app in bystanders], [before[app] for app in bystanders])
        self.assertRegex(self.api.kubectl("describe", "node", self.name).partition("Events:")[2],
                         "(?s)GPURepairCordoned.*GPURepairEvicted.*GPUHoldersPaused.*GPUHoldersRestored.*Uncordoned")
        events = self.api.kubectl("get", "events", "-n", "default", "--sort-by=.metadata.name", "-o",
                                  "jsonpath={.items[*].reason}", f"--field-selector=involvedObject.name={self.name}")
        self.assertRegex(events, "Cordoned.*Evicted.*Paused.*Restored.*Uncordoned")

    def test_a_failing_test_ends_in_a_ticket_and_a_node_still_cordoned(self) -> None:
        self.start("[1]\nprobe_fault = stuck-bit\n")
        self.machine.xid(1, 48)
        self.until("needs-person")
        (ticket,) = self.hub.until(self.tickets.taken, "the ticket")
        self.assertRegex(ticket["title"], f"{self.name}: .*memory")
        self.assertEqual((self.marks(), self.labels(), self.resets()), (OUT, LABELS, [RESET]))

    def test_a_reboot_evicts_pods_without_gpus_and_waits_for_one_that_nothing_would_make_again(self) -> None:
        self.start()
        web, bare = self.pod("web", 0), self.pod("notebook", ownerReferences=[])
        self.machine.xid(1, 79)
        self.until("clearing", f"pods are still on it: ml/{bare}")
        self.until_apps("notebook", "dcgm-exporter", "device-plugin", "driver")
        self.assertEqual(self.relay.made(), ["cordon", "set condition", f"evict {web}"])

        self.api.call("DELETE", f"/namespaces/ml/pods/{bare}")
        self.hub.until((self.machine.folder / "rebooted").exists, "the reboot")
        self.until_apps("driver")
        self.agent.stop()
        self.machine.boot("second")
        self.start_agent()
        self.until("done")
        self.assertEqual((self.marks(), self.labels()), (IN_SERVICE, LABELS))

    def test_a_persons_cordon_is_left_to_them_and_their_uncordon_ends_the_repair(self) -> None:
        self.start()
        self.api.kubectl("cordon", self.name)
        self.machine.xid(1, 48)
        self.until("queued", "someone else has cordoned it, with kubectl")
        self.assertEqual((self.marks(), self.relay.writes), (THEIRS, []))

        self.kubelet.lingering = {"dcgm-exporter"}
        self.api.kubectl("uncordon", self.name)
        self.until("fixing", "have yet to end")
        self.api.kubectl("uncordon", self.name)
        self.until("cancelled", "someone has uncordoned it")
        # A cancelled repair has one step left, which restores the labels.
        self.until_equal(self.hub, lambda: (self.marks(), self.labels(), self.resets()), (IN_SERVICE, LABELS, []))

    def test_a_node_that_a_cancelled_repair_left_out_is_taken_over_only_once_a_person_approves(self) -> None:
        self.start()
        self.kubelet.healthy = 0
        self.machine.xid(1, 48)
        self.until("returning", "0 of 2 GPUs")
        self.assertEqual(self.hub.run("repair", "cancel", self.name).returncode, 0)
        self.until("cancelled")
        self.kubelet.healthy = 2
        self.machine.xid(0, 48)
        self.hub.until(lambda: self.repair()["id"] == 2, "the next repair")
        self.until("queued", f"it is cordoned for {REASON}")
        self.assertEqual((self.marks(), self.resets()), (OUT, [RESET]))
        self.hub.until(lambda: self.hub.run("repair", "approve", self.name).returncode == 0, "the approval")
        self.until("done")
        self.assertEqual(self.marks(), IN_SERVICE)

    def test_a_persons_uncordon_and_cordon_while_the_hub_is_away_is_not_taken_for_ours(self) -> None:
        self.start()
        self.kubelet.healthy = 0
        self.assertEqual(self.hub.call("POST", f"/nodes/default/{self.name}/repairs", {})[0], 200)
        self.until("returning", "0 of 2 GPUs")
        self.hub.stop()
        self.api.kubectl("uncordon", self.name)
        self.api.kubectl("cordon", self.name)
        self.kubelet.healthy = 2
        self.hub.start()
        self.until("cancelled", "someone else has cordoned it")
        self.assertEqual(self.marks(), THEIRS)

    def test_conflicts_lose_no_ones_change_and_spare_a_new_pod_of_the_same_name(self) -> None:
        self.start()
        train = self.pod("train")
        other = {"key": "example.org/other", "effect": "PreferNoSchedule"}

        def replace_pod() -> None:
            self.api.call("DELETE", f"/namespaces/ml/pods/{train}?gracePeriodSeconds=0")
            self.pod("train")
        races = {"cordon": lambda: self.api.call("PATCH", f"/nodes/{self.name}",
                                                 {"spec": {"taints": [THEIR_TAINT, other]}}),
                 f"evict {train}": replace_pod}
        self.relay.before = lambda write: races.pop(write, lambda: None)()
        self.machine.xid(1, 48)
        self.until("clearing", f"pods are still on it: ml/{train}")
        self.until_apps("train", "dcgm-exporter", "device-plugin", "driver")
        self.assertEqual(self.relay.writes[0], ("cordon", 409))
        self.assertEqual(self.relay.writes[-1], (f"evict {train}", 409))
        self.assertEqual(self.marks(), OUT | {"taints": [THEIR_TAINT, other, OUT["taints"][1]]})

    def test_an_unreachable_server_and_a_refused_right_are_shown_and_lose_nothing(self) -> None:
        self.start()
        train = self.pod("train")
        self.addCleanup(self.api.kubectl, "apply", "-f", RIGHTS)
        self.api.kubectl("patch", "clusterrole", "gpuvigil-repair", "--type=json", "-p", json.dumps(
            [{"op": "test", "path": "/rules/3/resources", "value": ["pods/eviction"]},
             {"op": "remove", "path": "/rules/3"}]))
        self.relay.cut = True
        self.machine.xid(1, 48)
        self.until("isolating", f"the API server {self.relay.url} cannot be reached")
        self.relay.cut = False
        self.assertRegex(self.until("clearing", "403")["waiting"],
                         f'ml/{train} cannot be evicted: .*cannot create resource "pods/eviction".*repair-rbac.yaml')
        self.api.kubectl("apply", "-f", RIGHTS)
        self.until("done")
        self.assertEqual((self.marks(), self.resets()), (IN_SERVICE, [RESET]))

    def test_a_hub_that_is_killed_at_every_step_loses_none_and_repeats_none(self) -> None:
        self.start()
        train = self.pod("train")
        # After each write it dies before it hears the answer. It also dies in the survey, in the wait, during the
        # reset, and in the node's other steps as they are seen.
        self.relay.after = lambda write: write == "event" or self.hub.stop(signal.SIGKILL)
        self.kubelet.lingering = {"train"}
        self.host.hold("nvidia-smi")
        killed_in = []

        def kill_in(step: str) -> None:
            if step not in killed_in:
                killed_in.append(step)
                self.hub.stop(signal.SIGKILL)
        self.relay.listing_pods = lambda: kill_in("survey")

        def is_done() -> bool:
            if self.hub.running.process.poll() is not None:
                self.hub.start()
            try:
                repair = self.repair()
            except (OSError, HTTPException):
                return False
            step = repair["step"]
            if step in ("await-empty", "evidence", "verify") or (step == "reset" and self.resets()):
                kill_in(step)
                self.kubelet.lingering = set()
                if step == "reset":
                    self.host.allow("nvidia-smi")
            return repair["state"] in ("done", "cancelled", "needs-person")

        self.machine.xid(1, 48)
        self.hub.until(is_done, "the repair's end")
        timeline = self.until("done")["timeline"]
        self.assertEqual(self.relay.made(), ["cordon", "set condition", f"evict {train}", "pause", "pause",
                                             "restore", "remove condition", "uncordon"])
        self.assertEqual([each["what"] for each in timeline if each["result"] == "begun"],
                         ["isolate", "survey", "requeue", "await-empty", "evidence", "prepare", "reset", "restore",
                          "verify", "return"])
        self.assertLessEqual({"survey", "await-empty", "reset"}, set(killed_in))
        self.assertEqual((self.marks(), self.labels(), self.resets()), (IN_SERVICE, LABELS, [RESET]))


if __name__ == "__main__":
    sandbox.main()
