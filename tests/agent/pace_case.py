"""What the tests of ranks, ports and timings share."""

import json

from case import Case
from protocol import frames

ALICE = 1001
SCOPE = "0::/system.slice/slurmstepd.scope"
IDLE = "utilization = 0 0\ncompute_processes = none\nmemory = 81559 480 1\n"


class PaceCase(Case):
    def use_gpus(self, uses):
        """From now on each GPU has these processes, as (pid, MiB)."""
        self.machine.play(IDLE + "".join(
            f"[{gpu}]\nutilization = 100 45\ncompute_processes = {' '.join(f'{pid} {mib} -1' for pid, mib in each)}\n"
            for gpu, each in uses.items()))

    def watched(self):
        """The GPUs as the agent has them."""
        return json.loads(self.machine.run("top", "--json").stdout)["nodes"][0]["gpus"]

    def frames(self):
        return frames(self.machine)
