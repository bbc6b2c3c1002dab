"""Where MIG instances lie, from the fake NVML."""

import json
import unittest

from case import Case
from machine import eventually

LAID_OUT = {"3g.20gb": {"start": 4, "size": 4}, "2g.10gb": {"start": 0, "size": 2}, "1g.5gb": {"start": 2, "size": 1}}


class Placements(Case):
    def setUp(self) -> None:
        self.use("a100-mig")

    def placements(self) -> dict[str, dict[str, int] | None]:
        """As the agent has them where one runs, since check would ask NVML itself."""
        asked = self.machine.run("top", "--json") if self.machine.agents else None
        node = json.loads(asked.stdout)["nodes"][0] if asked else self.machine.check()
        self.assertEqual(node["status"], "ok", node["findings"])
        return {each["profile"]: each["placement"] for each in node["gpus"][1]["mig_instances"]}

    def test_check_gives_each_instance_its_place(self) -> None:
        self.assertEqual(self.placements(), LAID_OUT)

    def test_without_the_privilege_they_are_unknown_and_nothing_is_wrong(self) -> None:
        for function in "nvmlDeviceGetGpuInstanceById", "nvmlGpuInstanceGetInfo":
            with self.subTest(function):
                self.machine.play(f"{function} = error 4")
                self.assertEqual(self.placements(), dict.fromkeys(LAID_OUT))

    def test_an_agent_asks_again_only_for_a_new_instance(self) -> None:
        agent = self.machine.start()
        agent.after_samples(2)
        # It would show this, if it asked.
        moved = "mig_placement_0 = 0 4\n"
        self.machine.play(moved + "mig_instance_ids = 2 3 10\nmig_placement_2 = 3 1")
        eventually(lambda: self.placements()["1g.5gb"] == {"start": 3, "size": 1}, "the new instance's place")
        self.assertEqual(self.placements()["3g.20gb"], LAID_OUT["3g.20gb"])

    def test_an_agent_that_was_refused_asks_again_in_time(self) -> None:
        self.machine.play("nvmlDeviceGetGpuInstanceById = error 4")
        self.machine.start().after_samples(2)
        self.assertEqual(self.placements(), dict.fromkeys(LAID_OUT))
        self.machine.play()
        eventually(lambda: self.placements() == LAID_OUT, "the places", seconds=240)


if __name__ == "__main__":
    unittest.main()
