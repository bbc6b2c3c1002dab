"""MIG instances on their way from the fake NVML, through a real agent, into a hub's history."""

import unittest

from fleet import FleetCase
from machine import Machine, uuid


class Instances(FleetCase):
    def test_each_has_its_place_and_its_own_history(self) -> None:
        hub = self.new_hub().start()
        hub.start_agent(self.enterContext(Machine("h100-mig")), "node1")
        hub.until(lambda: len(hub.list("gpus")) == 2, "the GPUs")

        def latest(instance: int) -> list[list[float]]:
            fields = hub.get("/history", gpu=uuid(1), instance=instance)["fields"]
            return [fields.get(name, {}).get("median", [])[-1:] for name in ("memory_used_mib", "sm_activity_ratio")]

        self.until_equal(hub, lambda: [latest(1), latest(2)], [[[30100], [0.81]], [[37], [0]]])
        instances = hub.get("/nodes/default/node1")["gpus"][1]["mig_instances"]
        self.assertEqual([each["placement"] for each in instances], [{"start": 0, "size": 4}, {"start": 4, "size": 4}])


if __name__ == "__main__":
    unittest.main()
