"""Tells gpuvigil how long each training step computes, so that it can name the rank that the others wait for.

Copy this file beside your program. It needs Python 3.6 and nothing else.

    from gpuvigil_timings import Timings

    timings = Timings(synchronize=torch.cuda.synchronize)   # csv="timings-{rank}.csv" writes a file too
    for step, batch in enumerate(batches):
        with timings.step(step):
            loss = model(batch)
        loss.backward()

It never blocks and never raises. With no agent, a full socket or a bad value, the step is dropped and `problem` says
why. It finds an agent that starts or restarts later, and works after a fork.

CUDA is asynchronous: a call returns once its kernels are queued, so a clock around it times the launch and not the
work. `synchronize` is called before and after the block, which gives the true time and stops the CPU from running
ahead. To avoid that cost, time with CUDA events, and record each step once it is done:

    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    loss = model(batch)
    end.record()
    pending.append((step, start, end))                      # a collections.deque
    while pending and pending[0][2].query():
        done, start, end = pending.popleft()
        timings.record(done, start.elapsed_time(end) / 1000)

Time only what this rank does alone. A collective ends when the slowest rank arrives, so with one inside the block all
ranks take equally long. DistributedDataParallel's backward pass has one, except under no_sync(). Its forward pass has
one only to broadcast buffers, and those of FSDP and of tensor parallelism have them in each layer.
"""

import atexit
import contextlib
import operator
import os
import queue
import socket
import sys
import threading
import time
from typing import Callable, Iterator, Optional

__all__ = ["Timings"]

_USUAL_SOCKET = "/run/gpuvigil/timings.sock"
_SECONDS_BETWEEN_TRIES = 1.0

# Innermost launcher first, as in the agent.
_RANK_VARIABLES = ("RANK", "HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PALS_RANKID",
                   "FLUX_TASK_RANK", "SLURM_PROCID", "PMIX_RANK")


def _own_rank() -> int:
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_rank())
    for name in _RANK_VARIABLES:
        if os.environ.get(name, "").isdecimal() and (name != "SLURM_PROCID" or "SLURM_STEP_NUM_TASKS" in os.environ):
            return int(os.environ[name])
    return 0


def _whole(name: str, value: int, limit: int) -> str:
    number = operator.index(value)
    if not 0 <= number < limit:
        raise ValueError(f"{name} must be from 0 to {limit - 1}, and is {number}")
    return str(number)


def _seconds(name: str, value: float, least: float) -> str:
    number = float(value)
    if not least <= number <= 86400:
        raise ValueError(f"{name} must be from {least:g} to 86400 seconds, and is {number}")
    return f"{number:.9g}"


