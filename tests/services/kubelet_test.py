"""Pods of a real kubelet are attributed to their GPUs."""

import unittest

import sandbox
from daemons import Daemons
from kubernetes_node import POD_RESOURCES, KubernetesNode
from live_node import LiveNode, after_judging, until_workloads
from machine import uuid

WHOLE = "nvidia.com/gpu"
SHARED = "nvidia.com/gpu.shared"
WHO = ("scheduler", "namespace", "pod", "container")
TRAINING = [(gpu, "kubernetes", "research", "train", "worker") for gpu in (1, 2)]
STRAY = "0 busy-without-job/no-job warning inspect"


def holders(scrape):
    """What the DCGM series of each GPU say."""
    return [(int(each["gpu"]), each.get("namespace"), each.get("pod"), each.get("container"))
            for each in scrape.labels("DCGM_FI_DEV_GPU_UTIL")]


@sandbox.required
class Kubelet(unittest.TestCase):
    """No plugin offers GPU 0. One pod holds GPUs 1 and 2 throughout, and GPU 3 has two shares."""

    @classmethod
    def setUpClass(cls):
        devices = {WHOLE: [uuid(1), uuid(2)], SHARED: [uuid(3) + "::0", uuid(3) + "::1"]}
        cls.kubernetes = cls.enterClassContext(KubernetesNode(cls.enterClassContext(Daemons()), devices))
        cls.worker = cls.kubernetes.start_pod("research", "train", {"sidecar": {}, "worker": {WHOLE: 2}})["worker"]

    def start_agent(self, *arguments):
        node = self.enterContext(LiveNode())
        node.use({1: self.worker, 2: self.worker})
        return node, node.start("--pod-resources-kubelet-socket", POD_RESOURCES, *arguments,
                                thresholds="no_job_seconds = 1\nclear_seconds = 1")

    def start_stray(self, node):
        stray = self.enterContext(Daemons()).start("stray", "sleep", "777")
        node.use({0: stray.pid, 1: self.worker, 2: self.worker})
        return stray

    def test_a_pod_labels_the_series_of_its_gpus(self):
        _, agent = self.start_agent("-k")
        until_workloads(agent, WHO, TRAINING)
        scrape = after_judging(agent)
        self.assertEqual(holders(scrape), [(0, None, None, None), (1, "research", "train", "worker"),
                                           (2, "research", "train", "worker"), (3, None, None, None)])
        self.assertEqual(scrape.value("gpuvigil_collector_up", collector="kubelet"), 1)
        self.assertEqual(scrape.findings(), [])

    def test_without_k_only_our_own_series_name_the_pod(self):
        _, agent = self.start_agent()
        self.assertEqual(holders(until_workloads(agent, WHO, TRAINING)), [(gpu, None, None, None) for gpu in range(4)])

    def test_a_shared_gpu_has_each_pod_until_it_ends(self):
        _, plain = self.start_agent("-k")
        _, repeating = self.start_agent("-k", "--kubernetes-virtual-gpus")
        for name in ("alpha", "beta"):
            self.kubernetes.start_pod("serving", name, {"model": {SHARED: 1}})
        alpha, beta = [(3, "kubernetes", "serving", name, "model") for name in ("alpha", "beta")]

        series = until_workloads(plain, WHO, [*TRAINING, alpha, beta]).labels("DCGM_FI_DEV_GPU_UTIL", gpu=3)
        self.assertEqual([each["pod"] for each in series], ["alpha"])
        series = until_workloads(repeating, WHO, [*TRAINING, alpha, beta]).labels("DCGM_FI_DEV_GPU_UTIL", gpu=3)
        self.assertEqual([each["pod"] for each in series], ["alpha", "beta"])
        self.assertCountEqual([each["vgpu"] for each in series], ["0", "1"])

        self.kubernetes.delete_pod("serving", "alpha")
        scrape = until_workloads(plain, WHO, [*TRAINING, beta])
        self.assertEqual(holders(scrape)[3], (3, "serving", "beta", "model"))
        self.kubernetes.delete_pod("serving", "beta")
        until_workloads(plain, WHO, TRAINING)

    def test_a_busy_gpu_with_no_pod_is_reported(self):
        node, agent = self.start_agent("-k")
        stray = self.start_stray(node)
        agent.until_findings(STRAY)
        (process,) = node.finding("busy-without-job")["processes"]
        self.assertEqual((process["pid"], process["user"], process["command"]), (stray.pid, "root", "sleep 777"))

    def test_while_the_kubelet_is_stopped_no_gpu_is_said_to_have_no_pod(self):
        agents = [self.start_agent("-k"), self.start_agent()]
        for _, agent in agents:
            until_workloads(agent, WHO, TRAINING)
        self.kubernetes.stop_kubelet()
        try:
            for node, agent in agents:
                agent.until(lambda scrape: scrape.value("gpuvigil_collector_up", collector="kubelet") == 0, "it down")
                self.start_stray(node)
            for _, agent in agents:
                agent.until(lambda scrape: scrape.value("DCGM_FI_DEV_GPU_UTIL", gpu=0) == 100, "the load")
                self.assertEqual(after_judging(agent).findings(), [])
        finally:
            self.kubernetes.start_kubelet()
        for _, agent in agents:
            until_workloads(agent, WHO, TRAINING)
            agent.until_findings(STRAY)


if __name__ == "__main__":
    sandbox.main(own_cgroup=True)