class Timings:
    """One rank's steps.

    rank: by default torch.distributed's, else the launcher's, else 0. It is looked up at the first step.
    stage: the pipeline stage. Ranks are compared within theirs.
    synchronize: waits for the GPU, as torch.cuda.synchronize does.
    csv: a file to append to, for `gpuvigil check`. "{rank}" in its name becomes the rank.
    gpu: for that file, the GPU's UUID or its index in nvidia-smi. The agent finds it by itself.
    socket_path: by default $GPUVIGIL_TIMINGS_SOCKET, else /run/gpuvigil/timings.sock. Empty for no agent.
    """

    def __init__(self, rank: Optional[int] = None, stage: Optional[int] = None,
                 synchronize: Optional[Callable[[], object]] = None, csv: "Optional[str | os.PathLike[str]]" = None,
                 gpu: "Optional[int | str]" = None, socket_path: "Optional[str | os.PathLike[str]]" = None) -> None:
        self.problem = ""  # Why a step was last dropped.
        self._given_rank = rank
        self._stage = stage
        self._synchronize = synchronize
        self._csv = csv
        self._gpu = gpu
        self._path = os.environ.get("GPUVIGIL_TIMINGS_SOCKET", _USUAL_SOCKET) if socket_path is None else socket_path
        self._pid = 0
        self._rank = ""
        self._socket: Optional[socket.socket] = None
        self._next_try = 0.0
        self._rows: "Optional[queue.Queue[Optional[str]]]" = None
        self._writer: Optional[threading.Thread] = None

    @contextlib.contextmanager
    def step(self, step: int) -> Iterator[None]:
        """Records the block's time as that step's. What the block raises passes through, and nothing is recorded."""
        start = self._now()
        yield
        end = self._now()
        if start is not None and end is not None:
            self.record(step, end - start)

    def record(self, step: int, compute_s: float, wait_s: Optional[float] = None) -> None:
        """`step` is the same number on all ranks. `wait_s` is the time that this rank spent in collectives."""
        with self._noting("a step was not recorded"):
            if self._pid != os.getpid():
                self._begin()
            line = ",".join([_whole("step", step, 2**53), self._rank, _seconds("compute_s", compute_s, 1e-9),
                             "" if self._stage is None else _whole("stage", self._stage, 2**20),
                             "" if wait_s is None else _seconds("wait_s", wait_s, 0)])
            if self._path:
                with self._noting(f"the agent at {self._path} was not reached"):
                    self._send(line)
            if self._rows is not None:
                with self._noting(f"{self._csv} is not written fast enough"):
                    self._rows.put_nowait(line)

    def close(self) -> None:
        """Waits up to 2 s for the file. It runs at exit, except in a forked process."""
        with self._noting("closing failed"):
            self._disconnect()
            if self._pid == os.getpid() and self._rows is not None and self._writer is not None:
                self._pid = 0
                self._rows.put_nowait(None)
                self._writer.join(2)

    @contextlib.contextmanager
    def _noting(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.problem = f"{what}: {error!r}"

    def _now(self) -> Optional[float]:
        with self._noting("synchronize failed"):
            if self._synchronize is not None:
                self._synchronize()
            return time.perf_counter()
        return None

    def _begin(self) -> None:
        """The agent knows a sender by the process that connected, and a fork has none of its parent's threads."""
        self._disconnect()
        self._next_try = 0.0
        self._rank = _whole("rank", _own_rank() if self._given_rank is None else self._given_rank, 2**20)
        self._pid = os.getpid()
        self._rows = None
        if self._csv is not None:
            self._rows = queue.Queue(10000)
            self._writer = threading.Thread(target=self._write, args=(self._rows,), daemon=True)
            self._writer.start()
            atexit.register(self.close)

    def _disconnect(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket = None

    def _send(self, line: str) -> None:
        if self._socket is None and time.monotonic() < self._next_try:
            return
        try:
            if self._socket is None:
                self._next_try = time.monotonic() + _SECONDS_BETWEEN_TRIES
                fresh = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
                with contextlib.ExitStack() as failure:
                    failure.callback(fresh.close)
                    fresh.setblocking(False)
                    fresh.connect(os.fspath(self._path))
                    failure.pop_all()
                self._socket = fresh
            # Linux takes so short a line whole or not at all.
            self._socket.send(line.encode() + b"\n", socket.MSG_NOSIGNAL)
        except ConnectionError:
            self._disconnect()
            raise

    def _write(self, rows: "queue.Queue[Optional[str]]") -> None:
        """On a thread of its own, since a shared file system can stall."""
        with self._noting(f"{self._csv} cannot be written"):
            place = "".join("," + "".join(c for c in str(cell) if c.isalnum() or c in "-._:")
                            for cell in (socket.gethostname(), "" if self._gpu is None else self._gpu))
            with open(os.fspath(self._csv or "").replace("{rank}", self._rank), "ab", buffering=0) as file:
                if os.fstat(file.fileno()).st_size == 0:
                    file.write(b"step,rank,compute_s,stage,wait_s,node,gpu\n")
                for row in iter(rows.get, None):
                    file.write(f"{row}{place}\n".encode())
        # So that the queue does not fill, and hide that problem.
        if self._rows is rows:
            self._rows = None
